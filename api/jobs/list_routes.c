/* The list of jobs: a page of JSON, or all that match as CSV. */
#include <inttypes.h>
#include <string.h>

#include "api/http/budget.h"
#include "api/http/reply.h"
#include "api/http/stream.h"
#include "api/jobs/csv.h"
#include "api/jobs/document.h"
#include "api/jobs/paging.h"
#include "api/routes/tables.h"
#include "base/json_parse.h"
#include "base/json_print.h"
#include "base/timestamp.h"
#include "store/search/search.h"

/* An ordinary page is read at once, and so shows one moment. */
#define FIRST_PIECE_BYTES (512u << 10)
#define TYPICAL_JOB_BYTES 2048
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
    bool by_seq, has_more;
    int64_t position, rows_left, rows_given;
    int64_t first_seq;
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
    query->rows_left =
        query->format == FORMAT_CSV ? query->paging.limit ?: INT64_MAX : page_size(&query->paging);
    query->first_seq = store_seq(request->api->store);
    return true;
}

/* Adds a job to the reply, and gives the bytes that were read for it. */
static bool add_job(Request *request, int64_t id, size_t *ret_bytes, Error *error)
{
    ListQuery *query = request->query;
    Buffer *text = &request->stream.pending;
    bool is_csv = query->format == FORMAT_CSV;
    CLEANUP(free) char *document = NULL;
    JobStatus status;
    if (!job_document(request->api, id, is_csv ? JOB_OUTLINE : JOB_SUMMARY, &document, &status,
                      error))
        return false;
    *ret_bytes = strlen(document);
    if (is_csv) {
        CLEANUP(json_decref) json_t *job = NULL;
        if (!json_parse(document, *ret_bytes, 0, &job, NULL, error))
            return false;
        csv_add_job(text, job);
    } else {
        buffer_add_text(text, query->rows_given ? "," : "");
        buffer_add_text(text, document);
    }
    query->position = query->by_seq ? status.seq : id;
    query->rows_left--;
    query->rows_given++;
    return true;
}

/* In the order of `seq`, a page has every change up to its end. In the other order, it may lack
 * those since its start. */
static void end_page(Request *request)
{
    const ListQuery *query = request->query;
    CLEANUP(json_decref) json_t *cursor = cursor_json(query->has_more ? query->position : 0);
    CLEANUP(free) char *next = json_print(cursor);
    buffer_format(&request->stream.pending, "],\"next\":%s,\"seq\":%" PRId64 "}\n", next,
                  query->by_seq ? store_seq(request->api->store) : query->first_seq);
}

/* Each piece searches afresh, so it has only jobs that match as it is made. */
static bool add_jobs(Request *request, size_t room, Error *error)
{
    ListQuery *query = request->query;
    CLEANUP(job_page_done) JobPage page = {0};
    int limit = (int)MIN(query->rows_left, (int64_t)(room / TYPICAL_JOB_BYTES));
    if (!(query->by_seq ? store_changed_jobs : store_search_jobs)(
            request->api->store, &query->filter, query->position, limit, &page, error))
        return false;
    int done = 0;
    for (size_t used = 0, bytes; done < page.count && used < room; used += bytes)
        if (!add_job(request, page.ids[done++], &bytes, error))
            return false;
    query->has_more = done < page.count || page.next;
    request->stream.ended = !query->has_more || !query->rows_left;
    if (request->stream.ended && query->format == FORMAT_JSON)
        end_page(request);
    return true;
}

static bool produce_jobs(Request *request, Error *error)
{
    return add_jobs(request, 2 * PIECE_BYTES, error);
}

static bool reply_page(Request *request, Error *error)
{
    /* A crowd of readers gets ever smaller first pieces. */
    uint64_t share = budget_room(request->api, HELD_IN_MEMORY) / 64;
    buffer_add_text(&request->stream.pending, "{\"jobs\":[");
    if (!add_jobs(request, (size_t)CLAMP(share, PIECE_BYTES, FIRST_PIECE_BYTES), error))
        return false;
    return request->stream.ended
               ? reply_text(request, 200, JSON_MEDIA_TYPE, buffer_take(&request->stream.pending))
               : reply_in_pieces(request, JSON_MEDIA_TYPE, produce_jobs, error);
}

static bool reply_csv(Request *request, Error *error)
{
    csv_add_header(&request->stream.pending);
    if (!reply_in_pieces(request, "text/csv; charset=utf-8", produce_jobs, error))
        return false;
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
    if (!(query->format == FORMAT_CSV ? reply_csv : reply_page)(request, error))
        return false;
    if (request->status == 200)
        reply_header(request, "ETag", "%s", etag);
    return true;
}

const Route JOB_LIST_ROUTES[] = {
    {"GET", "/v1/jobs", list_jobs, "listJobs", "List jobs, newest first",
     QUERY(ListQuery, LIST_FIELDS),
     .answers = {{200, "Jobs, without layers and tensor values.", "JobList text/csv"}}},
    {0},
};
