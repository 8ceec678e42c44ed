/* What the routes that take a job or a suite share. */
#pragma once

#include "api/http/request.h"

typedef struct {
    double wait_s;
} WaitQuery;

extern const Field WAIT_FIELDS[];

/* A request's `state` while a child checks it. */
typedef struct {
    Step *then;
    json_t *answer;
    const Error *failure;
    Digest cache_key; /* or empty */
    Upload *output;   /* what the child writes a suite's jobs to */
    const char *key;  /* a suite's Idempotency-Key, or NULL */
} Submission;

Submission *submission_of(Request *request);

/* See admit.h. It has the files of {name: anything} that exist, or with NULL every file. */
bool describe_site(Api *api, const json_t *file_names, json_t **ret, Error *error);

/* A task of inspect.h for the request's body. A large body is left for the child to parse. */
bool task_for_body(Request *request, const char *kind, json_t **ret, Error *error);

/* Has a child run the task, and then, unless that failed, runs `then`. With `cached`, the answer to
 * a recent equal task is used instead. */
bool submission_inspect(Request *request, json_t *task, bool cached, Step *then, Error *error);

/* NULL if the request has none. */
bool idempotency_key(Request *request, const char **ret, Error *error);

bool check_queue_room(Request *request, int64_t jobs, Error *error);

/* Stores an admission, as a job on its own or with a `suite` as part of that. */
bool store_admission(Store *store, const char *board, const json_t *admission, const char *key,
                     int64_t suite, int64_t *ret_id, Error *error);

/* Runs `reply` now if `has_ended` or the query asks for no wait, and else when one of them changes.
 * A POST has done its work by then, so where there is no room to wait it is answered at once. */
bool reply_after_wait(Request *request, bool (*has_ended)(Request *), Step *reply, Error *error);
