/* An event is written once, into a log that all listeners read at their own pace. Each also has its
 * place in the order of `seq`. One that has fallen behind the log, or comes back with
 * Last-Event-ID, reads jobs from the store, and so misses no job's latest state. */
#include "api/routes/events.h"

#include <inttypes.h>
#include <string.h>

#include "api/http/reply.h"
#include "api/http/stream.h"
#include "api/http/waits.h"
#include "api/jobs/document.h"
#include "api/routes/tables.h"
#include "base/clock.h"
#include "base/json_print.h"
#include "store/search/search.h"

#define HEARTBEAT_MS 15000
#define LOG_EVENTS 4096
#define LOG_BYTES (4u << 20)
#define JOBS_PER_BATCH 16

/* Listeners must not slow the jobs down. So after each piece, which takes about SEND_MS to send,
 * the next waits that long for each listener, and for MAX_SLOWDOWN at most. */
#define SEND_MS 0.1
#define MAX_SLOWDOWN 10
#define BURST_MS 20

typedef struct {
    char *text;
    int64_t seq, previous_seq; /* both 0 unless it is a job's */
} Event;

typedef struct Listener {
    Request *request;
    uint64_t next; /* the number of its next event */
    int64_t seq;
    double heartbeat_ms;
    enum { SENDING, IDLE, BOOKED } state;
    LIST_ENTRY(Listener) link;
} Listener;

struct Events {
    Event log[LOG_EVENTS];
    uint64_t first, end;
    size_t bytes;
    int64_t seq; /* that the log has come to */
    LIST_HEAD(, Listener) listeners;
    int listener_count;
    double booked_until_ms;
};

Events *events_new(void)
{
    return must_calloc(1, sizeof(Events));
}

static void drop_oldest(Events *events)
{
    char *text = events->log[events->first++ % LOG_EVENTS].text;
    events->bytes -= strlen(text);
    free(text);
}

static void drop_all(Events *events)
{
    while (events->first < events->end)
        drop_oldest(events);
}

void events_free(Events *events)
{
    drop_all(events);
    free(events);
}

bool events_have_listeners(const Events *events)
{
    return events->listener_count;
}

static void log_event(Events *events, Event event)
{
    while (events->end - events->first == LOG_EVENTS || events->bytes > LOG_BYTES)
        drop_oldest(events);
    events->log[events->end++ % LOG_EVENTS] = event;
    events->bytes += strlen(event.text);
}

/* Books time for work, and gives its start. */
static double book(Events *events, double work_ms)
{
    double start_ms = MAX(events->booked_until_ms, monotonic_ms() - BURST_MS);
    events->booked_until_ms = start_ms + work_ms * MIN(events->listener_count, MAX_SLOWDOWN);
    return start_ms;
}

static void book_piece(Events *events, Listener *listener)
{
    listener->state = BOOKED;
    stream_wait(listener->request, book(events, SEND_MS));
}

static void wake_listeners(Events *events)
{
    for (Listener *listener = LIST_FIRST(&events->listeners); listener;
         listener = LIST_NEXT(listener, link))
        if (listener->state == IDLE)
            book_piece(events, listener);
}

static bool write_job(Api *api, int64_t id, Buffer *text, int64_t *ret_seq, Error *error)
{
    CLEANUP(free) char *document = NULL;
    JobStatus status;
    if (!job_document(api, id, JOB_SUMMARY, &document, &status, error))
        return false;
    buffer_format(text, "event: job\nid: %" PRId64 "\ndata: %s\n\n", status.seq, document);
    *ret_seq = status.seq;
    return true;
}

/* A large change, or one that cannot be read, leaves a gap that listeners fill from the store. */
void events_publish_jobs(Api *api)
{
    Events *events = api->events;
    if (!events->listener_count || events->seq == store_seq(api->store))
        return;
    CLEANUP(job_page_done) JobPage page = {0};
    Error ignored;
    store_changed_jobs(api->store, &(JobFilter){0}, events->seq, JOBS_PER_BATCH, &page, &ignored);
    for (int i = 0; i < page.count; i++) {
        Buffer text = {0};
        int64_t previous_seq = events->seq;
        if (!write_job(api, page.ids[i], &text, &events->seq, &ignored))
            break;
        log_event(events, (Event){text.bytes, events->seq, previous_seq});
    }
    events->seq = store_seq(api->store);
    wake_listeners(events);
}

void events_publish(Api *api, const char *name, const json_t *data)
{
    if (!api->events->listener_count)
        return;
    CLEANUP(free) char *text = json_print(data);
    log_event(api->events, (Event){must_format("event: %s\ndata: %s\n\n", name, text)});
    wake_listeners(api->events);
}

static bool add_stored_jobs(Listener *listener, Buffer *piece, Error *error)
{
    Api *api = listener->request->api;
    CLEANUP(job_page_done) JobPage page = {0};
    if (!store_changed_jobs(api->store, &(JobFilter){0}, listener->seq, JOBS_PER_BATCH, &page,
                            error))
        return false;
    int done = 0;
    while (done < page.count && piece->size < PIECE_BYTES)
        if (!write_job(api, page.ids[done++], piece, &listener->seq, error))
            return false;
    if (done == page.count && !page.next)
        listener->seq = store_seq(api->store);
    return true;
}

static bool has_news(const Events *events, const Listener *listener)
{
    return listener->next < events->end || listener->seq < events->seq;
}

static bool add_news(Events *events, Listener *listener, Buffer *piece, Error *error)
{
    listener->next = MAX(listener->next, events->first);
    while (piece->size < PIECE_BYTES && has_news(events, listener)) {
        const Event *event =
            listener->next < events->end ? &events->log[listener->next % LOG_EVENTS] : NULL;
        if (!event || event->previous_seq > listener->seq) {
            if (!add_stored_jobs(listener, piece, error))
                return false;
            continue;
        }
        if (!event->seq || event->seq > listener->seq)
            buffer_add_text(piece, event->text);
        listener->seq = MAX(listener->seq, event->seq);
        listener->next++;
    }
    return true;
}

static bool produce_events(Request *request, Error *error)
{
    Events *events = request->api->events;
    Listener *listener = request->state;
    Buffer *piece = &request->stream.pending;
    double start_ms = monotonic_ms();
    request->stream.ended = request->api->stopping || request->wait.client_left;
    bool is_due = listener->state == BOOKED || request->stream.ended;
    listener->state = SENDING;
    if (is_due) {
        if (!add_news(events, listener, piece, error))
            return false;
        book(events, monotonic_ms() - start_ms);
    } else if (has_news(events, listener)) {
        book_piece(events, listener);
    } else if (start_ms < listener->heartbeat_ms) {
        listener->state = IDLE;
        stream_wait(request, listener->heartbeat_ms);
    } else {
        buffer_add_text(piece, ":\n\n"); /* a comment keeps proxies from closing a quiet stream */
    }
    if (piece->size)
        listener->heartbeat_ms = start_ms + HEARTBEAT_MS;
    return true;
}

static void listener_free(void *state)
{
    Listener *listener = state;
    Events *events = listener->request->api->events;
    LIST_REMOVE(listener, link);
    if (--events->listener_count == 0)
        drop_all(events);
    free(listener);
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
    Events *events = api->events;
    int64_t seq = store_seq(api->store);
    if (events->listener_count++ == 0)
        events->seq = seq;
    const char *last = request_header(request, "Last-Event-ID");
    if (last && *last)
        seq = MIN(strtoll(last, NULL, 10), seq);
    else if (json_object_get(request->arguments, "after_seq"))
        seq = MIN(((EventQuery *)request->query)->after_seq, seq);
    Listener *listener = request->state = must_calloc(1, sizeof *listener);
    *listener = (Listener){request, events->end, seq, monotonic_ms() + HEARTBEAT_MS};
    LIST_INSERT_HEAD(&events->listeners, listener, link);
    request->free_state = listener_free;
    buffer_add_text(&request->stream.pending, "retry: 2000\n\n");
    if (!reply_in_pieces(request, "text/event-stream", produce_events, error))
        return false;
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
