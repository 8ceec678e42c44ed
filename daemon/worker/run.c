/* A job from its request to its result: prepare, measure, profile, verify, describe. Verifying
 * comes after measuring because the reference keeps every core busy, and heats the board. */
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "compare/compare.h"
#include "daemon/board/board.h"
#include "daemon/measure/conditions.h"
#include "daemon/measure/cooling.h"
#include "daemon/measure/energy.h"
#include "daemon/measure/timing.h"
#include "daemon/worker/candidates.h"
#include "daemon/worker/llama_job.h"
#include "daemon/worker/runtime_side.h"
#include "daemon/worker/side.h"
#include "formats/job/runtime_job.h"
#include "formats/job/user_kernel.h"
#include "ops/data/synthesize.h"

typedef struct {
    Worker *worker;
    const json_t *message;
    double start_ms;
    Side sides[MAX_SIDES];
    int side_count;
    json_t *warnings; /* about the board, and so for both sides */
    bool governor_pinned;

    Sensors *sensors;
    Sampler sampler;
    Samples samples;
    json_t *conditions;
    Peaks peaks;
    bool has_peaks;

    json_t *answer;
} JobRun;

static const Job *main_job(const JobRun *run)
{
    return run->sides[0].job;
}

static const char *device_id(const JobRun *run)
{
    return json_get_string(run->worker->description, "id");
}

static bool parse_sides(JobRun *run, Error *error)
{
    if (!job_parse(json_object_get(run->message, "request"), &run->sides[0].job, error))
        return false;
    /* It may have been queued under another config. */
    if (!user_kernel_check_allowed(main_job(run), run->worker->may_run_user_kernels, error))
        return false;
    run->side_count = main_job(run)->versus ? 2 : 1;
    for (int i = 0; i < run->side_count; i++) {
        run->sides[i].files = json_object_get(run->message, "files");
        run->sides[i].upload_order = json_object_get(run->message, "upload_order");
    }
    return run->side_count == 1 || job_side_b(main_job(run), &run->sides[1].job, error);
}

static void pin_governor(JobRun *run)
{
    const Worker *worker = run->worker;
    Error error;
    if (!worker->may_pin_governor)
        error_set(&error, ERROR_UNSUPPORTED, "", "the config does not set allow_governor_pinning");
    else
        run->governor_pinned = governor_pin(worker->sysfs_root, worker->state_dir, device_id(run),
                                            run->warnings, &error);
    if (!run->governor_pinned)
        warning_add(run->warnings, "governor_not_pinned", "The governor was not pinned: %s.",
                    error.detail);
}

static Sampler make_sampler(JobRun *run)
{
    Worker *worker = run->worker;
    Sampler sampler = {
        .options = main_job(run)->measure,
        .side_count = run->side_count,
        .sensors = run->sensors,
        .cancellation = worker->cancellation,
        .on_progress = channel_progress,
        .context = worker->channel,
        .clock_ms = monotonic_ms,
        /* On a board one run outlasts max_seconds, and would leave the rates with no interval. */
        .fewest_runs = job_is_llm(main_job(run)) ? LLM_RUNS : 0,
    };
    for (int i = 0; i < run->side_count; i++)
        sampler.sides[i] = side_subject(worker, &run->sides[i]);
    return sampler;
}

/* After both sides are prepared, so that our kernels are tuned before any of the user's has run. */
static bool try_user_kernels(JobRun *run, Error *error)
{
    for (int i = 0; i < run->side_count; i++) {
        if (!run->sides[i].job->kernel ||
            candidates_try(run->worker, &run->sides[i], &run->sampler, error))
            continue;
        if (i == 0)
            return false;
        error_nest(error, "/versus");
        return fail_within(error, "versus");
    }
    return true;
}

static bool measure(JobRun *run, Error *error)
{
    run->sensors = sensors_find(run->worker->sysfs_root, run->worker->power_sensor, run->warnings);
    run->sampler = make_sampler(run);
    if (!try_user_kernels(run, error))
        return false;
    /* The other half of the job's remaining time is for measuring and verifying. */
    double patience_ms = (run->start_ms + main_job(run)->timeout_s * 1000 - monotonic_ms()) / 2;
    double waited_ms = 0;
    if (main_job(run)->measure.wait_below_c > 0 &&
        !wait_until_cool(&run->sampler, patience_ms, run->warnings, &waited_ms, error))
        return false;
    double idle_watts;
    if (!measure_idle_power(&run->sampler, &idle_watts, error))
        return false;
    /* Two sides would share the meter, so then neither reads it. */
    const PowerSensor *meter = run->side_count == 1 ? sensors_power(run->sensors) : NULL;
    for (int i = 0; i < run->side_count; i++)
        if (!side_begin_runs(run->worker, &run->sides[i], meter, error))
            return false;

    Reading reading = sensors_read(run->sensors);
    CLEANUP(json_decref) json_t *before = sensors_describe(run->sensors, &reading);
    if (!sampler_run(&run->sampler, &run->samples, error))
        return false;
    bool on_gpu = strcmp(json_get_string(run->worker->description, "type"), "gpu") == 0;
    run->conditions =
        conditions_json(run->sensors, TAKE(before), &run->samples, on_gpu, run->warnings);
    energy_describe(run->sensors, &run->samples, idle_watts, run->conditions);
    json_set_number(run->conditions, "waited_ms", waited_ms);
    json_object_set_new(run->conditions, "governor_pinned", json_boolean(run->governor_pinned));

    for (Side *side = run->sides; side < run->sides + run->side_count; side++)
        if (!side_end_runs(side, error))
            return false;
    return true;
}

/* Measuring the peaks takes seconds, which only a profiled job is asked to spend, or a language
 * model's that is tuned. */
static bool take_peaks(JobRun *run, Error *error)
{
    Worker *worker = run->worker;
    const Job *job = main_job(run);
    bool wants_peaks =
        job->profile || (job_is_llm(job) && (job->tune == TUNE_QUICK || job->tune == TUNE_FULL));
    if (!worker->device || !(wants_peaks || device_has_peaks(worker->device)))
        return true;
    run->has_peaks = device_peaks(worker->device, &run->peaks, error);
    if (!run->has_peaks)
        warning_add(run->warnings, "no_peaks", "The device's peaks could not be measured: %s.",
                    error->detail);
    return !device_is_lost(worker->device);
}

static bool profile(JobRun *run, Error *error)
{
    Worker *worker = run->worker;
    const Job *job = main_job(run);
    for (Side *side = run->sides; job->profile && side < run->sides + run->side_count; side++) {
        channel_progress(worker->channel, "profile", 0, 1);
        if (!profile_take(side->prepared->plan, job->measure.max_seconds, &worker->cancellation,
                          &side->profile, error))
            return false;
    }
    return job_is_llm(job) || take_peaks(run, error);
}

static bool read_counters(JobRun *run, Error *error)
{
    Worker *worker = run->worker;
    const Job *job = main_job(run);
    for (int i = 0; job->measure.counters && i < run->side_count; i++) {
        Side *side = &run->sides[i];
        channel_progress(worker->channel, "profile", 0, 1);
        CounterOptions options = {
            .sysfs_root = worker->sysfs_root,
            .device = worker->description,
            .each_step = job->profile,
            .max_seconds = job->measure.max_seconds,
            .cancellation = &worker->cancellation,
            .warnings = side->warnings,
        };
        if (!counters_take(side->prepared->plan, &options, &side->counters, error))
            return false;
    }
    return true;
}

static json_t *setup_json(const Side *side)
{
    return json_pack("{s:f, s:f, s:f, s:f}", "total", side->setup_ms, "compile",
                     side->setup.compile_ms, "tune", side->setup.tune_ms, "upload",
                     side->setup.upload_ms);
}

static json_t *work_json(Work work)
{
    return json_pack("{s:I, s:I, s:I}", "macs", (json_int_t)work.macs, "params",
                     (json_int_t)work.params, "bytes", (json_int_t)work.bytes);
}

static json_t *memory_json(PlanMemory memory)
{
    uint64_t total = memory.weights + memory.activations + memory.scratch;
    return json_pack("{s:I, s:I, s:I, s:I}", "weights_bytes", (json_int_t)memory.weights,
                     "activations_bytes", (json_int_t)memory.activations, "scratch_bytes",
                     (json_int_t)memory.scratch, "total_bytes", (json_int_t)total);
}

/* Takes over `verify`. */
static bool describe_side(JobRun *run, int index, json_t *verify, json_t *result, Error *error)
{
    const Side *side = &run->sides[index];
    json_object_set_new(result, "timing",
                        timing_json(&run->sampler, &run->samples, index, side->warnings));
    json_object_set_new(result, "setup_ms", setup_json(side));
    json_object_set_new(result, "warm", json_boolean(side->warm));
    json_object_set_new(result, "verify", verify);
    if (!side_describe_outputs(side, result, error) ||
        !side_describe_accuracy(run->worker, side, result, error))
        return false;
    if (job_is_llm(side->job))
        json_object_set_new(result, "llm",
                            generation_json(&side->generation, run->samples.warmup_runs));
    json_object_set_new(result, "work", work_json(side->prepared->work));
    /* Another runtime does not say what memory it takes. */
    if (run->worker->runtime)
        runtime_side_describe(run->worker, side, result);
    else
        json_object_set_new(result, "memory", memory_json(plan_memory(side->prepared->plan)));
    CLEANUP(json_decref)
    json_t *trace =
        side_describe_against_peaks(run->worker, side, run->has_peaks ? &run->peaks : NULL, result);
    if (trace && index == 0)
        json_object_set(run->answer, "trace", trace);

    if (main_job(run)->measure.counters)
        json_object_set_new(result, "counters", counters_json(&side->counters));
    if (side->kernel)
        json_object_set(result, "kernel", side->kernel);
    json_object_set_new(result, "workload", json_string(side->workload.hex));
    json_object_set_new(result, "generator_version", json_integer(GENERATOR_VERSION));
    json_t *native = job_native_request(side->job);
    if (native)
        json_object_set_new(result, "native", native);
    json_array_extend(side->warnings, run->warnings);
    json_object_set(result, "warnings", side->warnings);
    return true;
}

/* `wrong` keeps the first wrong output, which fails the job but leaves it its result. */
static bool finish_side(JobRun *run, int index, json_t *result, Error *wrong, Error *error)
{
    CLEANUP(json_decref) json_t *verify = NULL;
    if (!side_verify(run->worker, &run->sides[index], &verify, error)) {
        if (error->kind != ERROR_WRONG_OUTPUT || !verify)
            return false;
        if (index > 0)
            error_prefix(error, "versus");
        if (wrong->kind == ERROR_NONE)
            *wrong = *error;
    }
    return describe_side(run, index, TAKE(verify), result, error);
}

static bool add_versus(JobRun *run, json_t *result, Error *wrong, Error *error)
{
    CLEANUP(json_decref) json_t *result_b = json_object();
    if (!finish_side(run, 1, result_b, wrong, error))
        return false;
    CLEANUP(free) double *ratios = samples_ratios(&run->samples);
    json_t *versus = compare_interleaved(result, result_b, ratios, run->samples.count);
    json_object_set_new(versus, "request", job_request(run->sides[1].job));
    json_object_set_new(versus, "differences", sides_differences(&run->sides[0], &run->sides[1]));
    json_object_set(versus, "result", result_b);
    json_object_set_new(result, "versus", versus);
    return true;
}

/* A result is worth more than its tensors, so a full disk only costs those. */
static void keep_tensors(JobRun *run)
{
    const Side *side = &run->sides[0];
    const char *folder = json_get_string(run->message, "keep_dir");
    json_t *kept;
    Error error;
    if (side_keep_tensors(side, folder, &kept, &error)) {
        json_object_set_new(run->answer, "kept", kept);
        return;
    }
    warning_add(side->warnings, "tensors_not_kept", "The tensors were not kept: %s.", error.detail);
    folder_remove(folder, &error);
}

static bool answer_with_result(JobRun *run, Error *error)
{
    CLEANUP(json_decref) json_t *result = json_object();
    Error wrong = {ERROR_NONE};
    if (!finish_side(run, 0, result, &wrong, error) ||
        (run->side_count > 1 && !add_versus(run, result, &wrong, error)))
        return false;
    json_object_set(result, "environment", run->worker->environment);
    json_object_set(result, "conditions", run->conditions);
    if (main_job(run)->measure.duration_s > 0)
        json_object_set_new(result, "sustained", sustained_json(&run->samples));
    if (main_job(run)->keep)
        keep_tensors(run);

    json_t *samples = samples_json(&run->samples, 0);
    json_object_set_new(samples, "timeline", timeline_json(&run->samples));
    if (run->side_count > 1)
        json_object_set_new(samples, "versus", samples_json(&run->samples, 1));
    json_object_set_new(run->answer, "samples", samples);
    json_object_set(run->answer, "result", result);
    *error = wrong;
    return wrong.kind == ERROR_NONE;
}

static bool test_clock(JobRun *run, Error *error)
{
    Device *device = run->worker->device;
    if (!device)
        return true;
    if (!device_test_clock(device, error))
        return fail_within(error, "the event clock");
    const char *problem = device_clock_problem(device);
    channel_send(run->worker->channel,
                 json_pack("{s:s, s:s, s:o}", "type", "clock", "clock", device_clock(device),
                           "problem", json_text(problem)));
    if (problem)
        warning_add(run->warnings, "no_event_clock",
                    "The driver's event clock is not used, because %s. There is no device_ms, and "
                    "tuning, profiles and peaks go by the wall clock. wall_ms is not affected.%s",
                    problem,
                    strcmp(json_get_string(run->worker->description, "platform"), "rusticl") == 0
                        ? " Use Mesa " MINIMUM_MESA " or later."
                        : "");
    return true;
}

static bool carry_out(JobRun *run, Error *error)
{
    if (!parse_sides(run, error))
        return false;
    /* Before preparing, so that the tuner too measures at a steady clock. */
    if (main_job(run)->measure.pin_governor)
        pin_governor(run);
    if (strcmp(device_id(run), LLAMA_DEVICE) == 0)
        return llama_job_run(run->worker, run->sides[0].job, run->sides[0].files, run->warnings,
                             run->answer, error);
    /* A language model's weights may leave no room for the buffers that measure the peaks. */
    if (!test_clock(run, error) || (job_is_llm(main_job(run)) && !take_peaks(run, error)) ||
        !side_prepare(run->worker, &run->sides[0], error))
        return false;
    if (run->side_count > 1 && !side_prepare(run->worker, &run->sides[1], error)) {
        error_nest(error, "/versus");
        return fail_within(error, "versus");
    }
    return measure(run, error) && profile(run, error) && read_counters(run, error) &&
           answer_with_result(run, error);
}

static void run_done(JobRun *run)
{
    if (run->governor_pinned)
        governor_restore(run->worker->state_dir, device_id(run));
    for (int i = 0; i < MAX_SIDES; i++)
        side_done(&run->sides[i]);
    samples_done(&run->samples);
    sensors_free(run->sensors);
    json_decref(run->conditions);
    json_decref(run->warnings);
}

/* A plan that failed is not to be trusted, and after a failed allocation none is worth its room. */
static void release_plans(Worker *worker, ErrorKind failure)
{
    plan_cache_release(&worker->plans, failure == ERROR_DEVICE || failure == ERROR_WRONG_OUTPUT);
    if (failure == ERROR_NO_MEMORY)
        plan_cache_done(&worker->plans);
}

json_t *worker_run_job(Worker *worker, const json_t *message)
{
    json_t *id = json_object_get(message, "id");
    channel_begin_job(worker->channel, id);
    json_t *answer =
        json_pack("{s:s, s:O?, s:s, s:n, s:n, s:n, s:n, s:n}", "type", "finished", "id", id,
                  "state", "done", "error", "result", "samples", "trace", "kept");
    JobRun run = {worker, message, monotonic_ms(), .warnings = json_array(), .answer = answer};
    Error error = {ERROR_NONE};
    bool done = carry_out(&run, &error);
    ErrorKind failure = done ? ERROR_NONE : error.kind == ERROR_NONE ? ERROR_INTERNAL : error.kind;
    run_done(&run);

    if (failure == ERROR_CANCELLED) {
        json_object_set_new(answer, "state", json_string("cancelled"));
    } else if (failure != ERROR_NONE) {
        json_object_set_new(answer, "state", json_string("failed"));
        json_object_set_new(answer, "error", worker_error_json(&error));
    }
    bool ends = worker->is_spent || (worker->device && device_is_lost(worker->device));
    json_object_set_new(answer, "restart", json_boolean(ends));
    if (!ends)
        release_plans(worker, failure);
    return answer;
}
