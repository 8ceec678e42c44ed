/* What the lists of jobs and of suites share. */
#pragma once

#include "api/http/request.h"

typedef struct {
    int32_t limit; /* 0 if not given */
    const char *cursor;
} Paging;

/* For a query struct that has a member `paging`. */
#define PAGING_FIELDS(Query)                                                                       \
    {"limit",                                                                                      \
     &field_int,                                                                                   \
     offsetof(Query, paging.limit),                                                                \
     "At most this many: 100 if not given. A page of JSON never has more than 1000.",              \
     .min = 1,                                                                                     \
     .max = INT32_MAX},                                                                            \
    {                                                                                              \
        "cursor", &field_string, offsetof(Query, paging.cursor), "The `next` of the page before."  \
    }

int page_size(const Paging *paging);

/* 0 for the first page. */
bool read_cursor(const Paging *paging, int64_t *ret, Error *error);

/* Null for 0. */
json_t *cursor_json(int64_t position);

/* The proper name of the query's `state`, or NULL if it has none. */
const char *state_filter(const Request *request, int state);
