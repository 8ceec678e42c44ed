/* What the files of api/ share. */
#pragma once

#include <microhttpd.h>
#include <sys/queue.h>

#include "api/api.h"

typedef struct Request Request;
typedef struct Access Access;
typedef struct Connections Connections;
typedef struct Writes Writes;

struct Api {
    ApiOptions options;
    Store *store;
    Scheduler scheduler;
    struct MHD_Daemon *daemon;
    char *tls_certificate, *tls_key;
    char start_problem[256]; /* the library's last complaint while starting */
    Access *access;
    Connections *connections;
    Writes *writes;

    LIST_HEAD(, Request) waiting;
    LIST_HEAD(, EventStream) streams;
    int request_count, suspended_count;
    int quiet_turns; /* in a row, with no event and no request to work on */
    bool resumed;    /* since the library last ran */
    bool stopping;
    bool backing_up;

    json_t *admissions; /* a cache of what children said about jobs, oldest first */

    /* With the store's seq, these name the state of every job, progress included. */
    Uuid run;
    uint64_t revision;

    uint64_t responses[6]; /* by the status's first digit */
    int64_t started_ms;
};

/* After a route has changed jobs, leases or drains. */
void api_store_changed(Api *api);
