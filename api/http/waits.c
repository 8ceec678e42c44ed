#include "api/http/waits.h"

#include <math.h>

#include "api/http/connections.h"
#include "api/http/reply.h"
#include "base/clock.h"

#define SLICE_MS 5

static bool check_running(Request *request, Error *error)
{
    return !request->api->stopping || refuse(request, 503, error, "the daemon is stopping");
}

bool request_may_wait(Request *request, Error *error)
{
    Api *api = request->api;
    if (!check_running(request, error))
        return false;
    /* The rest of the connections stay free for clients that want a quick answer. */
    int limit = api->options.limits.max_connections / 4 * 3;
    if (!request->is_waiter && api->waiter_count >= limit)
        return refuse(request, 429, error,
                      "%d clients are waiting already, three quarters of max_connections", limit);
    api->waiter_count += !request->is_waiter;
    request->is_waiter = true;
    return true;
}

bool request_may_be_checked(Request *request, Error *error)
{
    const Api *api = request->api;
    int connections = api->options.limits.max_connections;
    return check_running(request, error) &&
           (api->waiter_count + api->checked_count < connections - connections / 8 ||
            refuse(request, 429, error, "%d requests are waiting to be checked (max_connections)",
                   api->checked_count));
}

void request_end_wait(Request *request)
{
    if (request->wait.then)
        TAILQ_REMOVE(request->wait.queue, request, wait.link);
    request->wait.then = NULL;
}

static void join_queue(Request *request, struct RequestQueue *queue, Step *then)
{
    request_end_wait(request);
    request->wait.then = then;
    request->wait.queue = queue;
    TAILQ_INSERT_TAIL(queue, request, wait.link);
}

void request_wait(Request *request, double deadline_ms, bool (*is_over)(Request *), Step *then)
{
    request->wait.is_over = is_over;
    request->wait.deadline_ms = deadline_ms;
    join_queue(request, &request->api->waiting, then);
}

bool request_yield(Request *request, Step *then, Error *error)
{
    if (!check_running(request, error))
        return false;
    join_queue(request, &request->api->ready, then);
    return true;
}

void request_suspend(Request *request)
{
    request->suspended = true;
    request->api->suspended_count++;
    MHD_suspend_connection(request->connection);
    connections_hold(request->api->connections, request->connection, request);
}

void request_resume(Request *request)
{
    Api *api = request->api;
    request->suspended = false;
    api->suspended_count--;
    api->resumed = true;
    connections_hold(api->connections, request->connection, NULL);
    MHD_resume_connection(request->connection);
}

void request_continue(Request *request, Step *step)
{
    request_end_wait(request);
    Error error;
    if (!step(request, &error))
        reply_problem(request, &error);
    if (request->status && request->suspended && !request->wait.then)
        request_resume(request);
}

void slice_spend(Api *api, double ms)
{
    api->slice_ends_ms -= ms;
}

void slice_begin(Api *api)
{
    api->slice_ends_ms = monotonic_ms() + SLICE_MS;
}

bool slice_is_over(const Api *api)
{
    return !api->stopping && monotonic_ms() >= api->slice_ends_ms;
}

static double due_ms(const Request *request)
{
    return request->wait.client_left || request->api->stopping ? 0 : request->wait.deadline_ms;
}

void waits_run(Api *api)
{
    double now_ms = monotonic_ms();
    for (Request *request = TAILQ_FIRST(&api->waiting), *next; request; request = next) {
        next = TAILQ_NEXT(request, wait.link);
        if (due_ms(request) <= now_ms)
            join_queue(request, &api->ready, request->wait.then);
    }
    slice_begin(api);
    for (Request *request; (request = TAILQ_FIRST(&api->ready)) && !slice_is_over(api);)
        request_continue(request, request->wait.then);
}

/* At once, since retention may be about to delete the job. */
void waits_notice_jobs(Api *api)
{
    for (Request *request = TAILQ_FIRST(&api->waiting), *next; request; request = next) {
        next = TAILQ_NEXT(request, wait.link);
        if (request->wait.is_over && request->wait.is_over(request))
            request_continue(request, request->wait.then);
    }
}

double waits_deadline_ms(const Api *api)
{
    double deadline_ms = TAILQ_EMPTY(&api->ready) ? INFINITY : 0;
    for (const Request *request = TAILQ_FIRST(&api->waiting); request;
         request = TAILQ_NEXT(request, wait.link))
        deadline_ms = MIN(deadline_ms, due_ms(request));
    return deadline_ms;
}
