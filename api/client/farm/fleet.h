/* The fleet as text. */
#pragma once

#include "api/client/output/output.h"

/* Adds the tables for an answer of /v1/hub/fleet. */
void report_fleet(Output *output, const json_t *fleet);
