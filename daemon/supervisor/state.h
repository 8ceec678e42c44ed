/* What the files of the supervisor share. Events only change this state; dispatch_advance then
 * brings the store into line with it. So when the disk is full, the same step is simply retried. */
#pragma once

#include "daemon/config.h"
#include "daemon/supervisor/inspections.h"
#include "daemon/supervisor/inventory.h"

typedef struct Supervisor Supervisor;

typedef enum { WORKER_DOWN, WORKER_STARTING, WORKER_IDLE, WORKER_BUSY } WorkerState;

/* A job from its start until its end is stored. */
typedef struct {
    int64_t id;  /* 0 if there is none */
    char *order; /* its message, which a new worker gets again if the compiler ends this one */
    double started_ms, timeout_s;
    bool cancelled;
    json_t *progress;
    json_t *outcome; /* once it has ended; one without a "state" puts the job back in the queue */
} Run;

/* A device and its worker. */
typedef struct {
    Supervisor *supervisor;
    json_t *device; /* its entry in the inventory */
    const char *id;

    WorkerState state;
    Child *child;
    double deadline_ms; /* to start the worker if it is down, and else to give up on it */
    double ready_ms;
    int starts, setbacks;
    char *problem; /* why the last start failed, until one succeeds */
    double failing_since_ms;
    bool owes_failure;      /* the oldest queued job is to fail with `problem` */
    json_t *clock;          /* the latest "clock" message of its workers, or NULL */
    json_t *compiling;      /* {key: kernel} */
    double compile_news_ms; /* when a compile last began or ended */

    Run run;
    int64_t last_requeued;
    int overtakes;         /* of its oldest queued job */
    double typical_job_ms; /* 0 if unknown */
    json_t *new_tuning;    /* records that are yet to be stored */
    bool lacks_tuning;     /* records were imported since the worker was last sent any */
    bool is_outdated; /* its records or warnings are stale, so it is replaced once it is idle */
} Slot;

/* The search for a GPU that has appeared since the start. */
typedef struct {
    char *stamps; /* of the drivers' files, when they were last looked at */
    double due_ms, retry_at_ms, retry_gap_ms;
    bool is_under_way, has_failed;
    Listing listing;
} Rescan;

struct Supervisor {
    const Config *config;
    Store *store;
    Api *api;
    Children *children;
    Inspections *inspections;
    json_t *inventory;
    Rescan rescan;
    Slot *slots; /* they never move, since their children point to them */
    size_t slot_count, slot_capacity;
    bool stopping;

    bool recovered;        /* the jobs that an earlier supervisor left running are dealt with */
    double dispatch_at_ms; /* 0 once something has changed */
    double upkeep_at_ms, lease_ends_ms;
    const char *why_stranded; /* while queued jobs may have a lease that is gone */
    int64_t last_to_keep;     /* the latest job that kept tensors */
    char *store_problem;      /* while the store cannot be written */
};
