/* The tables of routes. To add one, declare it here and list it in tables.c. */
#pragma once

#include "api/http/route.h"

extern const Route JOB_ROUTES[], JOB_LIST_ROUTES[], TENSOR_ROUTES[], SUITE_ROUTES[];
extern const Route COMPARE_ROUTES[], CATALOG_ROUTES[], FILE_ROUTES[], DEVICE_ROUTES[];
extern const Route LEASE_ROUTES[], TUNING_ROUTES[], EVENT_ROUTES[], METRIC_ROUTES[];
extern const Route SERVICE_ROUTES[], HUB_ROUTES[], DASHBOARD_ROUTES[];
