#include "daemon/worker/generation.h"

#include <math.h>
#include <string.h>

#include "base/statistics.h"
#include "formats/job/build/language_model.h"
#include "ops/import/gguf/decoder.h"

static const char *const STAGE_NAMES[] = {[STAGE_PREFILL] = "prefill", [STAGE_DECODE] = "decode"};

static int tensor_named(const Generation *generation, const char *name)
{
    return graph_find_tensor(plan_graph(generation->plan), name);
}

static size_t logits_bytes(const Generation *generation)
{
    return decoder_vocabulary(plan_graph(generation->plan)) * sizeof(float);
}

static bool run_stage(const Generation *generation, int stage, double *total_ms, Error *error)
{
    double ms;
    if (!cancellation_check(generation->cancellation, error) ||
        !plan_run_stage(generation->plan, stage, &ms, error))
        return false;
    *total_ms += ms;
    return true;
}

/* A chunk that would pass the prompt's end starts earlier, and computes a few tokens again. */
static bool prefill(const Generation *generation, int32_t first, int32_t end, double *total_ms,
                    Error *error)
{
    const LlmOptions *llm = &generation->job->llm;
    Plan *plan = generation->plan;
    int32_t chunk = decoder_chunk(plan_graph(plan));
    CLEANUP(free) int32_t *tokens = must_calloc(chunk, sizeof *tokens);
    for (; first < end; first += chunk) {
        int32_t start = MIN(first, llm->depth + llm->prompt.count - chunk);
        job_read_tokens(generation->job, decoder_vocabulary(plan_graph(plan)), start, chunk,
                        tokens);
        if (!plan_write_input(plan, tensor_named(generation, DECODER_START), &start, error) ||
            !plan_write_input(plan, tensor_named(generation, DECODER_PROMPT), tokens, error) ||
            !run_stage(generation, STAGE_PREFILL, total_ms, error))
            return false;
    }
    return true;
}

bool generation_begin(Generation *generation, Error *error)
{
    const Job *job = generation->job;
    generation->tokens = must_calloc(job->llm.generate, sizeof(int32_t));
    if (job->keep && !(generation->logits = checked_alloc(
                           (uint64_t)job->llm.generate * logits_bytes(generation), error)))
        return fail_within(error, "the logits to keep");
    double untimed_ms = 0;
    return prefill(generation, 0, job->llm.depth, &untimed_ms, error);
}

void generation_done(Generation *generation)
{
    free(generation->runs);
    free(generation->tokens);
    free(generation->logits);
    *generation = (Generation){0};
}

static bool summarize_logits(const Generation *generation, Digest *ret, bool *ret_finite,
                             Error *error)
{
    size_t size = logits_bytes(generation);
    CLEANUP(free) float *logits = checked_alloc(size, error);
    if (!logits ||
        !plan_read(generation->plan, tensor_named(generation, DECODER_LOGITS), logits, error))
        return false;
    *ret = digest_of(logits, size);
    *ret_finite = true;
    for (size_t i = 0; i < size / sizeof(float); i++)
        *ret_finite &= isfinite(logits[i]) != 0;
    return true;
}

bool generation_digest(const Generation *generation, Digest *ret, Error *error)
{
    bool finite;
    return summarize_logits(generation, ret, &finite, error);
}

/* Notes what the prompt and `steps` decode steps have led to. */
static bool watch(Generation *generation, int32_t steps, Error *error)
{
    Plan *plan = generation->plan;
    if (steps == 1 && !generation_digest(generation, &generation->first_step, error))
        return false;
    if (steps == generation->job->llm.generate)
        return summarize_logits(generation, &generation->last_step, &generation->ends_finite,
                                error);
    int logits = steps ? tensor_named(generation, DECODER_LOGITS) : plan_graph(plan)->outputs[0];
    return plan_read(plan, tensor_named(generation, DECODER_TOKEN), &generation->tokens[steps],
                     error) &&
           (!generation->logits ||
            plan_read(plan, logits, (char *)generation->logits + steps * logits_bytes(generation),
                      error));
}

static double watts_now(const Generation *generation)
{
    return generation->power ? power_sensor_watts(generation->power) : NAN;
}

static bool run_once(Generation *generation, GenerationTimes *times, Error *error)
{
    const LlmOptions *llm = &generation->job->llm;
    bool is_cold = generation->run_count == 0;
    if (!prefill(generation, llm->depth, llm->depth + llm->prompt.count, &times->ms[STAGE_PREFILL],
                 error))
        return false;
    times->watts[STAGE_PREFILL] = watts_now(generation);
    for (int32_t steps = 0; steps < llm->generate; steps++)
        if ((is_cold && !watch(generation, steps, error)) ||
            !run_stage(generation, STAGE_DECODE, &times->ms[STAGE_DECODE], error))
            return false;
    times->watts[STAGE_DECODE] = watts_now(generation);
    return !is_cold || watch(generation, llm->generate, error);
}

bool generation_run(Generation *generation, int repeats, RunTime *ret, Error *error)
{
    *ret = (RunTime){0, NAN};
    for (int i = 0; i < repeats; i++) {
        GenerationTimes times = {{0}};
        if (!run_once(generation, &times, error))
            return false;
        *APPEND(generation->runs, generation->run_count) = times;
        ret->wall_ms += times.ms[STAGE_PREFILL] + times.ms[STAGE_DECODE];
    }
    return true;
}

static json_t *rate_json(const GenerationTimes *runs, size_t count, int stage, int32_t tokens)
{
    CLEANUP(free) double *times = must_calloc(count, sizeof *times);
    double millijoules = 0, per_second = 1000.0 * tokens;
    for (size_t i = 0; i < count; i++) {
        times[i] = runs[i].ms[stage];
        millijoules += runs[i].watts[stage] * times[i] / (double)count;
    }
    Summary ms = summarize(times, count);
    json_t *rate = json_pack("{s:i, s:I, s:n, s:n, s:n}", "tokens", tokens, "runs",
                             (json_int_t)count, "ci95", "bound", "efficiency");
    json_set_number(rate, "time_ms", ms.median);
    json_set_number(rate, "tokens_per_s", per_second / ms.median);
    if (count > 1)
        json_object_set_new(rate, "ci95",
                            json_pack("[o, o]", json_number_or_null(per_second / ms.ci95.high),
                                      json_number_or_null(per_second / ms.ci95.low)));
    json_set_number(rate, "energy_per_token_mj", millijoules / tokens);
    return rate;
}

json_t *generation_json(const Generation *generation, int64_t warmup_runs)
{
    const LlmOptions *llm = &generation->job->llm;
    const GenerationTimes *runs = generation->runs + 1 + warmup_runs;
    size_t count = generation->runs + generation->run_count - runs;
    json_t *prefill_rate = rate_json(runs, count, STAGE_PREFILL, llm->prompt.count);
    json_t *tokens = json_array();
    for (int32_t i = 0; i < llm->generate; i++)
        json_array_append_new(tokens, json_integer(generation->tokens[i]));
    /* Prefill ends by choosing the first token. */
    json_t *first_token_ms = json_object_get(prefill_rate, "time_ms");
    return json_pack("{s:o, s:o, s:O, s:i, s:o}", STAGE_NAMES[STAGE_PREFILL], prefill_rate,
                     STAGE_NAMES[STAGE_DECODE], rate_json(runs, count, STAGE_DECODE, llm->generate),
                     "first_token_ms", first_token_ms, "depth", llm->depth, "tokens", tokens);
}

void generation_describe_rooflines(const Roofline *by_stage, json_t *llm)
{
    for (size_t stage = 0; stage < COUNT_OF(STAGE_NAMES); stage++) {
        json_t *rate = json_object_get(llm, STAGE_NAMES[stage]);
        roofline_describe(by_stage[stage], json_get_number(rate, "time_ms", NAN), rate);
    }
}
