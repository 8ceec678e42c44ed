#include "ops/operators/movement/pad.h"

#include <string.h>

#include "ops/operators/support/bounds.h"
#include "ops/operators/support/checks.h"

static const Choice FILL_CHOICES[] = {
    {"constant", FILL_CONSTANT},   {"edge", FILL_EDGE}, {"reflect", FILL_REFLECT},
    {"symmetric", FILL_SYMMETRIC}, {"wrap", FILL_WRAP}, {NULL},
};

static const Field FIELDS[] = {
    {PARAM(pad, before, axis_list), "Elements added at the start of each axis; by default none.",
     .min = 0, .max = MAX_ELEMENTS},
    {PARAM(pad, after, axis_list), "Elements added at the end of each axis; by default none.",
     .min = 0, .max = MAX_ELEMENTS},
    {PARAM(pad, fill, choice), "What is added, as NumPy's pad names it.", "\"constant\"",
     .choices = FILL_CHOICES},
    {PARAM(pad, fill_value, float), "The constant, as a real value.", "0"},
    {NULL},
};

static bool infer(const Graph *graph, Node *node, Tensor *output, Error *error)
{
    const Shape *input = &node_input(graph, node, 0)->shape;
    Params *params = &node->params;
    if (!settle_list(&params->pad.before, input->rank, 0, "before", error) ||
        !settle_list(&params->pad.after, input->rank, 0, "after", error))
        return false;
    for (int axis = 0; axis < input->rank; axis++) {
        int32_t before = params->pad.before.values[axis], after = params->pad.after.values[axis];
        if (before < 0 || after < 0)
            return fail_param(error, before < 0 ? "before" : "after",
                              "the padding of axis %d is %d, and must be at least 0", axis,
                              MIN(before, after));
        if (!set_dimension(output, axis, (int64_t)input->dims[axis] + before + after, error))
            return false;
    }
    return true;
}

static int64_t wrap(int64_t index, int64_t period)
{
    return (index % period + period) % period;
}

int32_t pad_source(const Params *params, int axis, int32_t input_size, int32_t output_index)
{
    int64_t size = input_size, index = output_index - params->pad.before.values[axis];
    if (index >= 0 && index < size)
        return (int32_t)index;
    switch (params->pad.fill) {
    case FILL_CONSTANT:
        break;
    case FILL_EDGE:
        return index < 0 ? 0 : input_size - 1;
    case FILL_WRAP:
        return (int32_t)wrap(index, size);
    case FILL_REFLECT:
        index = wrap(index, MAX(2 * size - 2, 1));
        return (int32_t)MIN(index, 2 * size - 2 - index);
    case FILL_SYMMETRIC:
        index = wrap(index, 2 * size);
        return (int32_t)MIN(index, 2 * size - 1 - index);
    }
    return FILLED;
}

uint64_t pad_element(const Graph *graph, const Node *node)
{
    const Tensor *output = node_output(graph, node);
    float value = node->params.pad.fill_value;
    if (dtype_is_quantized(output->dtype))
        value = (float)quantize_real(value, output->dtype, output->quant);
    union {
        uint64_t bytes;
        float f32;
        uint16_t f16;
        int32_t i32;
    } element = {0};
    element_set(output->dtype, &element, 0, value);
    return element.bytes;
}

static void pad_span(const void *context, Span span)
{
    const Evaluation *evaluation = context;
    const Params *params = &evaluation->node->params;
    const Tensor *output = evaluated_output(evaluation);
    const Shape *input = &evaluated_input(evaluation, 0)->shape;
    int last = input->rank - 1;

    int32_t row_start = 0, stride = input->dims[last];
    for (int32_t axis = last - 1, rest = span.row; axis >= 0 && row_start != FILLED; axis--) {
        int32_t index =
            pad_source(params, axis, input->dims[axis], rest % output->shape.dims[axis]);
        row_start = index == FILLED ? FILLED : row_start + index * stride;
        stride *= input->dims[axis];
        rest /= output->shape.dims[axis];
    }

    size_t size = dtype_size(output->dtype);
    uint64_t fill = pad_element(evaluation->graph, evaluation->node);
    for (int32_t i = 0; i < span.count; i++) {
        int32_t index = pad_source(params, last, input->dims[last], span.begin + i);
        const void *element = &fill;
        if (row_start != FILLED && index != FILLED)
            element = (const char *)evaluation->inputs[0] + (row_start + index) * size;
        memcpy((char *)evaluation->output + (span.offset + i) * size, element, size);
    }
}

static bool reference(const Evaluation *evaluation, Error *error)
{
    (void)error;
    for_each_span(evaluation->threads, &evaluated_output(evaluation)->shape, pad_span, evaluation);
    return true;
}

const Operator op_pad = {
    .name = "pad",
    .summary = "Adds elements before and after each axis.",
    .example = "{\"op\":\"pad\",\"input\":[1,28,28,32],"
               "\"params\":{\"before\":[0,1,1,0],\"after\":[0,1,1,0]}}",
    .fields = FIELDS,
    .min_inputs = 1,
    .max_inputs = 1,
    .kind = KIND_MOVEMENT,
    .uses = {USE_ANY},
    .scale_rule = SCALE_KEPT,
    .macs = no_macs,
    .infer = infer,
    .reference = reference,
    .bound = bound_by_corners,
};
