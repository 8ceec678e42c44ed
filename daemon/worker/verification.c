/* Chooses how a side is verified, and remembers what has been proven. */
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "daemon/worker/candidates.h"
#include "daemon/worker/checks.h"
#include "daemon/worker/runtime_side.h"

static json_t *finding_json(const Finding *finding, const char *method)
{
    return json_pack("{s:s, s:o, s:o, s:s, s:o, s:b}", "status",
                     finding->wrong ? "failed" : "passed", "max_abs_error",
                     json_number_or_null(finding->max_abs_error), "tolerance",
                     json_number_or_null(finding->tolerance), "method", method, "layer",
                     json_text(finding->layer), "cached", false);
}

static bool fail_with_finding(const Finding *finding, Error *error)
{
    if (finding->layer)
        return fail(error, ERROR_WRONG_OUTPUT, "layer %s: %s", finding->layer, finding->detail);
    return fail(error, ERROR_WRONG_OUTPUT, "%s", finding->detail);
}

/* Rounding differs between a float network's kernels and the reference, and grows by the layer. */
static bool needs_steps(const Worker *worker, const Side *side)
{
    return job_is_llm(side->job) ||
           (worker->device && !side_is_one_operator(side) && side_computes_floats(side));
}

/* What a check of floats has proven: these kernels, on this driver, rightly gave these outputs. */
static Digest proof_key(const Worker *worker, const Side *side, const Digest *outputs)
{
    CLEANUP(json_decref)
    json_t *facts = json_pack("[s, s, s]", side->workload.hex, outputs->hex,
                              json_get_string(worker->description, "fingerprint"));
    for (int step = 0; step < plan_program(side->prepared->plan)->step_count; step++)
        json_array_append_new(facts, step_json(plan_step(side->prepared->plan, step)));
    CLEANUP(free) char *text = json_dumps(facts, JSON_COMPACT | JSON_SORT_KEYS);
    return digest_of(text, strlen(text));
}

static json_t *find_proof(const Worker *worker, const Side *side, const Digest *outputs)
{
    const Prepared *prepared = side->prepared;
    if (prepared->proof && strcmp(prepared->proven_outputs.hex, outputs->hex) == 0)
        return json_deep_copy(prepared->proof);
    if (!side_computes_floats(side))
        return NULL;
    Digest key = proof_key(worker, side, outputs);
    size_t size;
    CLEANUP(free) char *text = reference_cache_load(&worker->references, &key, &size);
    return text ? json_loadb(text, size, 0, NULL) : NULL;
}

static void keep_proof(const Worker *worker, const Side *side, const Digest *outputs,
                       const json_t *report, double cost_ms)
{
    json_decref(side->prepared->proof);
    side->prepared->proof = json_deep_copy(report);
    side->prepared->proven_outputs = *outputs;
    if (!side_computes_floats(side))
        return;
    Digest key = proof_key(worker, side, outputs);
    CLEANUP(free) char *text = json_dumps(report, JSON_COMPACT);
    reference_cache_store(&worker->references, &key, text, strlen(text), cost_ms);
}

static bool run_checks(Worker *worker, const Side *side, Finding *ret, const char **ret_method,
                       Error *error)
{
    if (worker->runtime) {
        *ret_method = "outputs";
        return runtime_side_check(worker, side, ret, error);
    }
    if (!needs_steps(worker, side)) {
        *ret_method = "outputs";
        if (!check_outputs(worker, side, ret, error))
            return false;
        if (!ret->wrong || side_is_one_operator(side))
            return true;
    }
    /* For an exact network that came out wrong, this only serves to name the layer. */
    Finding by_steps;
    if (!check_steps(worker, side, &by_steps, error))
        return false;
    if (by_steps.wrong || needs_steps(worker, side)) {
        *ret = by_steps;
        *ret_method = job_is_llm(side->job) ? "sampled" : "steps";
    }
    return true;
}

/* Only the cold run starts from poisoned buffers, so it must agree with the run that is checked. */
static bool verify_repeatable(const Side *side, json_t **ret_report, Error *error)
{
    if (memcmp(side->cold_outputs.bytes, side->outputs.bytes, side->outputs.size) == 0)
        return true;
    const Graph *graph = side_graph(side);
    Finding finding = {0};
    for (int i = 0; i < graph->output_count; i++)
        finding_compare(&finding, &graph->tensors[graph->outputs[i]],
                        &(Expected){outputs_at(&side->outputs, graph, i)}, 0,
                        outputs_at(&side->cold_outputs, graph, i));
    if (!finding.wrong)
        return true;
    json_decref(*ret_report);
    *ret_report = finding_json(&finding, "repeat");
    return fail(error, ERROR_WRONG_OUTPUT, "the first run's output is not that of the last: %s",
                finding.detail);
}

/* The steps that are checked lead to the second token. The rest must at least repeat. */
static bool verify_last_token(const Side *side, json_t **ret_report, Error *error)
{
    const Generation *cold = &side->generation;
    if (!job_is_llm(side->job) ||
        (cold->ends_finite && strcmp(cold->last_step.hex, side->last_step.hex) == 0))
        return true;
    json_decref(*ret_report);
    *ret_report = finding_json(&(Finding){true, .max_abs_error = NAN}, "repeat");
    return fail(error, ERROR_WRONG_OUTPUT, "the last token's logits %s",
                cold->ends_finite ? "differ between the first run and the last" : "are not finite");
}

static bool verify_with_reference(Worker *worker, const Side *side, json_t **ret_report,
                                  Error *error)
{
    Digest outputs = digest_of(side->outputs.bytes, side->outputs.size);
    if (job_is_llm(side->job))
        outputs = digest_of((Digest[]){outputs, side->generation.first_step, side->last_step},
                            3 * sizeof(Digest));
    if ((*ret_report = find_proof(worker, side, &outputs))) {
        json_object_set_new(*ret_report, "cached", json_true());
        return true;
    }

    double start_ms = monotonic_ms();
    Finding finding = {0};
    const char *method = NULL;
    channel_progress(worker->channel, "verify", 0, 1);
    cpus_allow(&worker->all_cpus);
    bool checked = run_checks(worker, side, &finding, &method, error);
    cpus_allow(&worker->pinned_cpus);
    if (!checked)
        return false;
    check_overflow(side, &finding);
    *ret_report = finding_json(&finding, method);
    if (finding.wrong)
        return fail_with_finding(&finding, error);
    keep_proof(worker, side, &outputs, *ret_report, monotonic_ms() - start_ms);
    return true;
}

/* The job asked for this check by name, so it is made even with "verify": false. */
static bool verify_with_expected(const Side *side, json_t *report, Error *error)
{
    const Graph *graph = side_graph(side);
    CLEANUP(free) void *expected = NULL;
    double tolerance = 0;
    if (!job_expected_output(side->job, side->files, graph, &expected, &tolerance, error))
        return false;
    if (!expected)
        return true;

    Finding finding = {0};
    finding_compare(&finding, &graph->tensors[graph->outputs[0]], &(Expected){expected}, tolerance,
                    side->outputs.bytes);
    CLEANUP(json_decref) json_t *own = finding_json(&finding, "expected");
    if (finding.wrong || strcmp(json_get_string(report, "status"), "skipped") == 0)
        json_object_update(report, own);
    json_object_del(own, "method");
    json_object_del(own, "layer");
    json_object_del(own, "cached");
    json_object_set(report, "expected", own);
    if (finding.wrong)
        return fail(error, ERROR_WRONG_OUTPUT, "the output is not the job's expected one: %s",
                    finding.detail);
    return true;
}

bool side_verify(Worker *worker, Side *side, json_t **ret_report, Error *error)
{
    double start_ms = monotonic_ms();
    bool passed = true;
    const char *obstacle = worker->runtime ? runtime_side_unverifiable(side) : NULL;
    /* Another runtime does not promise the same bits twice. */
    if (side->job->verify && !obstacle)
        passed = verify_with_reference(worker, side, ret_report, error) &&
                 (worker->runtime || verify_repeatable(side, ret_report, error)) &&
                 verify_last_token(side, ret_report, error);
    else
        *ret_report =
            json_pack("{s:s, s:n, s:n}", "status", "skipped", "max_abs_error", "tolerance");
    if (side->job->verify && obstacle) {
        json_object_set_new(*ret_report, "reason", json_text(obstacle));
        warning_add(side->warnings, "not_verified",
                    "The outputs are not verified, since the reference cannot run the model: %s.",
                    obstacle);
    }
    outputs_done(&side->cold_outputs);
    passed = passed && verify_with_expected(side, *ret_report, error);
    if (side->kernel && *ret_report && !candidates_confirm(side, *ret_report, error))
        passed = false;
    if (*ret_report)
        json_set_number(*ret_report, "duration_ms", monotonic_ms() - start_ms);
    return passed;
}
