#include "daemon/worker/side.h"

#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "daemon/worker/runtime_side.h"
#include "formats/job/data_files.h"
#include "formats/job/upload_check.h"
#include "ops/passes/passes.h"

void side_done(Side *side)
{
    job_free(side->job);
    json_decref(side->warnings);
    json_decref(side->kernel);
    labels_free(side->labels);
    outputs_done(&side->cold_outputs);
    outputs_done(&side->outputs);
    profile_done(&side->profile);
    generation_done(&side->generation);
    counters_done(&side->counters);
    *side = (Side){0};
}

static bool load_labels(Side *side, Error *error)
{
    const char *name = side->job->labels;
    if (!name)
        return true;
    const char *path = json_get_string(json_object_get(side->files, name), "path");
    CLEANUP(free) char *bytes = NULL;
    size_t size;
    if (file_read(path, MAX_LABELS_BYTES, &bytes, &size, error) &&
        labels_parse(bytes, size, &side->labels, error))
        return true;
    error_nest(error, "/labels");
    return fail_within(error, "labels %s", name);
}

/* In a network, a layer that the method cannot run falls back to another. */
static bool method_is_required(const Job *job)
{
    CLEANUP(json_decref) json_t *native = job_native_request(job);
    return job->kind == JOB_OP || json_object_get(native, "op");
}

/* A plan holds the given tensors on the host and on the device, and the rest on the device. */
static uint64_t likely_plan_bytes(const Graph *graph)
{
    uint64_t given = 0, largest_computed = 0;
    for (const Tensor *tensor = graph->tensors; tensor < graph->tensors + graph->tensor_count;
         tensor++) {
        if (tensor->kind == TENSOR_COMPUTED)
            largest_computed = MAX(largest_computed, tensor_bytes(tensor));
        else
            given += tensor_bytes(tensor);
    }
    return 2 * given + 3 * largest_computed;
}

void side_take_plan(Worker *worker, Side *side, const Digest *key, Plan *plan, Work work,
                    size_t earlier_warnings)
{
    const Job *job = side->job;
    side->prepared = plan_cache_add(&worker->plans, key, plan);
    side->prepared->work = work;
    side->prepared->build_warnings = json_array();
    for (size_t i = earlier_warnings; i < json_array_size(job->warnings); i++)
        json_array_append(side->prepared->build_warnings, json_array_get(job->warnings, i));
}

static bool make_plan(Worker *worker, Side *side, const Digest *key, Error *error)
{
    Job *job = side->job;
    channel_progress(worker->channel, "build", 0, 1);
    size_t earlier_warnings = json_array_size(job->warnings);
    CLEANUP(graph_free) Graph *graph = NULL;
    cpus_allow(&worker->all_cpus);
    bool built = job_build(job, side->files, BUILD_DATA, &worker->cancellation, &graph, error);
    cpus_allow(&worker->pinned_cpus);
    if (!built)
        return false;
    Work work = graph_work(graph);

    PlanOptions options = {
        .tune = job->tune,
        .conv_method = job->conv_method,
        .method_required = method_is_required(job),
        /* The race of images against buffers would run a whole model on the reference. */
        .storage = job_is_llm(job) && job->storage == STORAGE_AUTO ? STORAGE_BUFFER : job->storage,
        .variant = job->variant,
        .cancellation = worker->cancellation,
        .on_progress = channel_progress,
        .context = worker->channel,
    };
    Plan *plan;
    if (!graph_optimize(graph, error) ||
        !plan_create(worker->device, TAKE(graph), &options, &plan, &side->setup, error))
        return false;
    side_take_plan(worker, side, key, plan, work, earlier_warnings);
    return true;
}

static bool find_or_make_plan(Worker *worker, Side *side, Error *error)
{
    Job *job = side->job;
    CLEANUP(graph_free) Graph *shapes = NULL;
    if (!job_build(job, side->files, BUILD_SHAPES, &worker->cancellation, &shapes, error))
        return false;
    side->workload = job_workload(job, side->files);
    CLEANUP(free)
    char *key_text =
        must_format("%s %d %d %d %d %s", side->workload.hex, job->tune, job->conv_method,
                    method_is_required(job), job->storage, job->variant ?: "");
    Digest key = digest_of(key_text, strlen(key_text));

    side->prepared = plan_cache_find(&worker->plans, &key);
    side->warm = side->prepared;
    if (side->warm)
        return true;
    if (!plan_check_fit(worker->device, shapes, error) ||
        !uploads_check(side->files, TRUST_FOR_NEW_PLAN_MS, error))
        return false;
    uint64_t bytes = likely_plan_bytes(shapes);
    graph_free(TAKE(shapes));
    plan_cache_make_room(&worker->plans, bytes);
    return make_plan(worker, side, &key, error);
}

static void add_warnings(json_t *warnings, const json_t *more)
{
    size_t index;
    json_t *warning;
    json_array_foreach (more, index, warning)
        warning_add(warnings, json_get_string(warning, "code"), "%s",
                    json_get_string(warning, "detail"));
}

static bool computes(const Graph *graph, bool (*matches)(DType dtype))
{
    for (int i = 0; i < graph->node_count; i++)
        if (matches(node_output(graph, &graph->nodes[i])->dtype))
            return true;
    return false;
}

static bool is_half(DType dtype)
{
    return dtype == DTYPE_F16;
}

bool side_computes_floats(const Side *side)
{
    return computes(side_graph(side), dtype_is_float);
}

bool side_is_one_operator(const Side *side)
{
    const Graph *graph = side_graph(side);
    return graph->node_count == 1 && graph->output_count == 1 &&
           graph->outputs[0] == graph->nodes[0].output;
}

bool side_prepare(Worker *worker, Side *side, Error *error)
{
    double start_ms = monotonic_ms();
    if (!uploads_check(side->files, TRUST_FOR_WARM_JOB_MS, error) || !load_labels(side, error) ||
        !(worker->runtime ? runtime_side_prepare : find_or_make_plan)(worker, side, error))
        return false;
    side->setup_ms = monotonic_ms() - start_ms;

    side->warnings = json_array();
    add_warnings(side->warnings, worker->warnings);
    add_warnings(side->warnings, side->job->warnings);
    data_files_check_order(side->upload_order, side->job->model, side->job->data_files,
                           side->warnings);
    add_warnings(side->warnings, side->prepared->build_warnings);
    add_warnings(side->warnings, plan_warnings(side->prepared->plan));
    if (computes(side_graph(side), is_half) && !worker->runtime && !job_is_llm(side->job) &&
        !json_is_true(json_object_get(worker->description, "fp16")))
        warning_add(side->warnings, "f16_computed_as_f32",
                    "This device has no half arithmetic (cl_khr_fp16), so f16 tensors are stored "
                    "as half and computed as float.");
    return true;
}

bool side_poison(const Side *side, Error *error)
{
    return plan_poison(side->prepared->plan,
                       side_computes_floats(side) ? FLOAT_POISON : INTEGER_POISON, error);
}
