/* Submitting jobs and suites, and waiting for them. */
#pragma once

#include "api/client/connection/client.h"

typedef enum { KIND_JOB, KIND_SUITE } Kind;

/* "job" or "suite", which is also the singular of its route. */
const char *kind_name(Kind kind);

bool has_ended(const json_t *job_or_suite);

/* EXIT_JOB_FAILED if it failed or was cancelled. */
ExitCode exit_code_for(const json_t *job_or_suite);

/* Queues a request whose files are uploaded. A repeated `idempotency_key` gives the first answer;
 * it may be NULL. From here on, Ctrl-C is put off: see interrupt.h. */
bool submit(Client *client, Kind kind, const json_t *request, const char *idempotency_key,
            json_t **ret, Error *error);

/* Replaces `*document` until it has ended, with a progress bar. It outlasts a restart of the
 * daemon. If `is_ours`, Ctrl-C cancels the job or suite, and this fails with ERROR_CANCELLED. */
bool follow(Client *client, Kind kind, bool is_ours, json_t **document, Error *error);

/* Uploads the job's files, submits it and follows it. A job that failed is no error. */
bool run_job(Client *client, json_t *request, json_t **ret, Error *error);
