#include "api/client/jobs/sides.h"

#include <inttypes.h>
#include <string.h>

#include "api/client/jobs/listing.h"
#include "api/client/output/text.h"
#include "base/file.h"
#include "base/json_parse.h"
#include "compare/compare.h"

#define MAX_FILE_BYTES (256u << 20)

static bool is_ended_work(const json_t *document)
{
    return json_is_integer(json_at(document, "id")) && *string_at(document, "state") &&
           has_ended(document);
}

static bool holds_results(const ComparedSide *side)
{
    for (size_t i = 0; i < json_array_size(side->jobs); i++) {
        const json_t *job = json_array_get(side->jobs, i);
        if (!is_ended_work(job) || !json_is_object(json_at(job, "request")))
            return false;
    }
    return is_ended_work(side->document) && json_array_size(side->jobs);
}

static bool read_file_side(ComparedSide *side, Kind *ret_kind, Error *error)
{
    CLEANUP(free) char *text = NULL;
    size_t size;
    if (!file_read(side->path, MAX_FILE_BYTES, &text, &size, error) ||
        !json_parse(text, size, 0, &side->document, NULL, error))
        return fail_within(error, "\"%.200s\" is neither an id nor a file of results", side->path);
    json_t *jobs = json_at(side->document, "jobs");
    *ret_kind = jobs ? KIND_SUITE : KIND_JOB;
    side->jobs = jobs ? json_incref(jobs) : json_pack("[O]", side->document);
    return holds_results(side) || fail(error, ERROR_INVALID,
                                       "%.200s holds no job or suite that has ended; write it with "
                                       "\"nnbench show ID --wait --output FILE.json\"",
                                       side->path);
}

/* A gate must not pass on the first half of a suite. */
static bool fetch_side(Client *client, int64_t id, Kind kind, ComparedSide *side, Error *error)
{
    if (!client_get(client, &side->document, error, "/v1/%ss/%" PRId64, kind_name(kind), id) ||
        !follow(client, kind, false, &side->document, error))
        return false;
    if (kind == KIND_SUITE)
        return list_suite_jobs(client, side->document, &side->jobs, error);
    side->jobs = json_pack("[O]", side->document);
    return true;
}

bool sides_load(Client *client, const Invocation *invocation, Sides *sides, Error *error)
{
    ComparedSide *both[] = {&sides->a, &sides->b};
    int64_t ids[2] = {0};
    bool is_settled = option_value(invocation, "suite");
    sides->kind = is_settled ? KIND_SUITE : KIND_JOB;
    for (int i = 0; i < 2; i++) {
        const char *operand = invocation->operands[i];
        if (operand_id(invocation, i, &ids[i], error))
            continue;
        if (!operand[strspn(operand, "-0123456789")])
            return false;
        Kind kind = KIND_JOB;
        both[i]->path = operand;
        if (!read_file_side(both[i], &kind, error))
            return false;
        if (is_settled && kind != sides->kind)
            return fail(error, ERROR_INVALID,
                        "%.200s holds a %s, which cannot be compared with a %s", operand,
                        kind_name(kind), kind_name(sides->kind));
        sides->kind = kind;
        is_settled = true;
    }
    for (int i = 0; i < 2; i++)
        if (!both[i]->path && !fetch_side(client, ids[i], sides->kind, both[i], error))
            return false;
    return true;
}

/* The latest repeats of a job, oldest first. A file has none. */
static bool fetch_history(Client *client, const ComparedSide *side, json_t *history, Error *error)
{
    static const char *const FILTERS[] = {"workload", "board", "device"};
    if (side->path || exit_code_for(side->document) != EXIT_OK)
        return true;
    CLEANUP(buffer_done) Buffer path = {0};
    CLEANUP(json_decref) json_t *newest_first = NULL;
    buffer_add_text(&path, "/v1/jobs?state=done");
    for (size_t i = 0; i < COUNT_OF(FILTERS); i++)
        path_add_query(&path, FILTERS[i], string_at(side->document, FILTERS[i]));
    if (!list_jobs(client, path.bytes, COMPARE_HISTORY_JOBS, &newest_first, error))
        return false;
    for (size_t i = json_array_size(newest_first); i-- > 0;)
        json_array_append(history, json_array_get(newest_first, i));
    return true;
}

bool sides_compare(Client *client, const Sides *sides, json_t **ret, Error *error)
{
    const ComparedSide *a = &sides->a, *b = &sides->b;
    if (sides->kind == KIND_SUITE)
        return compare_suites(a->jobs, b->jobs, ret, error);
    CLEANUP(json_decref) json_t *history_a = json_array();
    CLEANUP(json_decref) json_t *history_b = json_array();
    return fetch_history(client, a, history_a, error) &&
           fetch_history(client, b, history_b, error) &&
           compare_jobs(a->document, b->document, history_a, history_b, ret, error);
}

void sides_done(Sides *sides)
{
    json_decref(sides->a.document);
    json_decref(sides->a.jobs);
    json_decref(sides->b.document);
    json_decref(sides->b.jobs);
}
