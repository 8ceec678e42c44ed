/* Reads a page of the fleet's summary: workloads against boards, with the marked ones first. */
#pragma once

#include "store/store.h"

typedef struct {
    const char *board;    /* part of a board's or its hardware's name, or NULL */
    const char *workload; /* part of an operator's or model's name, a key's start, or NULL */
    const char *tag;      /* only boards and workloads that have run jobs with it, or NULL */
    int32_t boards, board_offset;
    int32_t workloads, workload_offset;
} FleetQuery;

/* The schema Fleet of api/openapi/hub.json. */
bool store_fleet(Store *store, const FleetQuery *query, json_t **ret, Error *error);
