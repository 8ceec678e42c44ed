/* What `nnbench qualify` checks. A check is the JSON object that the report holds: {"part", "name",
 * "status": "not_run", "passed" or "failed", "detail", "jobs"}, and whatever its part needs. */
#pragma once

#include "api/client/qualify/session.h"

/* Every check of a device, the most important first. `kernels` is the list of its offers. */
json_t *checks_for(const json_t *kernels);

/* Fails as session_run does, or with ERROR_WRONG_OUTPUT and the reason. */
bool check_run(Session *session, json_t *check, Error *error);

bool check_has_status(const json_t *check, const char *status);
PRINTF_LIKE(2) void check_set_detail(json_t *check, const char *format, ...);
