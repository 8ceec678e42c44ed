#include "api/jobs/gathering.h"

#include <string.h>

#include "api/http/background.h"
#include "api/http/budget.h"
#include "api/http/reply.h"
#include "api/http/waits.h"
#include "base/json_parse.h"
#include "base/json_print.h"
#include "base/sha256.h"
#include "compare/compare.h"
#include "compare/groups.h"

#define PAGE_JOBS 32

/* Judging more would hold up the other clients. */
#define MAX_QUICK_BYTES (2u << 20)

typedef struct {
    GatheredSide sides[2];
    json_t *shared; /* parts of outlines, by their digest */
    uint64_t bytes;
    Judge *judge;
    GateRules rules;
    char *answer;
} Gathering;

static void drop_jobs(Gathering *gathering)
{
    json_decref(TAKE(gathering->shared));
    for (size_t i = 0; i < COUNT_OF(gathering->sides); i++) {
        json_decref(TAKE(gathering->sides[i].jobs));
        json_decref(TAKE(gathering->sides[i].subject));
    }
}

static void gathering_free(void *gathering)
{
    drop_jobs(gathering);
    free(gathering);
}

GatheredSide *gathering_new(Request *request)
{
    Gathering *gathering = request->state = must_calloc(1, sizeof *gathering);
    request->free_state = gathering_free;
    gathering->shared = json_object();
    for (size_t i = 0; i < COUNT_OF(gathering->sides); i++)
        gathering->sides[i].jobs = json_array();
    return gathering->sides;
}

static bool take_more(Request *request, uint64_t bytes, Error *error)
{
    Gathering *gathering = request->state;
    gathering->bytes += bytes;
    return budget_take(request, HELD_IN_MEMORY, gathering->bytes, error);
}

bool gathering_load_subject(Request *request, GatheredSide *side, int64_t id, JobDetail detail,
                            Error *error)
{
    CLEANUP(free) char *text = NULL;
    return store_job_document(request->api->store, id, detail, &text, error) &&
           take_more(request, json_parse_cost(text, strlen(text)), error) &&
           json_parse(text, strlen(text), 0, &side->subject, NULL, error);
}

/* Most jobs have these parts in common with others, so one copy serves them all. Gives the memory
 * that the outline then adds. */
static uint64_t share_parts(Gathering *gathering, json_t *outline)
{
    static const char *const PARTS[] = {"outputs", "environment", "conditions"};
    json_t *result = json_object_get(outline, "result");
    uint64_t bytes = json_memory(outline);
    for (size_t i = 0; i < COUNT_OF(PARTS); i++) {
        json_t *part = json_object_get(result, PARTS[i]);
        if (!part)
            continue;
        CLEANUP(free) char *text = json_print(part);
        Digest key = digest_of(text, strlen(text));
        json_t *earlier = json_object_get(gathering->shared, key.hex);
        if (earlier) {
            bytes -= MIN(json_memory(part), bytes);
            json_object_set(result, PARTS[i], earlier);
        } else {
            json_object_set(gathering->shared, key.hex, part);
            bytes += 2 * sizeof key;
        }
    }
    return bytes;
}

static bool have_one_name(const json_t *a, const json_t *b)
{
    CLEANUP(free) char *first = job_name_key(a);
    CLEANUP(free) char *second = job_name_key(b);
    return strcmp(first, second) == 0;
}

static bool add_job(Request *request, GatheredSide *side, int64_t id, Error *error)
{
    Store *store = request->api->store;
    bool is_history = !side->filter.suite;
    JobStatus status;
    if (!store_job_status(store, id, &status, error))
        return false;
    if (is_history && status.state != JOB_DONE && status.state != JOB_FAILED)
        return true;
    CLEANUP(json_decref) json_t *job = NULL;
    if (!store_job_json(store, id, JOB_OUTLINE, &job, error))
        return false;
    Gathering *gathering = request->state;
    if (side->shares_name && !have_one_name(job, gathering->sides[0].subject))
        return true;
    json_t *outline = compare_outline(job, is_history);
    json_array_insert_new(side->jobs, 0, outline);
    return take_more(request, share_parts(gathering, outline), error);
}

static bool wants_more(const GatheredSide *side)
{
    return !side->is_whole && json_array_size(side->jobs) < (size_t)side->limit;
}

static bool add_page(Request *request, GatheredSide *side, Error *error)
{
    CLEANUP(job_page_done) JobPage page = {0};
    if (!store_search_jobs(request->api->store, &side->filter, side->before, PAGE_JOBS, &page,
                           error))
        return false;
    int done = 0;
    while (done < page.count && wants_more(side) && (!done || !slice_is_over(request->api))) {
        side->before = page.ids[done++];
        if (!add_job(request, side, side->before, error))
            return false;
    }
    side->is_whole = done == page.count && !page.next;
    return true;
}

static bool make_answer(void *state, const atomic_bool *is_unwanted, Error *error)
{
    (void)is_unwanted;
    Gathering *gathering = state;
    CLEANUP(json_decref) json_t *answer = NULL;
    if (!gathering->judge(gathering->sides, &gathering->rules, &answer, error))
        return false;
    gathering->answer = json_print(answer);
    drop_jobs(gathering);
    return true;
}

static bool reply_answer(Request *request, Error *error)
{
    (void)error;
    return reply_json_text(request, 200, ((Gathering *)request->state)->answer);
}

static bool gather(Request *request, Error *error)
{
    Gathering *gathering = request->state;
    for (size_t i = 0; i < COUNT_OF(gathering->sides); i++) {
        while (wants_more(&gathering->sides[i])) {
            if (!add_page(request, &gathering->sides[i], error))
                return false;
            if (slice_is_over(request->api))
                return request_yield(request, gather, error);
        }
    }
    return request_work(request, gathering->bytes > MAX_QUICK_BYTES, make_answer, reply_answer,
                        error);
}

bool gathering_run(Request *request, Judge *judge, GateRules rules, Error *error)
{
    Gathering *gathering = request->state;
    gathering->judge = judge;
    gathering->rules = rules;
    return gather(request, error);
}
