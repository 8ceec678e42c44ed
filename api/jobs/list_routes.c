/* The list of jobs: a page of JSON, or all that match as a stream of CSV. */
#include <inttypes.h>
#include <string.h>

#include "api/http/reply.h"
#include "api/jobs/csv.h"
#include "api/jobs/document.h"
#include "api/jobs/paging.h"
#include "api/routes/tables.h"
#include "base/json_print.h"
#include "base/log.h"
#include "base/timestamp.h"
#include "store/search/search.h"

#define CSV_BATCH 100
#define LARGEST_ID 0x1p53

typedef enum { FORMAT_JSON, FORMAT_CSV } Format;

static const Choice FORMATS[] = {{"json", FORMAT_JSON}, {"csv", FORMAT_CSV}, {0}};

typedef struct {
    JobFilter filter;
    int state;
    const char *since;
    int64_t after_seq;
    Paging paging;
    Format format;

    /* Where the listing stands. */
    bool by_seq, ended;
    int64_t position, rows_left;
} ListQuery;

#define FILTER(name, description)                                                                  \
    {                                                                                              \
#name, &field_string, offsetof(ListQuery, filter.name), description                        \
    }

static const Field LIST_FIELDS[] = {
    {"state", &field_choice, offsetof(ListQuery, state), "Only jobs in this state.",
     .choices = JOB_STATE_CHOICES},
    FILTER(op, "Only jobs of this operator."),
    FILTER(model, "Only jobs of this built-in or uploaded model."),
    FILTER(device, "Only jobs on this device."),
    FILTER(board, "Only jobs from this board."),
    FILTER(tag, "Only jobs with this tag."),
    FILTER(workload, "Only jobs with this workload key."),
    {"suite", &field_int64, offsetof(ListQuery, filter.suite), "Only jobs of this suite.", .min = 1,
     .max = LARGEST_ID},
    {"since", &field_string, offsetof(ListQuery, since),
     "Only jobs created at this time or later: RFC 3339, a date, or seconds since 1970."},
    {"after_seq", &field_int64, offsetof(ListQuery, after_seq),
     "Only jobs changed after this `seq`, and in the order of their changes.", .max = LARGEST_ID},
    PAGING_FIELDS(ListQuery),
    {"format", &field_choice, offsetof(ListQuery, format),
     "CSV has no pages: without a limit it has every job that matches.", "\"json\"",
     .choices = FORMATS},
    {0},
};

static bool prepare_query(Request *request, Error *error)
{
    ListQuery *query = request->query;
    query->filter.state = state_filter(request, query->state);
    if (query->since && !timestamp_parse(query->since, &query->filter.since_ms, error)) {
        error_prefix(error, "in the query: since");
        return fail_under(error, "/since");
    }
    if (!read_cursor(&query->paging, &query->position, error))
        return false;
    query->by_seq = json_object_get(request->arguments, "after_seq");
    if (query->by_seq)
        query->position = MAX(query->position, query->after_seq);
    query->rows_left = query->paging.limit ?: INT64_MAX;
    return true;
}

static bool next_page(Request *request, int limit, JobPage *ret, Error *error)
{
    ListQuery *query = request->query;
    if (!(query->by_seq ? store_changed_jobs : store_search_jobs)(
            request->api->store, &query->filter, query->position, limit, ret, error))
        return false;
    query->position = ret->next;
    query->rows_left -= ret->count;
    query->ended = !ret->next || !query->rows_left;
    return true;
}

static bool reply_page(Request *request, Error *error)
{
    const ListQuery *query = request->query;
    CLEANUP(job_page_done) JobPage page = {0};
    if (!next_page(request, page_size(&query->paging), &page, error))
        return false;
    CLEANUP(buffer_done) Buffer text = {0};
    buffer_add_text(&text, "{\"jobs\":[");
    for (int i = 0; i < page.count; i++) {
        CLEANUP(free) char *document = NULL;
        if (!job_document(request->api, page.ids[i], JOB_SUMMARY, &document, NULL, error))
            return false;
        buffer_add_text(&text, i ? "," : "");
        buffer_add_text(&text, document);
    }
    CLEANUP(json_decref) json_t *cursor = cursor_json(page.next);
    CLEANUP(free) char *next = json_print(cursor);
    buffer_format(&text, "],\"next\":%s,\"seq\":%" PRId64 "}", next,
                  store_seq(request->api->store));
    return reply_json_text(request, 200, buffer_take(&text));
}

static bool add_csv_rows(Request *request, Error *error)
{
    const ListQuery *query = request->query;
    CLEANUP(job_page_done) JobPage page = {0};
    if (!next_page(request, (int)MIN(query->rows_left, CSV_BATCH), &page, error))
        return false;
    for (int i = 0; i < page.count; i++) {
        CLEANUP(json_decref) json_t *job = NULL;
        if (!store_job_json(request->api->store, page.ids[i], JOB_SUMMARY, &job, error))
            return false;
        csv_add_job(request->state, job);
    }
    return true;
}

static ssize_t read_csv(void *context, uint64_t position, char *out, size_t room)
{
    (void)position;
    Request *request = context;
    const ListQuery *query = request->query;
    Buffer *pending = request->state;
    Error error;
    while (!pending->size && !query->ended) {
        if (!add_csv_rows(request, &error)) {
            log_error("a CSV export was cut short: %s", error.detail);
            return MHD_CONTENT_READER_END_WITH_ERROR;
        }
    }
    return pending->size ? reply_drain(pending, out, room) : MHD_CONTENT_READER_END_OF_STREAM;
}

static void free_pending(void *pending)
{
    buffer_done(pending);
    free(pending);
}

static bool reply_csv(Request *request)
{
    request->state = must_calloc(1, sizeof(Buffer));
    request->free_state = free_pending;
    csv_add_header(request->state);
    reply_stream(request, "text/csv; charset=utf-8", MHD_SIZE_UNKNOWN, read_csv);
    reply_header(request, "Content-Disposition", "attachment; filename=\"jobs.csv\"");
    return true;
}

static bool list_jobs(Request *request, Error *error)
{
    const Api *api = request->api;
    const ListQuery *query = request->query;
    if (!prepare_query(request, error))
        return false;

    /* An unchanged poll is answered without touching the database. */
    CLEANUP(free) char *arguments = json_print(request->arguments);
    CLEANUP(free)
    char *etag =
        must_format("\"%.8s-%" PRId64 "-%" PRIu64 "-%.8s\"", api->run.text, store_seq(api->store),
                    api->revision, digest_of(arguments, strlen(arguments)).hex);
    if (reply_if_unchanged(request, etag))
        return true;
    if (!(query->format == FORMAT_CSV ? reply_csv(request) : reply_page(request, error)))
        return false;
    reply_header(request, "ETag", "%s", etag);
    return true;
}

const Route JOB_LIST_ROUTES[] = {
    {"GET", "/v1/jobs", list_jobs, "listJobs", "List jobs, newest first",
     QUERY(ListQuery, LIST_FIELDS),
     .answers = {{200, "Jobs, without layers and tensor values.", "JobList text/csv"}}},
    {0},
};
