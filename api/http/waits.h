/* How a request waits, and shares the event loop. The loop works in slices of a few milliseconds,
 * and what does not fit in one queues for the next, so a crowd of requests cannot hold up a probe.
 */
#pragma once

#include "api/http/request.h"

/* A step that is going to wait for as long as its client likes asks first: there is a limit. */
bool request_may_wait(Request *request, Error *error);

/* Likewise before it waits for a child. That has room which those who wait cannot take. */
bool request_may_be_checked(Request *request, Error *error);

/* Runs `then` at the deadline, or when the client leaves, or when jobs have changed and `is_over`
 * (which may be NULL) says so. */
void request_wait(Request *request, double deadline_ms, bool (*is_over)(Request *), Step *then);

/* Whether long work should stop for now, and go on through request_yield. */
bool slice_is_over(const Api *api);

/* Counts work that a step has only made ready for the library. */
void slice_spend(Api *api, double ms);

/* Runs `then` once the others that are ready have had their slice. Fails if the daemon is stopping.
 */
bool request_yield(Request *request, Step *then, Error *error);

/* Runs a step now, in place of any that the request waits for. */
void request_continue(Request *request, Step *step);
void request_end_wait(Request *request);

/* The first only inside the library's callbacks. A step that replies need not call the second. */
void request_suspend(Request *request);
void request_resume(Request *request);

/* For the server. Once it is stopping, waits_run ends every wait. */
void slice_begin(Api *api);
void waits_run(Api *api);
void waits_notice_jobs(Api *api);
double waits_deadline_ms(const Api *api);
