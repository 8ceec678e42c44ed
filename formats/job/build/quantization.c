/* Gives 8-bit tensors the scales and zero points that a job names. */
#include "formats/job/build/build.h"

static bool is_depthwise_filter(const Graph *graph, int index)
{
    int reader = graph_last_reader(graph, index);
    return reader >= 0 && graph->nodes[reader].op->weights_by_column;
}

static bool set_channel_scales(Graph *graph, int index, const json_t *scales, Error *error)
{
    Tensor *tensor = &graph->tensors[index];
    if (tensor->role != ROLE_WEIGHTS)
        return fail_at(error, ERROR_INVALID, "/scale", "only weights can have a list of scales");
    int32_t channels = tensor->shape.dims[is_depthwise_filter(graph, index) ? AXIS_C : 0];
    if (json_array_size(scales) != (size_t)channels)
        return fail_at(error, ERROR_INVALID, "/scale",
                       "expected one scale for each of the %d output channels, got %zu", channels,
                       json_array_size(scales));
    free(tensor->channel_scales);
    tensor->channel_scales = must_calloc((size_t)channels, sizeof *tensor->channel_scales);
    tensor->channel_count = channels;
    for (int32_t i = 0; i < channels; i++)
        tensor->channel_scales[i] = (float)json_number_value(json_array_get(scales, (size_t)i));
    return true;
}

/* Pooling and the like hand their input's quantization on, so it is set where it starts. */
static int quantization_source(const Graph *graph, int index)
{
    for (int producer = graph_producer(graph, index);
         producer >= 0 && graph->nodes[producer].op->scale_rule == SCALE_KEPT;
         producer = graph_producer(graph, index))
        index = graph->nodes[producer].inputs[0];
    return index;
}

static bool check_agrees(const Graph *graph, int index, Quant fixed, Quant given, Error *error)
{
    if (given.scale == fixed.scale && given.zero_point == fixed.zero_point)
        return true;
    int producer = graph_producer(graph, index);
    const Operator *op = producer >= 0 ? graph->nodes[producer].op : NULL;
    return fail_at(error, ERROR_INVALID, given.scale == fixed.scale ? "/zero_point" : "/scale",
                   "%s %s scale %.9g and zero point %d, but the job says %.9g and %d",
                   op ? op->name : "the tensor",
                   !op                            ? "already has"
                   : op->scale_rule == SCALE_KEPT ? "keeps its input's"
                                                  : "gives",
                   fixed.scale, fixed.zero_point, given.scale, given.zero_point);
}

static bool check_applies(const Tensor *tensor, const TensorSpec *spec, Error *error)
{
    const char *field = spec->scale ? "/scale" : "/zero_point";
    if (tensor->role == ROLE_BIAS && tensor->dtype == DTYPE_I32)
        return fail_at(error, ERROR_INVALID, field,
                       "a bias is int32 at the input's scale times the weights', and has no "
                       "quantization of its own");
    if (!dtype_is_quantized(tensor->dtype))
        return fail_at(error, ERROR_INVALID, field, "%s is for 8-bit tensors, and this one is %s",
                       field + 1, dtype_name(tensor->dtype));
    int32_t low = dtype_min_code(tensor->dtype), high = dtype_max_code(tensor->dtype);
    if (spec->zero_point != NO_ZERO_POINT && (spec->zero_point < low || spec->zero_point > high))
        return fail_at(error, ERROR_INVALID, "/zero_point",
                       "a %s zero point must be from %d to %d, got %d", dtype_name(tensor->dtype),
                       low, high, spec->zero_point);
    return true;
}

/* Given codes mean what they say; generated ones spread around the middle of the type. */
static int32_t default_zero_point(const Tensor *tensor, const TensorSpec *spec)
{
    if (tensor->zero_point_given || tensor->quant.scale != 0)
        return tensor->quant.zero_point;
    bool has_codes = tensor_spec_source(spec) && tensor->kind != TENSOR_COMPUTED;
    return has_codes ? 0 : dtype_min_code(tensor->dtype) + 128;
}

bool apply_quantization(Graph *graph, int index, const TensorSpec *spec, Error *error)
{
    if (!spec->scale && spec->zero_point == NO_ZERO_POINT)
        return true;
    if (!check_applies(&graph->tensors[index], spec, error))
        return false;
    Tensor *source = &graph->tensors[quantization_source(graph, index)];
    Quant given = {source->quant.scale, spec->zero_point};
    if (spec->scale)
        given.scale = (float)json_number_value(
            json_is_array(spec->scale) ? json_array_get(spec->scale, 0) : spec->scale);
    if (given.zero_point == NO_ZERO_POINT)
        given.zero_point = default_zero_point(source, spec);
    if (source->quant.scale != 0 || source->zero_point_given) {
        Quant fixed = {source->quant.scale != 0 ? source->quant.scale : given.scale,
                       source->quant.zero_point};
        if (!check_agrees(graph, index, fixed, given, error))
            return false;
    }
    source->quant = given;
    source->zero_point_given = true;
    graph->tensors[index].quant = given;
    return json_array_size(spec->scale) <= 1 ||
           set_channel_scales(graph, index, spec->scale, error);
}
