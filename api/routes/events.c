/* Each listener has its own place in the order of `seq`, and job events are read from the store. So
 * one that is slow, or comes back with Last-Event-ID, misses no job's latest state and holds little
 * memory. */
#include "api/routes/events.h"

#include <inttypes.h>

#include "api/http/reply.h"
#include "api/jobs/document.h"
#include "api/routes/tables.h"
#include "base/clock.h"
#include "base/json_print.h"
#include "store/search/search.h"

#define HEARTBEAT_MS 15000
#define MAX_PENDING_BYTES (64u << 10)
#define JOBS_PER_BATCH 16

typedef struct EventStream {
    Request *request;
    Buffer pending;
    int64_t seq;
    bool broken;
    LIST_ENTRY(EventStream) link;
} EventStream;

static void stream_free(void *state)
{
    EventStream *stream = state;
    LIST_REMOVE(stream, link);
    buffer_done(&stream->pending);
    free(stream);
}

static bool add_changed_jobs(EventStream *stream, Error *error)
{
    Api *api = stream->request->api;
    if (stream->seq >= store_seq(api->store) || stream->pending.size > MAX_PENDING_BYTES)
        return true;
    CLEANUP(job_page_done) JobPage page = {0};
    if (!store_changed_jobs(api->store, &(JobFilter){0}, stream->seq, JOBS_PER_BATCH, &page, error))
        return false;
    for (int i = 0; i < page.count; i++) {
        CLEANUP(free) char *document = NULL;
        JobStatus status;
        if (!job_document(api, page.ids[i], JOB_SUMMARY, &document, &status, error))
            return false;
        buffer_format(&stream->pending, "event: job\nid: %" PRId64 "\ndata: %s\n\n", status.seq,
                      document);
    }
    stream->seq = page.next ?: store_seq(api->store);
    return true;
}

static void catch_up(EventStream *stream)
{
    Error ignored;
    if (!add_changed_jobs(stream, &ignored))
        stream->broken = true;
}

/* A comment keeps proxies from closing a quiet stream. */
static bool wake(Request *request, Error *error)
{
    (void)error;
    EventStream *stream = request->state;
    if (!stream->pending.size)
        buffer_add_text(&stream->pending, ":\n\n");
    return true;
}

static ssize_t read_events(void *context, uint64_t position, char *out, size_t room)
{
    (void)position;
    Request *request = context;
    EventStream *stream = request->state;
    catch_up(stream);
    if (stream->pending.size)
        return reply_drain(&stream->pending, out, room);
    if (stream->broken || request->wait.client_left || request->api->stopping)
        return MHD_CONTENT_READER_END_OF_STREAM;
    request_wait(request, monotonic_ms() + HEARTBEAT_MS, NULL, wake);
    if (!request->suspended)
        request_suspend(request);
    return 0;
}

void events_publish_jobs(Api *api)
{
    EventStream *stream;
    LIST_FOREACH(stream, &api->streams, link)
    {
        catch_up(stream);
        if (stream->pending.size)
            request_continue(stream->request, wake);
    }
}

void events_publish(Api *api, const char *name, const json_t *data)
{
    CLEANUP(free) char *text = json_print(data);
    EventStream *stream;
    LIST_FOREACH(stream, &api->streams, link)
    {
        if (stream->pending.size > MAX_PENDING_BYTES)
            continue;
        buffer_format(&stream->pending, "event: %s\ndata: %s\n\n", name, text);
        request_continue(stream->request, wake);
    }
}

typedef struct {
    int64_t after_seq;
} EventQuery;

static const Field EVENT_FIELDS[] = {
    {"after_seq", &field_int64, offsetof(EventQuery, after_seq),
     "Starts with the jobs changed after this `seq`, as the header Last-Event-ID does.",
     .max = 0x1p53},
    {0},
};

static bool open_stream(Request *request, Error *error)
{
    Api *api = request->api;
    if (!request_may_wait(request, error))
        return false;
    EventStream *stream = must_calloc(1, sizeof *stream);
    *stream = (EventStream){.request = request, .seq = store_seq(api->store)};
    const char *last = request_header(request, "Last-Event-ID");
    if (last && *last)
        stream->seq = MIN(strtoll(last, NULL, 10), stream->seq);
    else if (json_object_get(request->arguments, "after_seq"))
        stream->seq = MIN(((EventQuery *)request->query)->after_seq, stream->seq);
    buffer_add_text(&stream->pending, "retry: 2000\n\n");
    LIST_INSERT_HEAD(&api->streams, stream, link);
    request->state = stream;
    request->free_state = stream_free;
    reply_stream(request, "text/event-stream", MHD_SIZE_UNKNOWN, read_events);
    reply_header(request, "X-Accel-Buffering", "no");
    return true;
}

const Route EVENT_ROUTES[] = {
    {"GET", "/v1/events", open_stream, "streamEvents", "Listen for changes",
     QUERY(EventQuery, EVENT_FIELDS),
     .answers = {{200,
                  "An endless stream of events: `job` (as in the list, with its seq as the event's "
                  "id), `device`, and `progress` (id, device, progress).",
                  "text/event-stream"},
                 {429, "Too many clients are waiting."}}},
    {0},
};
