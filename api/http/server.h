/* What the files of api/ share. */
#pragma once

#include <microhttpd.h>
#include <sys/queue.h>

#include "api/api.h"
#include "store/files/upload.h"

typedef struct Request Request;
typedef struct Access Access;
typedef struct Connections Connections;
typedef struct Writes Writes;
typedef struct Events Events;

typedef enum { HELD_IN_MEMORY, HELD_ON_DISK, HELD_PLACES } HeldPlace;

TAILQ_HEAD(RequestQueue, Request);

struct Api {
    ApiOptions options;
    Store *store;
    Scheduler scheduler;
    struct MHD_Daemon *daemon;
    int listener;
    char *tls_certificate, *tls_key;
    char start_problem[256]; /* the library's last complaint while starting */
    Access *access;
    Connections *connections;
    Writes *writes;
    Events *events;

    LIST_HEAD(, Request) requests;
    struct RequestQueue waiting, ready; /* for their time to come, and then for the event loop */
    double slice_ends_ms;
    int request_count, suspended_count;
    int waiter_count, checked_count;    /* that wait or listen, and that a child is to check */
    _Atomic uint64_t held[HELD_PLACES]; /* see budget.h */
    double eviction_ms;

    /* Thousands of clients can leave at once, and deleting their files takes slices of its own. */
    Upload **dropped_bodies;
    size_t dropped_count;
    int quiet_turns; /* in a row, with no event and no request to work on */
    bool resumed;    /* since the library last ran */
    bool stopping;
    bool backing_up; /* from the start of a copy until its download has ended */

    json_t *admissions; /* a cache of what children said about jobs, oldest first */
    json_t *schemas;    /* on a hub, those that results are held to */

    /* With the store's seq, these name the state of every job, progress included. */
    Uuid run;
    uint64_t revision;

    uint64_t responses[6]; /* by the status's first digit */
    int64_t started_ms;
};

/* After a route has changed jobs, leases or drains. */
void api_store_changed(Api *api);
