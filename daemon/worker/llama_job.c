/* llama-bench times prefill and decode in tests of their own. The second starts with the prompt in
 * the cache, as our own decoding does, and a run's time is the sum of the two. */
#include "daemon/worker/llama_job.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/statistics.h"
#include "daemon/measure/conditions.h"
#include "daemon/measure/cooling.h"
#include "daemon/measure/timing.h"
#include "daemon/runtimes/llama/llama_bench.h"
#include "daemon/runtimes/settings.h"
#include "formats/job/runtime_job.h"
#include "formats/job/upload_check.h"

/* Readings grow further apart as a job goes on, so a long one has few more than a short one. */
#define READING_INTERVAL_MS 100
#define READING_INTERVAL_SHARE 0.01

typedef struct {
    LlamaTest test;
    json_t *entry; /* as llama-bench printed it */
    double watts_sum, watts_count;
} Phase;

typedef struct {
    Worker *worker;
    Sampler sampler;
    Samples samples;
    Phase prefill, decode, *current;
    double start_ms, load_ms, next_reading_ms;
} LlamaRun;

static void llama_run_done_at_exit(LlamaRun *run)
{
    samples_done(&run->samples);
    json_decref(run->prefill.entry);
    json_decref(run->decode.entry);
}

static Reading take_reading(LlamaRun *run)
{
    double at_ms = monotonic_ms() - run->start_ms;
    Reading reading = sensors_read(run->sampler.sensors);
    *APPEND(run->samples.readings, run->samples.reading_count) = (TimedReading){at_ms, reading};
    run->next_reading_ms =
        monotonic_ms() + fmax(READING_INTERVAL_MS, READING_INTERVAL_SHARE * at_ms);
    return reading;
}

/* The sensors are read only in timed runs, and not while it loads the model or fills the cache. */
static bool watch(void *context, const char *line, Error *error)
{
    LlamaRun *run = context;
    Phase *phase = run->current;
    int number;
    if (llama_bench_is_timing(line, &number)) {
        if (isnan(run->load_ms))
            run->load_ms = monotonic_ms() - run->start_ms;
        int runs = phase->test.runs, earlier = phase == &run->decode ? runs : 0;
        channel_progress(run->worker->channel, "measure", earlier + CLAMP(number, 1, runs) - 1,
                         2 * runs);
        double watts = monotonic_ms() >= run->next_reading_ms ? take_reading(run).power_w : NAN;
        phase->watts_sum += isnan(watts) ? 0 : watts;
        phase->watts_count += !isnan(watts);
    }
    return cancellation_check(&run->worker->cancellation, error);
}

static bool run_phase(LlamaRun *run, Phase *phase, Error *error)
{
    run->current = phase;
    return llama_bench_run(json_get_string(run->worker->description, "library"), &phase->test,
                           (ProgramCall){.watch = watch, .context = run}, &phase->entry, error);
}

static double run_ms(const Phase *phase, size_t index)
{
    return json_number_value(json_array_get(json_at(phase->entry, "samples_ns"), index)) / 1e6;
}

static void gather_samples(LlamaRun *run)
{
    Samples *samples = &run->samples;
    SideSamples *side = &samples->sides[0];
    samples->count = (size_t)run->prefill.test.runs;
    samples->at_ms = must_calloc(samples->count, sizeof(double));
    *side = (SideSamples){{NAN, NAN},
                          1,
                          .wall_ms = must_calloc(samples->count, sizeof(double)),
                          .device_ms = must_calloc(samples->count, sizeof(double))};
    for (size_t i = 0; i < samples->count; i++) {
        samples->at_ms[i] = samples->duration_ms;
        side->wall_ms[i] = run_ms(&run->prefill, i) + run_ms(&run->decode, i);
        side->device_ms[i] = INFINITY;
        samples->duration_ms += side->wall_ms[i];
    }
    if (!samples->reading_count)
        take_reading(run);
}

static Summary phase_times(const Phase *phase)
{
    size_t count = (size_t)phase->test.runs;
    CLEANUP(free) double *times = must_calloc(count, sizeof *times);
    for (size_t i = 0; i < count; i++)
        times[i] = run_ms(phase, i);
    return summarize(times, count);
}

static json_t *rate_json(const Phase *phase)
{
    int tokens = phase->test.prompt + phase->test.generate;
    Summary ms = phase_times(phase);
    json_t *interval = phase->test.runs > 1
                           ? json_pack("[o, o]", json_number_or_null(1e3 * tokens / ms.ci95.high),
                                       json_number_or_null(1e3 * tokens / ms.ci95.low))
                           : json_null();
    double watts = phase->watts_count ? phase->watts_sum / phase->watts_count : NAN;
    return json_pack("{s:i, s:f, s:o, s:i, s:o}", "tokens", tokens, "tokens_per_s",
                     1e3 * tokens / ms.median, "ci95", interval, "runs", phase->test.runs,
                     "energy_per_token_mj", json_number_or_null(watts * ms.mean / tokens));
}

static json_t *runtime_json(const Phase *phase, const char *accelerator, json_t *warnings)
{
    const json_t *entry = phase->entry;
    const char *gpu = json_get_string(entry, "gpu_info");
    bool used_gpu = *gpu && !phase->test.is_on_cpu && json_get_number(entry, "n_gpu_layers", 1);
    if (!used_gpu && strcasecmp(accelerator, "gpu") == 0)
        warning_add(warnings, "cpu_fallback", "llama.cpp used no GPU, and ran on the CPU.");
    CLEANUP(free)
    char *version = must_format("build %.0f (%s)", json_get_number(entry, "build_number", 0),
                                json_get_string(entry, "build_commit"));
    CLEANUP(free)
    char *runner = used_gpu ? must_format("%s (%s)", json_get_string(entry, "backends"), gpu)
                            : must_strdup("CPU");
    return json_pack("{s:s, s:s, s:i, s:s, s:O, s:{s:n}, s:b}", "name", "llama.cpp", "version",
                     version, "threads", phase->test.threads, "accelerator", accelerator, "options",
                     phase->test.options, "ran_on", runner, "transfers_timed", true);
}

static json_t *result_json(LlamaRun *run, const char *accelerator, json_t *warnings)
{
    const json_t *entry = run->prefill.entry;
    json_t *result = json_object(), *runtime = runtime_json(&run->prefill, accelerator, warnings);
    json_object_set_new(result, "timing", timing_json(&run->sampler, &run->samples, 0, warnings));
    json_object_set_new(result, "llm",
                        json_pack("{s:o, s:o, s:f, s:n}", "prefill", rate_json(&run->prefill),
                                  "decode", rate_json(&run->decode), "first_token_ms",
                                  phase_times(&run->prefill).median, "tokens"));
    json_object_set_new(result, "setup_ms",
                        json_pack("{s:f, s:f, s:f, s:f}", "total", fmax(run->load_ms, 0), "compile",
                                  0.0, "tune", 0.0, "upload", 0.0));
    json_object_set_new(result, "warm", json_false());
    json_object_set_new(result, "verify",
                        json_pack("{s:s, s:s, s:n, s:n}", "status", "skipped", "reason",
                                  "llama-bench gives no outputs", "max_abs_error", "tolerance"));
    json_object_set_new(result, "outputs", json_array());
    json_object_set_new(result, "layers", json_array());
    json_object_set_new(result, "work",
                        json_pack("{s:i, s:I, s:I}", "macs", 0, "params",
                                  json_integer_value(json_at(entry, "model_n_params")), "bytes",
                                  json_integer_value(json_at(entry, "model_size"))));
    json_object_set_new(result, "runtime", runtime);
    /* Only a test says which build it is, and a comparison should see a new one. */
    json_t *environment = json_copy(run->worker->environment);
    json_object_set(environment, "driver", json_object_get(runtime, "version"));
    json_object_set_new(result, "environment", environment);
    json_object_set(result, "warnings", warnings);
    return result;
}

static bool measure(LlamaRun *run, const Job *job, json_t *warnings, json_t **ret_conditions,
                    Error *error)
{
    const Sensors *sensors = run->sampler.sensors;
    double waited_ms = 0;
    if (job->measure.wait_below_c > 0 &&
        !wait_until_cool(&run->sampler, job->timeout_s * 1000 / 2, warnings, &waited_ms, error))
        return false;
    run->samples.before = sensors_read(sensors);
    CLEANUP(json_decref) json_t *before = sensors_describe(sensors, &run->samples.before);
    channel_progress(run->worker->channel, "warmup", 0, 1);
    run->start_ms = monotonic_ms();
    if (!run_phase(run, &run->prefill, error) || !run_phase(run, &run->decode, error))
        return false;
    gather_samples(run);
    json_t *conditions = conditions_json(sensors, TAKE(before), &run->samples, true, warnings);
    const PowerSensor *power = sensors_power(sensors);
    json_object_set_new(conditions, "power_sensor",
                        json_text(power ? power_sensor_name(power) : NULL));
    json_set_number(conditions, "waited_ms", waited_ms);
    *ret_conditions = conditions;
    return true;
}

static void plan_tests(LlamaRun *run, const Job *job, const json_t *files, const json_t *settings)
{
    LlamaTest test = {
        .model = json_get_string(json_object_get(files, job->model), "path"),
        .runs = job->measure.runs ?: LLM_RUNS,
        .threads = (int)json_get_number(settings, "threads", 1),
        .warms_up = job->measure.warmup != 0,
        .is_on_cpu = strcasecmp(json_get_string(settings, "accelerator"), "cpu") == 0,
        .options = json_object_get(settings, "options"),
    };
    run->sampler.options.runs = test.runs;
    run->samples.warmup_runs = test.warms_up;
    run->prefill.test = run->decode.test = test;
    run->prefill.test.prompt = job->llm.prompt.count;
    run->prefill.test.depth = job->llm.depth;
    run->decode.test.generate = job->llm.generate;
    run->decode.test.depth = job->llm.depth + job->llm.prompt.count;
}

bool llama_job_run(Worker *worker, Job *job, const json_t *files, json_t *warnings, json_t *answer,
                   Error *error)
{
    CLEANUP(json_decref) json_t *settings = NULL;
    if (!uploads_check(files, TRUST_FOR_WARM_JOB_MS, error) ||
        !job_check_for_runtime(job, files, LLAMA_DEVICE, error) ||
        !runtime_settings(LLAMA_DEVICE, worker->config, job->runtime, &settings, error))
        return false;
    json_array_extend(warnings, worker->warnings);
    if (job->profile || job->keep || job->measure.counters)
        warning_add(warnings, "no_profile", "llama-bench gives no profile, counters or tensors.");

    CLEANUP(sensors_free)
    Sensors *sensors = sensors_find(worker->sysfs_root, worker->power_sensor, warnings);
    CLEANUP(llama_run_done)
    LlamaRun run = {worker,
                    {.options = job->measure,
                     .side_count = 1,
                     .sensors = sensors,
                     .cancellation = worker->cancellation,
                     .on_progress = channel_progress,
                     .context = worker->channel,
                     .clock_ms = monotonic_ms},
                    {.side_count = 1, .stride = 1},
                    .load_ms = NAN};
    plan_tests(&run, job, files, settings);
    json_t *conditions;
    if (!measure(&run, job, warnings, &conditions, error))
        return false;

    json_t *result = result_json(&run, json_get_string(settings, "accelerator"), warnings);
    json_object_set_new(result, "conditions", conditions);
    json_object_set_new(result, "workload", json_string(job_workload(job, files).hex));
    json_object_set_new(answer, "result", result);
    json_object_set_new(answer, "samples", samples_json(&run.samples, 0));
    return true;
}
