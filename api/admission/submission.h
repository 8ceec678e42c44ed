/* What the routes that take a job or a suite share. */
#pragma once

#include "api/http/writes.h"

typedef struct {
    double wait_s;
} WaitQuery;

extern const Field WAIT_FIELDS[];

#define FILE_HAS_CHANGED                                                                           \
    {                                                                                              \
        409, "An upload has changed on disk. Uploading it again mends that."                       \
    }

/* A request's `state` while a child checks it. */
typedef struct {
    Step *then;
    json_t *answer;
    const Error *failure;
    Digest cache_key; /* or empty */
    Upload *output;   /* what the child writes a suite or a large job to */
    const char *key;  /* the Idempotency-Key, or NULL */
} Submission;

Submission *submission_of(Request *request);

/* See admit.h. It has the files of {name: anything} that exist, or with NULL every file. */
bool describe_site(Api *api, const json_t *file_names, json_t **ret, Error *error);

/* A task of inspect.h for the request's body. A large body is left for the child to parse. */
bool task_for_body(Request *request, const char *kind, json_t **ret, Error *error);

/* Has a child run the task, and then, unless that failed, runs `then`. With `cached`, the answer to
 * a recent equal task is used instead. */
bool submission_inspect(Request *request, json_t *task, bool cached, Step *then, Error *error);

/* Has the child write the task's jobs to a file. */
bool submission_add_output(Request *request, json_t *task, Error *error);

/* A number of the child's answer about that file; see inspect.h. */
uint64_t submission_figure(const Request *request, const char *name);

/* Runs a `write` that calls store_output, if the queue and the budget have room. */
bool submission_write(Request *request, Write *write, Step *then, Error *error);

/* Sets the request's id to that of the first job or suite with its Idempotency-Key, or 0. */
typedef bool KeyFinder(Store *store, const char *key, int64_t *ret_id, Error *error);
bool find_by_key(Request *request, KeyFinder *find, Error *error);

bool check_queue_room(Request *request, int64_t jobs, Error *error);

/* These store jobs on their own, or with a `suite` as part of that. `ret_id` is the last one's. */
bool store_admitted_job(const Request *request, Store *store, NewJob job, int64_t suite,
                        int64_t *ret_id, Error *error);
bool store_output(const Request *request, Store *store, int64_t suite, int64_t *ret_id,
                  Error *error);

/* Runs `reply` now if `has_ended` or the query asks for no wait, and else when one of them changes.
 * A POST has done its work by then, so where there is no room to wait it is answered at once.
 * It frees the request's body and state. */
bool reply_after_wait(Request *request, bool (*has_ended)(Request *), Step *reply, Error *error);
