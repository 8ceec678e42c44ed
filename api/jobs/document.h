/* A job as the API serves it: what is stored, and what only the scheduler knows. */
#pragma once

#include "api/http/server.h"

/* JSON text, for the caller to free. `ret_status` may be NULL. */
bool job_document(Api *api, int64_t id, JobDetail detail, char **ret, JobStatus *ret_status,
                  Error *error);
