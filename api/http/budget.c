#include "api/http/budget.h"

#include <inttypes.h>
#include <math.h>

#include "api/http/connections.h"
#include "base/clock.h"

#define ALWAYS_GRANTED_BYTES (32u << 10)
#define DISK_PER_MEMORY 4

/* Less than a refused client is told to wait. */
#define STALLED_MS 4000
#define EVICTION_INTERVAL_MS 500

uint64_t budget_limit(const Api *api, HeldPlace place)
{
    uint64_t memory = (uint64_t)api->options.limits.client_memory_mb << 20;
    return place == HELD_ON_DISK ? DISK_PER_MEMORY * memory : memory;
}

uint64_t budget_room(const Api *api, HeldPlace place)
{
    uint64_t limit = budget_limit(api, place), held = api->held[place];
    return limit - MIN(held, limit);
}

void budget_set(Request *request, HeldPlace place, uint64_t bytes)
{
    request->api->held[place] += bytes - request->held[place];
    request->held[place] = bytes;
}

void budget_release(Request *request)
{
    for (HeldPlace place = 0; place < HELD_PLACES; place++)
        budget_set(request, place, 0);
}

bool budget_take(Request *request, HeldPlace place, uint64_t bytes, Error *error)
{
    const Api *api = request->api;
    if (bytes > budget_limit(api, place))
        return refuse(request, 413, error,
                      "the request needs more than the %" PRIu64
                      " MiB that the daemon has for its clients (client_memory_mb)",
                      budget_limit(api, place) >> 20);
    if (bytes > MAX(ALWAYS_GRANTED_BYTES, request->held[place] + budget_room(api, place)))
        return refuse(request, 429, error,
                      "other requests hold the room that this one needs (client_memory_mb)");
    budget_set(request, place, bytes);
    return true;
}

bool budget_take_some(Request *request, HeldPlace place, uint64_t bytes, Error *error)
{
    return budget_take(request, place, MIN(bytes, budget_limit(request->api, place) / 4 * 3),
                       error);
}

static bool is_tight(const Api *api, HeldPlace place)
{
    return budget_room(api, place) < budget_limit(api, place) / 2;
}

double budget_deadline_ms(const Api *api)
{
    return is_tight(api, HELD_IN_MEMORY) || is_tight(api, HELD_ON_DISK) ? api->eviction_ms
                                                                        : INFINITY;
}

void budget_evict_stalled(Api *api)
{
    if (monotonic_ms() < budget_deadline_ms(api))
        return;
    api->eviction_ms = monotonic_ms() + EVICTION_INTERVAL_MS;
    for (Request *request = LIST_FIRST(&api->requests); request; request = LIST_NEXT(request, link))
        for (HeldPlace place = 0; !request->suspended && place < HELD_PLACES; place++)
            if (request->held[place] && is_tight(api, place))
                connections_evict_if_silent(api->connections, request->connection, STALLED_MS);
}
