/* Comparisons and histories, which compare/ judges. */
#include <inttypes.h>

#include "api/jobs/gathering.h"
#include "api/routes/tables.h"
#include "compare/compare.h"
#include "store/jobs/suites.h"

/* Their outlines are all in memory at once. */
#define MAX_LOADED_JOBS 5000
#define LARGEST_ID 0x1p53
#define TOO_MUCH_TO_HOLD                                                                           \
    {                                                                                              \
        413, "The jobs do not fit in client_memory_mb."                                            \
    }

static bool choose_job(Request *request, GatheredSide *side, int64_t id, Error *error)
{
    if (!gathering_load_subject(request, side, id, JOB_PROFILE, error))
        return false;
    side->filter = (JobFilter){.state = "done",
                               .workload = json_get_string(side->subject, "workload"),
                               .board = json_get_string(side->subject, "board"),
                               .device = json_get_string(side->subject, "device")};
    side->limit = COMPARE_HISTORY_JOBS;
    return true;
}

static bool choose_suite(Request *request, GatheredSide *side, int64_t id, Error *error)
{
    CLEANUP(json_decref) json_t *suite = NULL;
    if (!store_suite(request->api->store, id, &suite, error))
        return false;
    if (json_get_number(suite, "total", 0) > MAX_LOADED_JOBS)
        return fail(error, ERROR_TOO_LARGE,
                    "suite %" PRId64 " has more than the %d jobs that can be compared", id,
                    MAX_LOADED_JOBS);
    side->filter.suite = id;
    side->limit = MAX_LOADED_JOBS;
    return true;
}

typedef enum { KIND_JOB, KIND_SUITE } Kind;

static const Choice KINDS[] = {
    {"job", KIND_JOB}, {"suite", KIND_SUITE}, {"jobs", KIND_JOB}, {"suites", KIND_SUITE}, {0}};

typedef struct {
    int64_t a, b;
    Kind kind;
    GateRules rules;
} CompareQuery;

static const Field COMPARE_FIELDS[] = {
    {"a", &field_int64, offsetof(CompareQuery, a), "The id of the baseline.", .required = true,
     .min = 1, .max = LARGEST_ID},
    {"b", &field_int64, offsetof(CompareQuery, b), "The id of what is judged against it.",
     .required = true, .min = 1, .max = LARGEST_ID},
    {"kind", &field_choice, offsetof(CompareQuery, kind), "What the ids name.", "\"job\"",
     .choices = KINDS},
    {"threshold", &field_double, offsetof(CompareQuery, rules.threshold_percent),
     "By how many percent b may be slower and pass the gate.", DEFAULT_THRESHOLD, .max = 1e12},
    {"strict", &field_bool, offsetof(CompareQuery, rules.is_strict),
     "Fail the gate on what could not be compared.", "false"},
    {"ignore_outputs", &field_bool, offsetof(CompareQuery, rules.ignores_outputs),
     "Pass the gate whatever the outputs are.", "false"},
    {0},
};

static bool judge_pair(const GatheredSide *sides, const GateRules *rules, json_t **ret,
                       Error *error)
{
    const GatheredSide *a = &sides[0], *b = &sides[1];
    if (!(a->subject ? compare_jobs(a->subject, b->subject, a->jobs, b->jobs, ret, error)
                     : compare_suites(a->jobs, b->jobs, ret, error)))
        return false;
    gate_judge(*ret, rules);
    return true;
}

static bool compare(Request *request, Error *error)
{
    const CompareQuery *query = request->query;
    GatheredSide *sides = gathering_new(request);
    __auto_type choose = query->kind == KIND_SUITE ? choose_suite : choose_job;
    return choose(request, &sides[0], query->a, error) &&
           choose(request, &sides[1], query->b, error) &&
           gathering_run(request, judge_pair, query->rules, error);
}

typedef struct {
    JobFilter filter;
    int64_t job;
    int32_t limit;
} HistoryQuery;

static const Field HISTORY_FIELDS[] = {
    {"workload", &field_string, offsetof(HistoryQuery, filter.workload), "A job's `workload`."},
    {"job", &field_int64, offsetof(HistoryQuery, job),
     "In place of a workload, that of this job, and its model's other versions.", .min = 1,
     .max = LARGEST_ID},
    {"device", &field_string, offsetof(HistoryQuery, filter.device), "Only on this device."},
    {"board", &field_string, offsetof(HistoryQuery, filter.board), "Only on this board."},
    {"limit", &field_int, offsetof(HistoryQuery, limit), "How many of the latest jobs to look at.",
     "500", .min = 1, .max = MAX_LOADED_JOBS},
    {0},
};

/* A model that is trained again has a new workload, so the second side finds it by its name. */
static void follow_retraining(GatheredSide *sides)
{
    const char *model = json_string_value(json_at(sides[0].subject, "request/model"));
    if (!model || !json_object_size(json_object_get(sides[0].subject, "files")))
        return;
    sides[1].filter = sides[0].filter;
    sides[1].filter.workload = NULL;
    sides[1].filter.model = model;
    sides[1].limit = sides[0].limit;
    sides[1].shares_name = true;
}

/* The newest jobs of both sides, oldest first and each once. */
static json_t *merge_sides(const GatheredSide *sides)
{
    json_t *merged = json_array();
    size_t left[] = {json_array_size(sides[0].jobs), json_array_size(sides[1].jobs)};
    while ((left[0] || left[1]) && json_array_size(merged) < (size_t)sides[0].limit) {
        json_t *first = left[0] ? json_array_get(sides[0].jobs, left[0] - 1) : NULL;
        json_t *second = left[1] ? json_array_get(sides[1].jobs, left[1] - 1) : NULL;
        double lead = json_get_number(first, "id", 0) - json_get_number(second, "id", 0);
        json_array_insert(merged, 0, lead >= 0 ? first : second);
        left[0] -= lead >= 0;
        left[1] -= lead <= 0;
    }
    return merged;
}

static bool judge_history(const GatheredSide *sides, const GateRules *rules, json_t **ret,
                          Error *error)
{
    (void)rules;
    (void)error;
    CLEANUP(json_decref) json_t *jobs = merge_sides(sides);
    *ret = json_pack("{s:s,s:o}", "workload", sides[0].filter.workload, "series",
                     history_series(jobs));
    return true;
}

static bool get_history(Request *request, Error *error)
{
    const HistoryQuery *query = request->query;
    if (!query->job == !query->filter.workload)
        return fail(error, ERROR_INVALID, "in the query: give either \"workload\" or \"job\"");
    GatheredSide *side = gathering_new(request);
    side->filter = query->filter;
    side->limit = query->limit;
    if (query->job) {
        if (!gathering_load_subject(request, side, query->job, JOB_OUTLINE, error))
            return false;
        side->filter.workload = json_get_string(side->subject, "workload");
        side->filter.board = side->filter.board ?: json_get_string(side->subject, "board");
        follow_retraining(side);
    }
    return gathering_run(request, judge_history, (GateRules){0}, error);
}

const Route COMPARE_ROUTES[] = {
    {"GET", "/v1/compare", compare, "compare", "Say whether two jobs or suites really differ",
     QUERY(CompareQuery, COMPARE_FIELDS),
     .answers = {{200, "The time of b over that of a, and the verdict.", "Comparison"},
                 {404, "There is no such job or suite."},
                 {409, "One side has no valid timing."},
                 TOO_MUCH_TO_HOLD}},
    {"GET", "/v1/history", get_history, "getHistory",
     "Read a workload's results over time, with its regressions",
     QUERY(HistoryQuery, HISTORY_FIELDS),
     .answers = {{200, "A series for each device.", "History"},
                 {404, "There is no such job."},
                 TOO_MUCH_TO_HOLD}},
    {0},
};
