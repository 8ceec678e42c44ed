#include "api/http/writes.h"

#include <pthread.h>
#include <sys/eventfd.h>

#include "api/http/reply.h"
#include "api/http/waits.h"

typedef struct Turn {
    Request *request;
    Step *step;
    STAILQ_ENTRY(Turn) link;
} Turn;

struct Writes {
    int ended; /* an eventfd, which the thread signals */
    STAILQ_HEAD(, Turn) turns;

    /* The thread first writes for a request, and once that is answered, empties the log. */
    Store *writer;    /* NULL if there is no thread */
    Request *request; /* NULL for the second task */
    Write *write;
    Step *then;
    pthread_t thread;
    bool succeeded;
    Error error;
};

bool writes_open(Writes **ret, Error *error)
{
    int ended = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (ended < 0)
        return fail_errno(error, "cannot watch for the end of writes");
    Writes *writes = must_calloc(1, sizeof *writes);
    writes->ended = ended;
    STAILQ_INIT(&writes->turns);
    *ret = writes;
    return true;
}

void writes_free(Writes *writes)
{
    if (writes)
        close(writes->ended);
    free(writes);
}

int writes_descriptor(const Writes *writes)
{
    return writes->ended;
}

bool api_is_writing(const Api *api)
{
    return api->writes->writer;
}

bool api_has_waiting_writes(const Api *api)
{
    return !STAILQ_EMPTY(&api->writes->turns);
}

bool writes_are_due(const Writes *writes)
{
    return !writes->writer && !STAILQ_EMPTY(&writes->turns);
}

static bool queue_turn(Request *request, Step *step)
{
    Turn *turn = must_calloc(1, sizeof *turn);
    *turn = (Turn){request, step};
    STAILQ_INSERT_TAIL(&request->api->writes->turns, turn, link);
    return true;
}

bool request_take_turn(Request *request, Step *step, Error *error)
{
    const Api *api = request->api;
    if (!route_writes(request->route) || (!api_is_writing(api) && !api_has_waiting_writes(api)))
        return step(request, error);
    return queue_turn(request, step);
}

bool continue_deletion(Request *request, Step *next)
{
    api_store_changed(request->api);
    if (next)
        return queue_turn(request, next);
    /* Only this makes the files smaller. */
    store_checkpoint(request->api->store, false);
    return reply_empty(request, 204);
}

static void *write_in_background(void *context)
{
    Writes *writes = context;
    if (writes->request)
        writes->succeeded = writes->write(writes->request, writes->writer, &writes->error);
    else
        store_checkpoint(writes->writer, true);
    eventfd_write(writes->ended, 1);
    return NULL;
}

static bool start_thread(Request *request, Write *write, Step *then, Error *error)
{
    Writes *writes = request->api->writes;
    if (!store_open_writer(request->api->store, &writes->writer, error))
        return false;
    writes->request = request;
    writes->write = write;
    writes->then = then;
    if (pthread_create(&writes->thread, NULL, write_in_background, writes) == 0)
        return true;
    writes->request = NULL;
    store_catch_up(request->api->store, writes->writer);
    store_free(TAKE(writes->writer));
    return fail(error, ERROR_NO_MEMORY, "cannot start a thread");
}

bool request_write(Request *request, bool is_long, Write *write, Step *then, Error *error)
{
    if (is_long)
        return start_thread(request, write, then, error);
    return write(request, request->api->store, error) && then(request, error);
}

static bool report_failure(Request *request, Error *error)
{
    *error = request->api->writes->error;
    return false;
}

static void join_thread(Writes *writes)
{
    pthread_join(writes->thread, NULL);
    eventfd_t count;
    eventfd_read(writes->ended, &count);
    Request *request = TAKE(writes->request);
    if (request) {
        store_catch_up(request->api->store, writes->writer);
        request_continue(request, writes->succeeded ? writes->then : report_failure);
    }
    if (!request || pthread_create(&writes->thread, NULL, write_in_background, writes) != 0)
        store_free(TAKE(writes->writer));
}

/* With `instead`, that is run in place of each request's own step. */
static void give_turns(Writes *writes, Step *instead)
{
    while (writes_are_due(writes) &&
           (instead || !slice_is_over(STAILQ_FIRST(&writes->turns)->request->api))) {
        CLEANUP(free) Turn *turn = STAILQ_FIRST(&writes->turns);
        STAILQ_REMOVE_HEAD(&writes->turns, link);
        request_continue(turn->request, instead ?: turn->step);
    }
}

/* Between a write's end and the next turn the loop goes round, so jobs get to start and end. */
void writes_run(Writes *writes)
{
    eventfd_t count;
    if (!writes->writer)
        give_turns(writes, NULL);
    else if (eventfd_read(writes->ended, &count) == 0)
        join_thread(writes);
}

static bool turn_away(Request *request, Error *error)
{
    return refuse(request, 503, error, "the daemon is stopping, and has not carried this out");
}

void api_end_writes(Api *api)
{
    while (api->writes->writer)
        join_thread(api->writes);
    give_turns(api->writes, turn_away);
}
