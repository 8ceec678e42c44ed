/* The HTTP interface. It has no event loop: its owner waits for api_descriptor or api_deadline_ms,
 * and then calls api_run. */
#pragma once

#include "store/jobs/jobs.h"

typedef struct Api Api;

/* Exactly one of `answer` and `error` is NULL. Both are borrowed. */
typedef void InspectionDone(void *caller, const json_t *answer, const Error *error);

/* What the API needs from whoever runs the jobs. */
typedef struct {
    void *context;

    /* The devices as they were found, the default one first: {"devices", "warnings"}. Borrowed. */
    const json_t *(*inventory)(void *context);

    /* One device of the inventory, with its state and its queue. */
    bool (*describe_device)(void *context, const char *id, json_t **ret, Error *error);

    /* A running job's progress, or NULL. Borrowed. */
    const json_t *(*progress)(void *context, int64_t job);

    /* What keeps a queued job from starting, apart from its turn, or NULL. The caller frees it. */
    char *(*obstacle)(void *context, const JobStatus *job);

    /* Jobs, leases, drains or files have changed in the store. */
    void (*store_changed)(void *context);

    /* Records of this fingerprint, or with NULL of any, were imported or deleted. */
    void (*tuning_changed)(void *context, const char *fingerprint, bool was_deleted);

    /* Has a short-lived child run inspect_task, and takes over the task's JSON text. `done` is
     * called once, after this has returned. */
    void (*inspect)(void *context, char *task, InspectionDone *done, void *caller);
} Scheduler;

/* Set from the config file; docs/configuration.md explains each. */
typedef struct {
    int32_t max_body_mb, max_upload_mb, max_suite_jobs, max_queued_jobs;
    int32_t max_connections, idle_timeout_s, client_memory_mb;
} Limits;

/* All is borrowed for as long as the API lives. */
typedef struct {
    const char *board_name;
    const char *token_file;                /* or NULL */
    const char *tls_certificate, *tls_key; /* paths, or NULL */
    json_t *allowed_origins, *allowed_hosts;
    bool hub, allow_custom_kernels;
    Limits limits;
} ApiOptions;

/* Takes over the listening socket. */
bool api_start(const ApiOptions *options, int socket, Store *store, const Scheduler *scheduler,
               Api **ret, Error *error);

/* Answers the waiting clients first. No inspection or write may be under way. */
void api_free(Api *api);

int api_descriptor(const Api *api);
double api_deadline_ms(Api *api); /* on the monotonic clock, or INFINITY */
void api_run(Api *api);

/* While a long write goes on in the background, the owner may only read the store. */
bool api_is_writing(const Api *api);

/* Whether requests wait for their turn to write. They may need uploads that no job pins yet. */
bool api_has_waiting_writes(const Api *api);

/* Before stopping: waits for the write in the background, and refuses those behind it. */
void api_end_writes(Api *api);

/* News for the clients that wait or listen. */
void api_jobs_changed(Api *api);
void api_device_changed(Api *api, const char *id);
void api_progress_changed(Api *api, int64_t job, const char *device, const json_t *progress);
