#include "daemon/worker/candidates.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "compare/compare.h"
#include "daemon/measure/timing.h"
#include "daemon/worker/checks.h"
#include "formats/job/user_kernel.h"
#include "kernels/user/user_plan.h"

/* The candidates share the job's max_seconds, but each gets this much. */
#define LEAST_SECONDS 0.5

/* What the output holds before each checked run. Two bytes, since either may be a right 8-bit
 * value; a float's poison is NaN both times. */
static const uint8_t POISONS[] = {0xa5, 0x5a};

typedef struct {
    Plan *plan;
    bool transfers;
} Timed;

typedef struct {
    Worker *worker;
    Side *side;
    UserKernel kernel;
    Timed ours, theirs;
    Sampler sampler;
    Expected expected; /* no values if the job is not verified */
    Outputs outputs;
} Contest;

static void contest_done_at_exit(Contest *contest)
{
    user_kernel_done(&contest->kernel);
    expected_done(&contest->expected);
    outputs_done(&contest->outputs);
}

static bool run_timed(void *context, int repeats, RunTime *ret, Error *error)
{
    const Timed *timed = context;
    return plan_run(timed->plan, repeats, timed->transfers, ret, error);
}

static bool run_timed_by_events(void *context, int repeats, RunTime *ret, Error *error)
{
    const Timed *timed = context;
    return plan_run_by_events(timed->plan, repeats, timed->transfers, ret, error);
}

/* The job's own sampler, with our kernel as side A and the candidate as side B. */
static Sampler sampler_for_pairs(Contest *contest, const Sampler *own)
{
    Sampler sampler = *own;
    double seconds = own->options.max_seconds;
    sampler.options.max_seconds =
        MAX(seconds / contest->kernel.candidate_count, MIN(seconds, LEAST_SECONDS));
    sampler.options.duration_s = 0;
    sampler.on_progress = NULL;
    sampler.side_count = 2;
    for (int i = 0; i < 2; i++)
        sampler.sides[i] =
            (Subject){run_timed, NULL, i ? &contest->theirs : &contest->ours, own->sides[0].tick_ms,
                      own->sides[0].run_by_events ? run_timed_by_events : NULL};
    return sampler;
}

/* A ratio to a wrong kernel of ours would mean nothing. */
static bool verify_ours(const Contest *contest, Error *error)
{
    Side *side = contest->side;
    RunTime time;
    Finding finding = {0};
    bool checked = side_poison(side, error) &&
                   plan_run(contest->ours.plan, 1, false, &time, error) &&
                   outputs_read(contest->ours.plan, &side->outputs, error) &&
                   check_outputs(contest->worker, side, &finding, error);
    outputs_done(&side->outputs);
    return checked && (!finding.wrong ||
                       fail(error, ERROR_WRONG_OUTPUT, "the built-in kernel: %s", finding.detail));
}

/* A user's kernel is allowed the rounding that ours would be. */
static Summation summation_of(const Job *job)
{
    if (job->conv_method == CONV_WINOGRAD)
        return SUM_BY_WINOGRAD;
    return job->dtype == DTYPE_F16 ? SUM_IN_HALF : SUM_IN_FLOAT;
}

/* The graph is built again, because passes may have reordered the weights in our plan's. */
static bool prepare(Contest *contest, Error *error)
{
    Worker *worker = contest->worker;
    Side *side = contest->side;
    CLEANUP(graph_free) Graph *graph = NULL;
    Plan *plan;
    if (!job_build(side->job, side->files, BUILD_DATA, &worker->cancellation, &graph, error) ||
        !user_kernel_read(side->job, side->files, graph, &contest->kernel, error) ||
        !user_plan_create(worker->device, TAKE(graph), summation_of(side->job),
                          plan_bytes(contest->ours.plan), &plan, error))
        return false;
    Work work = side->prepared->work;
    side->prepared = plan_cache_add(&worker->plans, &side->workload, plan);
    side->prepared->work = work;
    side->warm = false;
    contest->theirs = (Timed){plan, contest->ours.transfers};
    return outputs_allocate(side_graph(side), &contest->outputs, error) &&
           (!side->job->verify || plan_expect_step(plan, 0, ALL_ROWS, &contest->expected, error));
}

static json_t *sizes_json(const size_t *sizes, int count)
{
    json_t *list = json_array();
    for (int i = 0; i < count; i++)
        json_array_append_new(list, json_integer((json_int_t)sizes[i]));
    return list;
}

static json_t *candidate_json(const KernelCandidate *candidate)
{
    return json_pack("{s:s, s:o, s:o}", "options", candidate->options, "global",
                     sizes_json(candidate->global, candidate->dimensions), "local",
                     candidate->local[0] ? sizes_json(candidate->local, candidate->dimensions)
                                         : json_null());
}

static json_t *arguments_json(const Side *side)
{
    int tensors[MAX_KERNEL_ARGUMENTS];
    int count = user_kernel_arguments(side_graph(side), tensors);
    json_t *list = json_array();
    for (int i = 0; i < count; i++) {
        const Tensor *tensor = &side_graph(side)->tensors[tensors[i]];
        Shape shape = side_shape(side, tensor);
        json_array_append_new(
            list, json_pack("{s:s, s:s, s:o}", "name", user_kernel_argument_name(tensor), "dtype",
                            dtype_name(tensor->dtype), "shape", shape_json(&shape)));
    }
    return list;
}

static bool has_status(const json_t *row, const char *status)
{
    return strcmp(json_get_string(row, "status"), status) == 0;
}

static bool is_right(const json_t *row)
{
    return !json_object_get(row, "detail");
}

/* The first fault stays. */
static void mark(json_t *row, const char *status, const char *detail)
{
    if (is_right(row))
        json_object_update_new(
            row, json_pack("{s:s, s:o}", "status", status, "detail", json_text(detail)));
}

/* Judges the runs since the last reset. */
static bool judge(Contest *contest, json_t *row, Error *error)
{
    Plan *plan = contest->theirs.plan;
    if (!user_plan_check_writes(plan, error)) {
        if (error->kind != ERROR_WRONG_OUTPUT)
            return false;
        mark(row, "stray_write", error->detail);
    }
    if (!contest->expected.values || !is_right(row))
        return true;
    const Graph *graph = plan_graph(plan);
    if (!plan_read(plan, graph->outputs[0], contest->outputs.bytes, error))
        return false;
    Finding finding = {0};
    finding_compare(&finding, &graph->tensors[graph->outputs[0]], &contest->expected, 0,
                    contest->outputs.bytes);
    json_set_number(row, "max_abs_error", finding.max_abs_error);
    if (finding.wrong)
        mark(row, "wrong", finding.detail);
    return true;
}

static bool check_candidate(Contest *contest, json_t *row, Error *error)
{
    Plan *plan = contest->theirs.plan;
    bool is_float = side_computes_floats(contest->side);
    for (size_t i = 0; i < COUNT_OF(POISONS) && is_right(row); i++) {
        RunTime time;
        if (!user_plan_reset(plan, error) ||
            !plan_poison(plan, is_float ? FLOAT_POISON : POISONS[i], error))
            return false;
        if (!plan_run(plan, 1, false, &time, error)) {
            mark(row, "refused", error->detail);
            return !device_is_lost(contest->worker->device);
        }
        if (!judge(contest, row, error))
            return false;
    }
    return true;
}

static void describe_times(const Contest *contest, const Samples *samples, json_t *row)
{
    static const char *const CLOCKS[] = {"wall_ms", "device_ms"};
    CLEANUP(json_decref) json_t *unheeded = json_array();
    CLEANUP(json_decref) json_t *ours = timing_json(&contest->sampler, samples, 0, unheeded);
    CLEANUP(json_decref) json_t *theirs = timing_json(&contest->sampler, samples, 1, unheeded);
    for (size_t i = 0; i < COUNT_OF(CLOCKS); i++) {
        CLEANUP(free) char *builtin = must_format("builtin_%s", CLOCKS[i]);
        json_set_number(row, CLOCKS[i],
                        json_get_number(json_object_get(theirs, CLOCKS[i]), "median", NAN));
        json_set_number(row, builtin,
                        json_get_number(json_object_get(ours, CLOCKS[i]), "median", NAN));
    }
    json_object_set(row, "runs", json_object_get(theirs, "runs"));
    CLEANUP(free) double *ratios = samples_ratios(samples);
    json_object_update_new(row, compare_ratios(ratios, samples->count));
}

/* The runs are judged again, since a race between work-items may go wrong only now and then. */
static bool time_candidate(Contest *contest, json_t *row, Error *error)
{
    Samples samples;
    bool timed = sampler_run(&contest->sampler, &samples, error);
    if (timed)
        describe_times(contest, &samples, row);
    samples_done(&samples);
    return timed && judge(contest, row, error);
}

/* Such as "candidate 2 (-DTILE=4 local [8,8])". */
static char *candidate_label(const json_t *row, int index)
{
    const char *options = json_get_string(row, "options");
    CLEANUP(free) char *local = json_dumps(json_object_get(row, "local"), JSON_COMPACT);
    if (!*options && !local)
        return must_format("candidate %d", index + 1);
    return must_format("candidate %d (%.200s%s%s%s)", index + 1, options,
                       *options && local ? " " : "", local ? "local " : "", local ?: "");
}

static bool try_candidate(Contest *contest, int index, json_t *row, Error *error)
{
    Worker *worker = contest->worker;
    /* As the phase, its number is in the error if it hangs or crashes. */
    CLEANUP(free) char *phase = must_format("candidate %d", index + 1);
    channel_progress(worker->channel, phase, index, contest->kernel.candidate_count);
    if (!cancellation_check(&worker->cancellation, error))
        return false;
    json_object_set_new(row, "status",
                        json_string(contest->expected.values ? "passed" : "unverified"));

    double start_ms = monotonic_ms();
    bool built = user_plan_select(contest->theirs.plan, &contest->kernel, index, error);
    contest->side->setup.compile_ms += monotonic_ms() - start_ms;
    if (!built) {
        mark(row, "build_failed", error->detail);
        return !device_is_lost(worker->device);
    }
    /* One with wrong values is timed all the same: its author may want to know if it is worth
     * mending. */
    return check_candidate(contest, row, error) &&
           (!(is_right(row) || has_status(row, "wrong")) || time_candidate(contest, row, error));
}

/* The right candidate with the lowest ratio, else the first that ran, else -1. */
static int choose(const json_t *rows)
{
    int best = -1, first_to_run = -1;
    double best_ratio = INFINITY;
    for (int i = 0; i < (int)json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, (size_t)i);
        double ratio = json_get_number(row, "ratio", INFINITY);
        if (is_right(row) && (best < 0 || ratio < best_ratio)) {
            best = i;
            best_ratio = ratio;
        }
        if (first_to_run < 0 && (has_status(row, "wrong") || has_status(row, "stray_write")))
            first_to_run = i;
    }
    return best >= 0 ? best : first_to_run;
}

static bool fail_with_candidate(const json_t *rows, int index, ErrorKind kind, Error *error)
{
    const json_t *row = json_array_get(rows, (size_t)index);
    error_set(error, kind, "/kernel", "%s", json_get_string(row, "detail"));
    if (json_array_size(rows) == 1)
        return false;
    CLEANUP(free) char *label = candidate_label(row, index);
    return fail_within(error, "none of the %zu candidates is right; %s", json_array_size(rows),
                       label);
}

static void warn_of_faults(const json_t *rows, json_t *warnings)
{
    size_t faulty = 0, count = json_array_size(rows);
    for (size_t i = 0; i < count; i++)
        faulty += !is_right(json_array_get(rows, i));
    if (faulty > 0 && faulty < count)
        warning_add(warnings, "candidates_failed",
                    "%zu of the kernel's %zu candidates failed, and could not be the best.", faulty,
                    count);
}

static bool try_all(Contest *contest, json_t *rows, Error *error)
{
    for (int i = 0; i < contest->kernel.candidate_count; i++) {
        json_t *row = candidate_json(&contest->kernel.candidates[i]);
        json_array_append_new(rows, row);
        if (!try_candidate(contest, i, row, error)) {
            CLEANUP(free) char *label = candidate_label(row, i);
            return fail_within(error, "%s", label);
        }
    }
    return true;
}

bool candidates_try(Worker *worker, Side *side, const Sampler *sampler, Error *error)
{
    double start_ms = monotonic_ms();
    CLEANUP(contest_done)
    Contest contest = {worker, side, .ours = {side->prepared->plan, side->job->measure.transfers}};
    worker_spend(worker);
    if ((side->job->verify && !verify_ours(&contest, error)) || !prepare(&contest, error))
        return false;
    contest.sampler = sampler_for_pairs(&contest, sampler);

    CLEANUP(json_decref) json_t *rows = json_array();
    if (!try_all(&contest, rows, error))
        return false;
    int chosen = choose(rows);
    if (chosen < 0)
        return fail_with_candidate(rows, 0, ERROR_INVALID, error);
    Plan *plan = contest.theirs.plan;
    if (!user_plan_select(plan, &contest.kernel, chosen, error) || !user_plan_reset(plan, error))
        return false;

    warn_of_faults(rows, side->warnings);
    bool has_best = is_right(json_array_get(rows, (size_t)chosen));
    side->kernel =
        json_pack("{s:s, s:o, s:o, s:o, s:O}", "name", plan_step(plan, 0)->kernel, "arguments",
                  arguments_json(side), "builtin", step_json(plan_step(contest.ours.plan, 0)),
                  "best", has_best ? json_integer(chosen) : json_null(), "candidates", rows);
    side->setup_ms += monotonic_ms() - start_ms;
    return true;
}

bool candidates_confirm(const Side *side, json_t *report, Error *error)
{
    const json_t *rows = json_object_get(side->kernel, "candidates");
    int chosen = choose(rows);
    const json_t *row = json_array_get(rows, (size_t)chosen);
    if (is_right(row) ? user_plan_check_writes(side->prepared->plan, error)
                      : fail_with_candidate(rows, chosen, ERROR_WRONG_OUTPUT, error))
        return true;
    json_object_set_new(report, "status", json_string("failed"));
    if (!has_status(row, "wrong"))
        json_object_set_new(report, "method", json_string("guards"));
    return false;
}
