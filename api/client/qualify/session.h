/* Runs the jobs of `nnbench qualify` one at a time, under one deadline and one progress bar. */
#pragma once

#include "api/client/connection/client.h"
#include "api/client/output/progress.h"

typedef struct {
    Client *client;
    const char *device;
    double deadline_ms, job_timeout_s;
    json_t *report;

    Progress progress;
    size_t done, total, failed; /* checks */
    const char *doing;
} Session;

/* Runs a job for a check, and notes it in the check's `jobs`. `ret_result` is borrowed from there.
 * It fails with ERROR_CANCELLED once time is up or Ctrl-C was pressed, with ERROR_DAEMON if no
 * check can go on, and with another kind if the job was refused or failed, or if its kernels were
 * not the intended ones. */
bool session_run(Session *session, json_t *check, const json_t *request, const json_t **ret_result,
                 Error *error);
