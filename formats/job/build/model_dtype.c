/* The type that an uploaded model runs in. It is part of the workload key, so a model must keep the
 * one that it has had. */
#include "formats/job/build/build.h"

static bool has_dynamic_layers(const Graph *graph)
{
    for (int i = 0; i < graph->node_count; i++)
        if (graph->nodes[i].params.keeps_sums)
            return true;
    return false;
}

static bool has_operator(const Graph *graph, const Operator *op)
{
    for (int i = 0; i < graph->node_count; i++)
        if (graph->nodes[i].op == op)
            return true;
    return false;
}

/* A normalization's weights do not count, since an f16 model often keeps those layers in f32. */
static const Tensor *first_weighted_output(const Graph *graph)
{
    for (const Node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        const Tensor *weights = node_input(graph, node, INPUT_WEIGHTS);
        if (weights && weights->role == ROLE_WEIGHTS && node->op->kind != KIND_REDUCTION &&
            !node->params.keeps_sums)
            return node_output(graph, node);
    }
    return NULL;
}

static const Tensor *first_computed(const Graph *graph, bool (*matches)(DType dtype))
{
    for (int i = 0; i < graph->node_count; i++)
        if (matches(node_output(graph, &graph->nodes[i])->dtype))
            return node_output(graph, &graph->nodes[i]);
    return NULL;
}

static bool is_real(DType dtype)
{
    return dtype_is_float(dtype) || dtype_is_quantized(dtype);
}

/* Seen through a cast between floats, which wraps an f16 model. */
static const Tensor *first_real_input(const Graph *graph)
{
    for (int i = 0; i < graph->input_count; i++) {
        const Tensor *input = &graph->tensors[graph->inputs[i]];
        const Node *reader = graph_sole_reader(graph, graph->inputs[i]);
        if (reader && reader->op == &op_cast && dtype_is_float(input->dtype) &&
            dtype_is_float(node_output(graph, reader)->dtype))
            return node_output(graph, reader);
        if (is_real(input->dtype))
            return input;
    }
    return NULL;
}

/* The type that a model computes in, whatever wraps its inputs and outputs. A dynamically quantized
 * one has that of the floats between its layers. */
static DType own_dtype(const Graph *graph)
{
    const Tensor *telling = first_weighted_output(graph);
    if (!telling && has_dynamic_layers(graph))
        telling = first_computed(graph, dtype_is_float);
    telling = telling ?: first_real_input(graph);
    telling = telling ?: first_computed(graph, dtype_is_float);
    telling = telling ?: first_computed(graph, dtype_is_quantized);
    return telling ? telling->dtype : DTYPE_F32;
}

/* Why the model cannot be converted, where no single layer would explain it; or NULL. */
static const char *obstacle_to(DType wanted, const Graph *graph, DType own)
{
    if (own != DTYPE_F32)
        return "only an f32 model can be converted";
    if (has_dynamic_layers(graph))
        return "it is dynamically quantized, and rescales its 8-bit layers' sums in f32";
    if (dtype_is_quantized(wanted) && has_operator(graph, &op_block_matmul))
        return "its weights are quantized in blocks, which multiply floats";
    if (dtype_is_quantized(wanted) && has_operator(graph, &op_quantize) &&
        has_operator(graph, &op_dequantize))
        return "it is quantized already, and dtype is that of the floats around its 8-bit layers";
    return NULL;
}

bool settle_model_dtype(Build *build, const Graph *graph, Error *error)
{
    Job *job = build->job;
    DType own = own_dtype(graph);
    if (job->accuracy.inputs && obstacle_to(DTYPE_QASYMM8, graph, own))
        return fail_at(error, ERROR_INVALID, "/accuracy",
                       "\"%s\" is %s in its file, so it has no f32 form to compare with. Give the "
                       "f32 model that it was made from, with the dtype to try",
                       job->model, own == DTYPE_F16 ? "f16" : "quantized");
    bool names_its_wrapper = dtype_is_quantized(own) && dtype_is_quantized(job->dtype) &&
                             graph->input_count &&
                             graph->tensors[graph->inputs[0]].dtype == job->dtype;
    if (!member_given(job->body, "dtype"))
        job->dtype = own;
    job->converted = job->dtype != own && !names_its_wrapper;
    build->dtype = own;
    const char *obstacle = job->converted ? obstacle_to(job->dtype, graph, own) : NULL;
    if (obstacle)
        return fail_at(error, ERROR_INVALID, "/dtype",
                       "\"%s\" has the type %s, and cannot run in %s: %s. Leave dtype out",
                       job->model, dtype_name(own), dtype_name(job->dtype), obstacle);
    if (job->weights && !dtype_is_float(own))
        return fail_at(error, ERROR_INVALID, "/weights",
                       "\"%s\" is a %s model, whose scales belong to its own weights", job->model,
                       dtype_name(own));
    return true;
}
