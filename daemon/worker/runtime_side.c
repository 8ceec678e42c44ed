#include "daemon/worker/runtime_side.h"

#include <math.h>
#include <string.h>

#include "daemon/runtimes/runtime_plan.h"
#include "daemon/runtimes/settings.h"
#include "formats/job/runtime_job.h"
#include "formats/job/upload_check.h"
#include "ops/passes/passes.h"

/* How far an element may be off, as a share of its output's largest value. A runtime shows only
 * the ends of a network, so these must hold the rounding of all its layers. Optimized 8-bit
 * kernels round some sums the other way, and each flipped code moves the layers after it. */
#define F32_SHARE 1e-3
#define F16_SHARE 0.05
#define EIGHT_BIT_SHARE 0.25

static const char *device_id(const Worker *worker)
{
    return json_get_string(worker->description, "id");
}

static bool make_plan(Worker *worker, Side *side, json_t *settings, const Digest *key, Error *error)
{
    Job *job = side->job;
    size_t earlier_warnings = json_array_size(job->warnings);
    CLEANUP(graph_free) Graph *graph = NULL;
    channel_progress(worker->channel, "build", 0, 1);
    cpus_allow(&worker->all_cpus);
    bool built = job_build_for_runtime(job, side->files, device_id(worker), BUILD_DATA,
                                       &worker->cancellation, &graph, error);
    cpus_allow(&worker->pinned_cpus);
    if (!built)
        return false;
    CLEANUP(free) char *not_imported = graph ? NULL : must_strdup(error->detail);
    Work work = graph ? graph_work(graph) : (Work){0};
    if (graph && !graph_optimize(graph, error))
        return false;

    channel_progress(worker->channel, "compile", 0, 1);
    RuntimeOrder order = {
        worker->runtime,      job, side->files, settings, not_imported, worker->state_dir,
        &worker->cancellation};
    Plan *plan;
    if (!runtime_plan_create(&order, TAKE(graph), &plan, &side->setup, error))
        return false;
    side_take_plan(worker, side, key, plan, work, earlier_warnings);
    return true;
}

bool runtime_side_prepare(Worker *worker, Side *side, Error *error)
{
    Job *job = side->job;
    CLEANUP(graph_free) Graph *shapes = NULL;
    CLEANUP(json_decref) json_t *settings = NULL;
    if (!job_build_for_runtime(job, side->files, device_id(worker), BUILD_SHAPES,
                               &worker->cancellation, &shapes, error) ||
        !runtime_settings(device_id(worker), worker->config, job->runtime, &settings, error))
        return false;
    if (job->profile)
        warning_add(job->warnings, "no_profile",
                    "%s runs the model as a whole, so there are no times for its layers.",
                    worker->runtime->name);
    job->profile = false;

    side->workload = job_workload(job, side->files);
    CLEANUP(free) char *settings_text = json_dumps(settings, JSON_COMPACT | JSON_SORT_KEYS);
    CLEANUP(free) char *key_text = must_format("%s %s", side->workload.hex, settings_text);
    Digest key = digest_of(key_text, strlen(key_text));
    side->prepared = plan_cache_find(&worker->plans, &key);
    side->warm = side->prepared;
    if (side->warm)
        return true;
    if ((shapes && !plan_check_fit(NULL, shapes, error)) ||
        !uploads_check(side->files, TRUST_FOR_NEW_PLAN_MS, error))
        return false;
    graph_free(TAKE(shapes));
    /* What a session will take is not known, so the earlier ones go first. */
    plan_cache_make_room(&worker->plans, worker->plans.budget);
    return make_plan(worker, side, settings, &key, error);
}

const char *runtime_side_unverifiable(const Side *side)
{
    return runtime_plan_not_imported(side->prepared->plan);
}

/* An accelerator may compute an f32 model in f16. */
static double tolerated_share(const Side *side)
{
    const Graph *graph = side_graph(side);
    double share = runtime_plan_is_accelerated(side->prepared->plan) ? F16_SHARE : F32_SHARE;
    for (const Node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        DType dtype = node_output(graph, node)->dtype;
        if (dtype_is_quantized(dtype) || node->params.keeps_sums || node->op == &op_block_matmul)
            return EIGHT_BIT_SHARE;
        if (dtype == DTYPE_F16)
            share = F16_SHARE;
    }
    return share;
}

/* In stored values, and at least one code. */
static double tolerance_of(const Tensor *tensor, const void *expected, double share)
{
    bool quantized = dtype_is_quantized(tensor->dtype);
    double zero = quantized ? tensor->quant.zero_point : 0, largest = 0;
    for (int64_t i = 0, count = shape_elements(&tensor->shape); i < count; i++) {
        double size = fabs(element_get(tensor->dtype, expected, i) - zero);
        largest = isfinite(size) ? MAX(largest, size) : largest;
    }
    return quantized ? fmax(ceil(share * largest), 1) : share * largest;
}

/* A class or a condition is never nearly right, but a near tie may go the other way. */
static void compare_choices(Finding *finding, const Tensor *tensor, const Expected *expected,
                            double share, const void *actual)
{
    Comparison found = compare_tensors(tensor, expected, 0, actual);
    if ((double)found.wrong_count > share * (double)shape_elements(&tensor->shape))
        finding_compare(finding, tensor, expected, 0, actual);
    else if (!finding->wrong && !finding->layer)
        finding->max_abs_error = MAX(finding->max_abs_error, found.max_abs_error);
}

bool runtime_side_check(Worker *worker, const Side *side, Finding *ret, Error *error)
{
    const Graph *graph = side_graph(side);
    Outputs reference = {0};
    if (!expected_outputs(worker, side, &reference, error))
        return false;
    double share = tolerated_share(side);
    *ret = (Finding){0};
    for (int i = 0; i < graph->output_count; i++) {
        const Tensor *tensor = &graph->tensors[graph->outputs[i]];
        Expected expected = {outputs_at(&reference, graph, i)};
        const void *actual = outputs_at(&side->outputs, graph, i);
        if (dtype_is_float(tensor->dtype) || dtype_is_quantized(tensor->dtype))
            finding_compare(ret, tensor, &expected, tolerance_of(tensor, expected.values, share),
                            actual);
        else
            compare_choices(ret, tensor, &expected, share, actual);
    }
    outputs_done(&reference);
    return true;
}

void runtime_side_describe(const Worker *worker, const Side *side, json_t *result)
{
    json_t *runtime = json_pack("{s:s, s:O}", "name", worker->runtime->name, "version",
                                json_object_get(worker->description, "driver"));
    json_object_update_new(runtime,
                           runtime_plan_json(side->prepared->plan, side->job->measure.transfers));
    json_set_number(runtime, "tolerance_share",
                    runtime_side_unverifiable(side) ? NAN : tolerated_share(side));
    json_object_set_new(result, "runtime", runtime);

    /* Another runtime's checksum is its own, even in 8 bits. */
    size_t index;
    json_t *output;
    json_array_foreach (json_object_get(result, "outputs"), index, output)
        json_object_set_new(output, "exact", json_false());
}
