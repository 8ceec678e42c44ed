#include "formats/job/build/build.h"

#include <string.h>

#include "formats/job/ck/ck.h"
#include "formats/job/user_kernel.h"
#include "ops/data/synthesize.h"
#include "ops/passes/recognize/recognize.h"

bool apply_batch(const Job *job, const Operator *reader, Shape *shape, Error *error)
{
    if (!job->batch)
        return true;
    if (shape->rank < 2)
        return fail_at(error, ERROR_INVALID, "/batch", "the input %s has no batch axis",
                       shape_text(shape).text);
    shape->dims[reader->batch_axis] = job->batch;
    return shape_check(shape, error) || fail_instead_at(error, "/batch");
}

void follow_batch(const Job *job, const Graph *graph, Node *node)
{
    Shape *written = &node->params.view.shape, batched = *written;
    if (!job->batch || !node->op->only_reshapes || !written->rank)
        return;
    Error ignored;
    batched.dims[0] = job->batch;
    if (shape_check(&batched, &ignored) &&
        shape_elements(&batched) == shape_elements(&node_input(graph, node, 0)->shape))
        *written = batched;
}

static bool build_subject(Build *build, Graph **ret, Error *error)
{
    if (job_is_upload(build->job))
        return build_upload(build, ret, error);
    if (build->job->kind == JOB_MODEL)
        return build_network(build, ret, error);
    if (build->job->kind == JOB_GRAPH)
        return build_json_graph(build, ret, error);
    return build_operator(build, ret, error);
}

static bool scales_are_chosen(const Graph *graph)
{
    for (int i = 0; i < graph->tensor_count; i++)
        if (dtype_is_quantized(graph->tensors[i].dtype) && graph->tensors[i].quant.scale == 0)
            return false;
    return true;
}

/* A conversion to 8 bits takes the layers as the file has them, since its checksum depends on them.
 */
static void recognize(const Build *build, Graph *graph)
{
    const Job *job = build->job;
    bool wanted = build->depth == BUILD_DATA && !(job->converted && dtype_is_quantized(job->dtype));
    if (wanted)
        recover_8_bit_layers(graph, job->dtype, build->warnings);
    forget_scales_of_floats(graph);
    if (wanted)
        recognize_layers(graph);
}

static bool convert(const Build *build, Graph *graph, const Cancellation *cancellation,
                    Error *error)
{
    const Job *job = build->job;
    bool to_8_bits = dtype_is_quantized(job->dtype);
    CLEANUP(free) Interval *ranges = NULL;
    if (to_8_bits && job->accuracy.inputs && build->depth == BUILD_DATA &&
        !measure_ranges(build, graph, cancellation, &ranges, error))
        return false;
    if (!graph_convert_in_ranges(graph, job->dtype, ranges, cancellation, error))
        return error->kind == ERROR_UNSUPPORTED ? fail_instead_at(error, "/dtype") : false;
    if (to_8_bits && !job->accuracy.inputs)
        warning_add(build->warnings, "calibrated",
                    "The float weights were converted to %s, with scales calibrated on this job's "
                    "input alone. Use the result for timing only; to judge accuracy, give the job "
                    "samples in accuracy.",
                    dtype_name(job->dtype));
    return true;
}

static bool complete_data(const Build *build, Graph *graph, const Cancellation *cancellation,
                          Error *error)
{
    const Job *job = build->job;
    if (job_is_llm(job))
        return true;
    if (build->depth == BUILD_SHAPES) {
        if (job->accuracy.inputs && !check_samples(build, graph, error))
            return false;
        for (int i = 0; i < graph->tensor_count; i++)
            if (job->converted || graph->tensors[i].kind == TENSOR_INPUT)
                tensor_drop_data(&graph->tensors[i]);
    } else if (!graph_synthesize(graph, (uint64_t)job->seed, cancellation, error)) {
        return false;
    }
    if (job_is_upload(job))
        recognize(build, graph);
    if (job->converted && !build->stays_in_f32 && !convert(build, graph, cancellation, error))
        return false;
    if (!scales_are_chosen(graph) || graph_check_quantization(graph, error))
        return true;
    return job->tensors && !error->pointer[0] ? fail_instead_at(error, "/tensors") : false;
}

static bool check_expected_output(const Job *job, const json_t *files, const Graph *graph,
                                  Error *error)
{
    CLEANUP(free) void *data = NULL;
    double tolerance;
    return job_expected_output(job, files, graph, &data, &tolerance, error);
}

static bool check_side_b(const Job *job, const json_t *files, const Cancellation *cancellation,
                         Error *error)
{
    CLEANUP(job_free) Job *side_b = NULL;
    CLEANUP(graph_free) Graph *graph = NULL;
    if (!job_side_b(job, &side_b, error))
        return false;
    if (job_build(side_b, files, BUILD_SHAPES, cancellation, &graph, error))
        return true;
    error_prefix(error, "versus");
    return fail_under(error, "/versus");
}

static bool build_job(Job *job, const json_t *files, BuildDepth depth, bool stays_in_f32,
                      const Cancellation *cancellation, Graph **ret, Error *error)
{
    static const Cancellation NEVER = {0};
    cancellation = cancellation ? cancellation : &NEVER;
    Job *subject = job->native ? job->native : job;
    subject->converted = (subject->weights && dtype_is_quantized(subject->dtype)) ||
                         (subject->accuracy.inputs && subject->dtype != DTYPE_F32);
    Build build = {subject,       files,
                   depth,         subject->converted ? DTYPE_F32 : subject->dtype,
                   job->warnings, stays_in_f32};

    CLEANUP(graph_free) Graph *graph = NULL;
    if (!build_subject(&build, &graph, error))
        return job->native ? fail_instead_at(error, "/ck") : false;
    if (!apply_weights(&build, graph, error) || !apply_tensors(&build, graph, error) ||
        !apply_image(&build, graph, error))
        return false;
    if (job->native && depth == BUILD_DATA && !ck_draw_data(job, graph, error))
        return false;
    if (!complete_data(&build, graph, cancellation, error) ||
        !check_expected_output(job, files, graph, error))
        return false;
    CLEANUP(user_kernel_done) UserKernel kernel = {0};
    if (job->kernel && depth == BUILD_SHAPES &&
        !user_kernel_read(job, files, graph, &kernel, error))
        return false;
    if (job->versus && depth == BUILD_SHAPES && !check_side_b(job, files, cancellation, error))
        return false;
    *ret = TAKE(graph);
    return true;
}

bool job_build(Job *job, const json_t *files, BuildDepth depth, const Cancellation *cancellation,
               Graph **ret, Error *error)
{
    return build_job(job, files, depth, false, cancellation, ret, error);
}

bool job_build_in_f32(Job *job, const json_t *files, const Cancellation *cancellation, Graph **ret,
                      Error *error)
{
    return build_job(job, files, BUILD_DATA, true, cancellation, ret, error);
}

static int nth_input(const Graph *graph, int skipped)
{
    for (int i = 0; i < graph->input_count; i++)
        if (graph->tensors[graph->inputs[i]].role == ROLE_ACTIVATION && skipped-- == 0)
            return graph->inputs[i];
    return NO_TENSOR;
}

static int first_in_role(const Graph *graph, TensorRole role)
{
    for (int i = 0; i < graph->tensor_count; i++)
        if (graph->tensors[i].role == role && graph->tensors[i].kind != TENSOR_COMPUTED)
            return i;
    return NO_TENSOR;
}

int job_find_tensor(const Graph *graph, const char *name)
{
    int own = graph_find_tensor(graph, name);
    if (own != NO_TENSOR)
        return own;
    if (strcmp(name, "input") == 0)
        return nth_input(graph, 0);
    if (strcmp(name, "input2") == 0)
        return nth_input(graph, 1);
    if (strcmp(name, "weights") == 0)
        return first_in_role(graph, ROLE_WEIGHTS);
    if (strcmp(name, "bias") == 0)
        return first_in_role(graph, ROLE_BIAS);
    if (strcmp(name, "output") == 0 && graph->output_count)
        return graph->outputs[0];
    return NO_TENSOR;
}

Layout job_tensor_layout(const Job *job, const Graph *graph, const Tensor *tensor)
{
    Graph as_users_see_it = *graph;
    as_users_see_it.layout = job->byte_order;
    return tensor_layout(&as_users_see_it, tensor);
}
