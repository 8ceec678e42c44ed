#include "api/http/stream.h"

#include <string.h>

#include "api/http/budget.h"
#include "api/http/reply.h"
#include "api/http/waits.h"
#include "base/clock.h"
#include "base/log.h"

#define BUDGET_RETRY_MS 250

static bool produce_piece(Request *request, Error *error)
{
    if (!budget_room(request->api, HELD_IN_MEMORY)) {
        request->stream.broken = request->wait.client_left || request->api->stopping;
        if (!request->stream.broken)
            stream_wait(request, monotonic_ms() + BUDGET_RETRY_MS);
    } else if (!request->stream.produce(request, error)) {
        log_error("a reply to %s was cut short: %s", request->route->path, error->detail);
        request->stream.broken = true;
    }
    budget_set(request, HELD_IN_MEMORY, request->stream.pending.capacity);
    return true;
}

void stream_wait(Request *request, double deadline_ms)
{
    request_wait(request, deadline_ms, NULL, produce_piece);
}

static ssize_t send_pending(Request *request, char *out, size_t room)
{
    Buffer *pending = &request->stream.pending;
    size_t size = MIN(pending->size, room);
    memcpy(out, pending->bytes, size);
    buffer_consume(pending, size);
    budget_set(request, HELD_IN_MEMORY, pending->capacity);
    return (ssize_t)size;
}

static ssize_t read_pieces(void *context, uint64_t position, char *out, size_t room)
{
    (void)position;
    Request *request = context;
    const Api *api = request->api;
    Error error;
    bool is_our_turn = TAILQ_EMPTY(&api->ready) && !slice_is_over(api);
    if (is_our_turn && !request->stream.pending.size && !request->stream.ended &&
        !request->stream.broken && !request->wait.then)
        produce_piece(request, &error);

    if (request->stream.broken)
        return MHD_CONTENT_READER_END_WITH_ERROR;
    if (request->stream.pending.size)
        return send_pending(request, out, room);
    if (request->stream.ended)
        return MHD_CONTENT_READER_END_OF_STREAM;
    if (!request->wait.then && !request_yield(request, produce_piece, &error))
        return MHD_CONTENT_READER_END_WITH_ERROR;
    if (!request->suspended)
        request_suspend(request);
    return 0;
}

bool reply_in_pieces(Request *request, const char *media_type, Step *produce, Error *error)
{
    request->stream.produce = produce;
    return budget_take_some(request, HELD_IN_MEMORY, request->stream.pending.capacity, error) &&
           reply_stream(request, media_type, MHD_SIZE_UNKNOWN, read_pieces);
}
