#include "api/jobs/document.h"

#include "base/json_print.h"

bool job_document(Api *api, int64_t id, JobDetail detail, char **ret, JobStatus *ret_status,
                  Error *error)
{
    JobStatus status;
    if (!store_job_status(api->store, id, &status, error) ||
        !store_job_document(api->store, id, detail, ret, error))
        return false;
    const Scheduler *scheduler = &api->scheduler;
    CLEANUP(free)
    char *progress = status.state == JOB_RUNNING
                         ? json_print(scheduler->progress(scheduler->context, id))
                         : NULL;
    json_splice(ret, "progress", progress ?: "null");

    CLEANUP(free)
    char *obstacle =
        status.state == JOB_QUEUED ? scheduler->obstacle(scheduler->context, &status) : NULL;
    CLEANUP(json_decref) json_t *reason = json_text(obstacle);
    CLEANUP(free) char *quoted = json_print(reason);
    json_splice(ret, "waiting_for", quoted);
    if (ret_status)
        *ret_status = status;
    return true;
}
