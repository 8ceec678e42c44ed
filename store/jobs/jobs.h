/* Stored jobs: adding them, and reading them back. */
#pragma once

#include "base/fields.h"
#include "store/store.h"

typedef enum { JOB_QUEUED, JOB_RUNNING, JOB_DONE, JOB_FAILED, JOB_CANCELLED } JobState;

extern const Choice JOB_STATE_CHOICES[];

static inline bool job_state_is_final(JobState state)
{
    return state >= JOB_DONE;
}

/* Strings may be NULL where the schema allows it. */
typedef struct {
    const char *board, *device;
    const char *op, *model, *workload;
    const char *request, *short_request, *native; /* JSON text; `request` NULL if it is the short */
    const json_t *tags;                           /* an array of strings */
    const json_t *files;                          /* {name: sha256} */
    int32_t priority;
    double timeout_s;
    const char *lease;
    const char *idempotency_key;
    int64_t suite; /* or 0 */
} NewJob;

bool store_add_job(Store *store, const NewJob *job, int64_t *ret_id, Error *error);

/* Part of adding a job, for its `request`. */
bool store_add_request(Store *store, int64_t id, const char *request, Error *error);

/* Gives 0 if no job has the key. */
bool store_find_job_by_key(Store *store, const char *idempotency_key, int64_t *ret_id,
                           Error *error);

typedef struct {
    int64_t id, seq;
    JobState state;
    char device[64];
    Uuid lease; /* or empty */
} JobStatus;

bool store_job_status(Store *store, int64_t id, JobStatus *ret, Error *error);

typedef enum {
    JOB_OUTLINE, /* a summary without a graph, tensors or the details of side B: quick to parse */
    JOB_PROFILE, /* that, and the result's layers */
    JOB_SUMMARY, /* all but the result's layers and the request's tensor values */
    JOB_IN_FULL,
} JobDetail;

/* The bytes of the parts that a summary leaves out, found without reading them. */
uint64_t store_job_bulk(Store *store, int64_t id);

/* The job as JSON text, and parsed. */
bool store_job_document(Store *store, int64_t id, JobDetail detail, char **ret, Error *error);
bool store_job_json(Store *store, int64_t id, JobDetail detail, json_t **ret, Error *error);

/* JSON text, or NULL if the job has none. */
bool store_job_samples(Store *store, int64_t id, char **ret, Error *error);
bool store_job_trace(Store *store, int64_t id, char **ret, Error *error);

/* How many jobs are in a state, on one device or with NULL on all. */
bool store_count_jobs(Store *store, const char *device, JobState state, int64_t *ret, Error *error);
