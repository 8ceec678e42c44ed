/* Gathers the jobs that compare/ judges. */
#include <inttypes.h>

#include "api/http/reply.h"
#include "api/routes/tables.h"
#include "compare/compare.h"
#include "store/jobs/suites.h"
#include "store/search/search.h"

/* They are all in memory at once, parsed. */
#define MAX_LOADED_JOBS 5000
#define LARGEST_ID 0x1p53

/* The newest jobs that match, oldest first: all of a suite, and otherwise those that have run. */
static bool load_jobs(Store *store, const JobFilter *filter, int limit, json_t **ret, Error *error)
{
    CLEANUP(json_decref) json_t *jobs = json_array();
    int64_t before = 0;
    do {
        CLEANUP(job_page_done) JobPage page = {0};
        if (!store_search_jobs(store, filter, before, limit, &page, error))
            return false;
        for (int i = 0; i < page.count && json_array_size(jobs) < (size_t)limit; i++) {
            CLEANUP(json_decref) json_t *job = NULL;
            JobStatus status;
            if (!store_job_status(store, page.ids[i], &status, error))
                return false;
            if (!filter->suite && status.state != JOB_DONE && status.state != JOB_FAILED)
                continue;
            if (!store_job_json(store, page.ids[i], JOB_SUMMARY, &job, error))
                return false;
            json_array_insert(jobs, 0, job);
        }
        before = page.next;
    } while (before && json_array_size(jobs) < (size_t)limit);
    *ret = TAKE(jobs);
    return true;
}

static bool load_job(Store *store, int64_t id, json_t **ret_job, json_t **ret_history, Error *error)
{
    if (!store_job_json(store, id, JOB_IN_FULL, ret_job, error))
        return false;
    JobFilter filter = {.state = "done",
                        .workload = json_get_string(*ret_job, "workload"),
                        .board = json_get_string(*ret_job, "board"),
                        .device = json_get_string(*ret_job, "device")};
    return load_jobs(store, &filter, COMPARE_HISTORY_JOBS, ret_history, error);
}

static bool load_suite(Store *store, int64_t id, json_t **ret, Error *error)
{
    CLEANUP(json_decref) json_t *suite = NULL;
    if (!store_suite(store, id, &suite, error))
        return false;
    if (json_get_number(suite, "total", 0) > MAX_LOADED_JOBS)
        return fail(error, ERROR_TOO_LARGE,
                    "suite %" PRId64 " has more than the %d jobs that can be compared", id,
                    MAX_LOADED_JOBS);
    return load_jobs(store, &(JobFilter){.suite = id}, MAX_LOADED_JOBS, ret, error);
}

typedef enum { KIND_JOB, KIND_SUITE } Kind;

static const Choice KINDS[] = {
    {"job", KIND_JOB}, {"suite", KIND_SUITE}, {"jobs", KIND_JOB}, {"suites", KIND_SUITE}, {0}};

typedef struct {
    int64_t a, b;
    Kind kind;
} CompareQuery;

static const Field COMPARE_FIELDS[] = {
    {"a", &field_int64, offsetof(CompareQuery, a), "The id of the baseline.", .required = true,
     .min = 1, .max = LARGEST_ID},
    {"b", &field_int64, offsetof(CompareQuery, b), "The id of what is judged against it.",
     .required = true, .min = 1, .max = LARGEST_ID},
    {"kind", &field_choice, offsetof(CompareQuery, kind), "What the ids name.", "\"job\"",
     .choices = KINDS},
    {0},
};

static bool compare(Request *request, Error *error)
{
    const CompareQuery *query = request->query;
    Store *store = request->api->store;
    CLEANUP(json_decref) json_t *a = NULL;
    CLEANUP(json_decref) json_t *b = NULL;
    json_t *comparison;
    if (query->kind == KIND_SUITE)
        return load_suite(store, query->a, &a, error) && load_suite(store, query->b, &b, error) &&
               compare_suites(a, b, &comparison, error) && reply_json(request, 200, comparison);

    CLEANUP(json_decref) json_t *history_a = NULL;
    CLEANUP(json_decref) json_t *history_b = NULL;
    return load_job(store, query->a, &a, &history_a, error) &&
           load_job(store, query->b, &b, &history_b, error) &&
           compare_jobs(a, b, history_a, history_b, &comparison, error) &&
           reply_json(request, 200, comparison);
}

typedef struct {
    JobFilter filter;
    int64_t job;
    int32_t limit;
} HistoryQuery;

static const Field HISTORY_FIELDS[] = {
    {"workload", &field_string, offsetof(HistoryQuery, filter.workload), "A job's `workload`."},
    {"job", &field_int64, offsetof(HistoryQuery, job), "In place of a workload, that of this job.",
     .min = 1, .max = LARGEST_ID},
    {"device", &field_string, offsetof(HistoryQuery, filter.device), "Only on this device."},
    {"board", &field_string, offsetof(HistoryQuery, filter.board), "Only on this board."},
    {"limit", &field_int, offsetof(HistoryQuery, limit), "How many of the latest jobs to look at.",
     "500", .min = 1, .max = MAX_LOADED_JOBS},
    {0},
};

static bool get_history(Request *request, Error *error)
{
    HistoryQuery *query = request->query;
    Store *store = request->api->store;
    if (!query->job == !query->filter.workload)
        return fail(error, ERROR_INVALID, "in the query: give either \"workload\" or \"job\"");
    CLEANUP(json_decref) json_t *job = NULL;
    if (query->job) {
        if (!store_job_json(store, query->job, JOB_SUMMARY, &job, error))
            return false;
        query->filter.workload = json_get_string(job, "workload");
        query->filter.board = query->filter.board ?: json_get_string(job, "board");
    }
    CLEANUP(json_decref) json_t *jobs = NULL;
    return load_jobs(store, &query->filter, query->limit, &jobs, error) &&
           reply_json(request, 200,
                      json_pack("{s:s,s:o}", "workload", query->filter.workload, "series",
                                history_series(jobs)));
}

const Route COMPARE_ROUTES[] = {
    {"GET", "/v1/compare", compare, "compare", "Say whether two jobs or suites really differ",
     QUERY(CompareQuery, COMPARE_FIELDS),
     .answers = {{200, "The time of b over that of a, and the verdict.", "Comparison"},
                 {404, "There is no such job or suite."},
                 {409, "One side has no valid timing."}}},
    {"GET", "/v1/history", get_history, "getHistory",
     "Read a workload's results over time, with its regressions",
     QUERY(HistoryQuery, HISTORY_FIELDS),
     .answers = {{200, "A series for each device.", "History"}, {404, "There is no such job."}}},
    {0},
};
