#include "api/http/receive.h"

#include <inttypes.h>
#include <string.h>

#include "api/http/access.h"
#include "api/http/budget.h"
#include "api/http/connections.h"
#include "api/http/reply.h"
#include "api/http/waits.h"
#include "api/http/writes.h"
#include "base/json_parse.h"

/* A larger JSON body goes to disk, so that many slow clients cannot fill memory. */
#define MAX_BODY_IN_MEMORY (16u << 10)

#define MAX_SMALL_BODY_BYTES (256u << 10)

/* A child has a process to itself for a moment, and may use this many times the budget. */
#define CHILD_MEMORY_FACTOR 3

/* A body that only trickles in does not keep its connection from being evicted. */
#define PROGRESS_BYTES (16u << 10)

/* About what it takes to receive and store one piece of a body. */
#define PIECE_MS 0.1

static uint64_t declared_size(const Request *request)
{
    const char *length = request_header(request, "Content-Length");
    return length ? strtoull(length, NULL, 10) : 0;
}

static bool check_size(Request *request, uint64_t size, Error *error)
{
    const Limits *limits = &request->api->options.limits;
    bool is_file = route_takes_file(request->route);
    int32_t limit_mb = is_file ? limits->max_upload_mb : limits->max_body_mb;
    /* A job maps its model, whereas a hub only hands files on. */
    if (is_file && size > SIZE_MAX / 2 && sizeof(size_t) < sizeof size &&
        !request->api->options.hub)
        return refuse(request, 413, error,
                      "the file has 2 GiB or more, which a 32-bit daemon cannot map; use a smaller "
                      "model, or a 64-bit system");
    if (size > (uint64_t)limit_mb << 20)
        return refuse(
            request, 413, error,
            "the %s is larger than the limit of %" PRId32 " MiB; raise %s in the daemon's config",
            is_file ? "file" : "body", limit_mb, is_file ? "max_upload_mb" : "max_body_mb");
    return is_file || request->route->body_kind != SMALL_BODY || size <= MAX_SMALL_BODY_BYTES ||
           refuse(request, 413, error, "the body is larger than this route's limit of %u KiB",
                  MAX_SMALL_BODY_BYTES >> 10);
}

static bool weigh_json(Request *request, const char *piece, size_t size, Error *error)
{
    bool is_for_child = request->route->body_kind == LARGE_BODY_FOR_CHILD;
    uint64_t limit =
        budget_limit(request->api, HELD_IN_MEMORY) * (is_for_child ? CHILD_MEMORY_FACTOR : 1);
    request->body_cost += json_parse_cost(piece, size);
    if (request->body_cost > limit)
        return refuse(request, 413, error,
                      "the body would take more than %" PRIu64
                      " MiB of memory once it is parsed (client_memory_mb); %s",
                      limit >> 20,
                      is_for_child ? "upload large tensors as files" : "send it in parts");
    HeldPlace place = request->body_size > MAX_BODY_IN_MEMORY ? HELD_ON_DISK : HELD_IN_MEMORY;
    return budget_take(request, place, request->body_size, error);
}

static bool reply_preflight(Request *request)
{
    reply_empty(request, 204);
    reply_header(request, "Access-Control-Allow-Methods", "GET, POST, PUT, DELETE");
    reply_header(request, "Access-Control-Allow-Headers",
                 "Authorization, Content-Type, Idempotency-Key, If-None-Match, Last-Event-ID");
    reply_header(request, "Access-Control-Max-Age", "600");
    return true;
}

static bool check_head(Request *request, const char *method, const char *path, Error *error)
{
    if (!access_check_origin(request, error))
        return false;
    if (request->origin && strcmp(method, "OPTIONS") == 0)
        return reply_preflight(request);

    /* Whoever lacks a token learns nothing, not even which routes exist. */
    bool found = route_find(request, method, path, error);
    bool writes = found && route_writes(request->route);
    if (!(found && request->route->public) && !access_check_token(request, writes, error))
        return false;
    if (!found || !route_read_query(request, error) ||
        !check_size(request, declared_size(request), error))
        return false;
    return !route_takes_file(request->route) ||
           upload_open(request->api->store, declared_size(request), &request->upload, error);
}

static bool add_piece(Request *request, const char *piece, size_t size, Error *error)
{
    if (!check_size(request, request->body_size, error))
        return false;
    if (!request->route->body)
        return true;
    if (!route_takes_file(request->route) && !weigh_json(request, piece, size, error))
        return false;
    if (!request->upload && request->body_size <= MAX_BODY_IN_MEMORY) {
        buffer_add(&request->body, piece, size);
        return true;
    }
    if (!request->upload) {
        if (!upload_open(request->api->store, 0, &request->upload, error) ||
            !upload_write(request->upload, request->body.bytes ?: "", request->body.size, error))
            return false;
        buffer_done(&request->body);
        budget_set(request, HELD_IN_MEMORY, 0);
    }
    return upload_write(request->upload, piece, size, error);
}

/* The library takes no reply in the middle of a body, so after a failure the rest is dropped. */
static void receive_piece(Request *request, const char *piece, size_t size)
{
    uint64_t before = request->body_size;
    request->body_size += size;
    if (request->status)
        return;
    if (before / PROGRESS_BYTES != request->body_size / PROGRESS_BYTES)
        connections_note_progress(request->api->connections, request->connection);
    Error error;
    if (!add_piece(request, piece, size, &error))
        reply_problem(request, &error);
}

static bool resume_body(Request *request, Error *error)
{
    (void)error;
    slice_spend(request->api, PIECE_MS);
    request_resume(request);
    return true;
}

/* The last piece never waits, since the library would meanwhile see a client that has finished
 * sending, and drop the request. */
static bool put_off_piece(Request *request, size_t size)
{
    Error stopping;
    request->has_queued = !request->has_queued && slice_is_over(request->api) &&
                          request->body_size + size != declared_size(request) &&
                          request_yield(request, resume_body, &stopping);
    if (request->has_queued)
        request_suspend(request);
    return request->has_queued;
}

static enum MHD_Result send_reply(Request *request)
{
    if (!request->response)
        return MHD_NO;
    request->api->responses[request->status / 100]++;
    struct MHD_Response *response = TAKE(request->response);
    enum MHD_Result queued = MHD_queue_response(request->connection, request->status, response);
    MHD_destroy_response(response);
    return queued;
}

static enum MHD_Result receive_head(Request *request, const char *method, const char *path)
{
    connections_note_progress(request->api->connections, request->connection);
    Error error;
    if (!check_head(request, method, path, &error))
        reply_problem(request, &error);

    /* A reply at this point closes the connection, which is worth it only to be spared a body. */
    bool has_body = declared_size(request) || request_header(request, "Transfer-Encoding");
    if (!request->status || !has_body)
        return MHD_YES;
    connections_linger(request->connection);
    return send_reply(request);
}

static bool run_handler(Request *request, Error *error)
{
    if (request->api->stopping)
        return refuse(request, 503, error, "the daemon is stopping");
    /* Probes and the dashboard's files are quick, and go ahead of any queue. */
    if (!request->route->public && !request->suspended && slice_is_over(request->api))
        return request_yield(request, run_handler, error);
    return request_take_turn(request, request->route->handler, error);
}

enum MHD_Result receive_request(void *context, struct MHD_Connection *connection, const char *path,
                                const char *method, const char *version, const char *piece,
                                size_t *piece_size, void **state)
{
    (void)version;
    Request *request = *state;
    if (!request) {
        *state = request = request_new(context, connection);
        return receive_head(request, method, path);
    }
    if (*piece_size) {
        if (request->suspended || put_off_piece(request, *piece_size))
            return MHD_YES;
        receive_piece(request, piece, *piece_size);
        *piece_size = 0;
        return MHD_YES;
    }
    if (!request->status && !request->handled) {
        request->handled = true;
        request_continue(request, run_handler);
    }
    if (request->status)
        return send_reply(request);
    if (!request->suspended)
        request_suspend(request);
    return MHD_YES;
}

void receive_completed(void *context, struct MHD_Connection *connection, void **state,
                       enum MHD_RequestTerminationCode code)
{
    (void)context, (void)connection, (void)code;
    request_free(TAKE(*state));
}

/* A %00 would silently cut a name short. It becomes another control character, which no name has.
 */
size_t receive_unescape(void *context, struct MHD_Connection *connection, char *text)
{
    (void)context, (void)connection;
    size_t size = MHD_http_unescape(text);
    for (size_t i = 0; i < size; i++)
        if (!text[i])
            text[i] = '\x01';
    return size;
}
