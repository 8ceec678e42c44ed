/* Reads the list of jobs across its pages. */
#pragma once

#include "api/client/connection/client.h"

/* The filters of /v1/jobs, for path_add_options. */
extern const OptionGroup FILTER_OPTIONS;

#define ALL_JOBS INT64_MAX

typedef bool PageVisitor(void *context, json_t *jobs, Error *error);

/* `path` is /v1/jobs with its filters. The visitor sees at least one page, which may be empty. */
bool visit_jobs(Client *client, const char *path, int64_t limit, PageVisitor *visitor,
                void *context, Error *error);

/* The same, gathered into one array. */
bool list_jobs(Client *client, const char *path, int64_t limit, json_t **ret, Error *error);

/* In the order in which they were queued. */
bool list_suite_jobs(Client *client, const json_t *suite, json_t **ret, Error *error);
