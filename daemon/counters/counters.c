#include "daemon/counters/counters.h"

#include <math.h>

#include "base/clock.h"
#include "daemon/board/sysfs.h"

#define MAX_COUNTED_RUNS 10
#define COUNTING_SHARE 0.5 /* of max_seconds */

typedef struct {
    Plan *plan;
    CounterSource *source;
    bool plan_failed; /* as opposed to the counters */
} Counting;

/* A Mali's counters say nothing of a job that runs on the CPU beside it. */
static bool open_source(const CounterOptions *options, CounterSource **ret, Error *error)
{
    if (!*json_get_string(options->device, "gpu_model"))
        return fail(error, ERROR_UNSUPPORTED, "device %s is not a Mali",
                    json_get_string(options->device, "id"));
    *ret = fdinfo_source_open();
    CLEANUP(free) char *node = device_node_path(options->sysfs_root, "mali0");
    if (!*ret && access(node, F_OK) < 0)
        return fail(error, ERROR_NOT_FOUND,
                    "there is no %s, which Arm's kernel driver makes, and this kernel shows no "
                    "Panfrost or Panthor in fdinfo",
                    node);
    return *ret || kbase_source_open(node, ret, error);
}

static bool add_reading(const Counting *counting, Counts *total, Error *error)
{
    Counts counts;
    if (!counting->source->read(counting->source, &counts, error))
        return false;
    for (int kind = 0; kind < COUNT_KINDS; kind++)
        total->of[kind] += counts.of[kind];
    return true;
}

static bool count_run(Counting *counting, Counters *totals, Error *error)
{
    Plan *plan = counting->plan;
    RunTime time;
    counting->plan_failed = !plan_run(plan, 1, false, &time, error);
    if (counting->plan_failed || !add_reading(counting, &totals->whole, error))
        return false;
    for (int step = 0; totals->steps && step < plan_program(plan)->step_count; step++) {
        if (plan_step(plan, step)->launches == 0 || plan_step(plan, step)->carrier != step)
            continue;
        counting->plan_failed = !plan_run_step(plan, step, error);
        if (counting->plan_failed || !add_reading(counting, &totals->steps[step], error))
            return false;
    }
    return true;
}

static void divide_counts(Counts *counts, int runs)
{
    for (int kind = 0; kind < COUNT_KINDS; kind++)
        counts->of[kind] /= runs;
}

static bool launches_anything(const Plan *plan)
{
    for (int step = 0; step < plan_program(plan)->step_count; step++)
        if (plan_step(plan, step)->launches != 0)
            return true;
    return false;
}

static bool count_runs(Counting *counting, const CounterOptions *options, Counters *counters,
                       Error *error)
{
    Counts earlier = {{0}};
    if (!add_reading(counting, &earlier, error))
        return false;
    int step_count = options->each_step ? plan_program(counting->plan)->step_count : 0;
    if (options->each_step)
        counters->steps = must_calloc((size_t)step_count + 1, sizeof *counters->steps);
    double deadline_ms = monotonic_ms() + COUNTING_SHARE * options->max_seconds * 1000;
    do {
        if (!cancellation_check(options->cancellation, error) ||
            !count_run(counting, counters, error))
            return false;
    } while (++counters->runs < MAX_COUNTED_RUNS && monotonic_ms() < deadline_ms);

    if (!(fmax(counters->whole.of[BUSY_CYCLES], counters->whole.of[BUSY_MS]) > 0))
        return fail(error, ERROR_UNSUPPORTED, "%s",
                    launches_anything(counting->plan) ? counting->source->if_silent
                                                      : "the job launches no kernel");
    divide_counts(&counters->whole, counters->runs);
    for (int step = 0; step < step_count; step++)
        divide_counts(&counters->steps[step], counters->runs);
    counters->source = counting->source->name;
    return true;
}

bool counters_take(Plan *plan, const CounterOptions *options, Counters *ret, Error *error)
{
    *ret = (Counters){0};
    CLEANUP(counter_source_free) CounterSource *source = NULL;
    bool opened = open_source(options, &source, error);
    Counting counting = {plan, source};
    if (opened && count_runs(&counting, options, ret, error))
        return true;
    counters_done(ret);
    if (counting.plan_failed || error->kind == ERROR_CANCELLED)
        return false;
    warning_add(options->warnings, "no_counters", "There are no counters: %s.", error->detail);
    return true;
}

void counters_done(Counters *counters)
{
    free(counters->steps);
    *counters = (Counters){0};
}

static json_t *counts_json(const Counts *counts)
{
    static const char *const TOTALS[COUNT_KINDS] = {
        [BUSY_CYCLES] = "busy_cycles",        [BUSY_MS] = "busy_ms",
        [CORE_CYCLES] = "core_cycles",        [READ_BYTES] = "memory_read_bytes",
        [WRITE_BYTES] = "memory_write_bytes",
    };
    static const char *const UNITS[COUNT_KINDS] = {
        [ARITHMETIC_CYCLES] = "arithmetic",
        [LOAD_STORE_CYCLES] = "load_store",
        [TEXTURE_CYCLES] = "texture",
    };
    json_t *json = json_object();
    const char *busiest = NULL;
    double most_use = 0;
    for (int kind = 0; kind < COUNT_KINDS; kind++) {
        double use = counts->of[kind] / counts->of[CORE_CYCLES];
        if (TOTALS[kind] && !isnan(counts->of[kind]))
            json_set_number(json, TOTALS[kind], counts->of[kind]);
        if (!UNITS[kind] || !isfinite(use))
            continue;
        CLEANUP(free) char *name = must_format("%s_use", UNITS[kind]);
        json_set_number(json, name, use);
        if (use > most_use) {
            busiest = UNITS[kind];
            most_use = use;
        }
    }
    if (busiest)
        json_object_set_new(json, "busiest_unit", json_string(busiest));
    return json;
}

json_t *counters_json(const Counters *counters)
{
    if (!counters->source)
        return json_null();
    json_t *json = json_pack("{s:s, s:b, s:i}", "source", counters->source, "untried_on_hardware",
                             true, "runs", counters->runs);
    json_object_update_new(json, counts_json(&counters->whole));
    return json;
}

json_t *step_counters_json(const Counters *counters, int step)
{
    return counters->steps ? counts_json(&counters->steps[step]) : json_null();
}
