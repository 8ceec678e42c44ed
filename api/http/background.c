#include "api/http/background.h"

#include <pthread.h>

#include "api/http/waits.h"
#include "base/clock.h"

#define POLL_MS 2

struct Background {
    BackgroundWork *work;
    void *state;
    Step *then;
    pthread_t thread;
    atomic_bool is_unwanted;
    bool succeeded;
    Error error;
};

static void *run_work(void *context)
{
    Background *background = context;
    background->succeeded =
        background->work(background->state, &background->is_unwanted, &background->error);
    return NULL;
}

/* The thread has the request's state, so even a request that is unwanted waits for it. */
static bool await_work(Request *request, Error *error)
{
    bool stopping = request->api->stopping;
    request->background->is_unwanted |= stopping || request->wait.client_left;
    if ((stopping ? pthread_join : pthread_tryjoin_np)(request->background->thread, NULL) != 0) {
        request->wait.client_left = false;
        request_wait(request, monotonic_ms() + POLL_MS, NULL, await_work);
        return true;
    }
    CLEANUP(free) Background *background = TAKE(request->background);
    *error = background->error;
    return background->succeeded && background->then(request, error);
}

bool request_work(Request *request, bool is_long, BackgroundWork *work, Step *then, Error *error)
{
    static const atomic_bool NEVER;
    if (!is_long)
        return work(request->state, &NEVER, error) && then(request, error);
    CLEANUP(free) Background *background = must_calloc(1, sizeof *background);
    *background = (Background){work, request->state, then};
    if (pthread_create(&background->thread, NULL, run_work, background) != 0)
        return fail(error, ERROR_NO_MEMORY, "cannot start a thread");
    request->background = TAKE(background);
    return await_work(request, error);
}
