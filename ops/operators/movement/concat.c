#include "ops/operators/movement/concat.h"

#include <string.h>

#include "ops/operators/support/bounds.h"
#include "ops/operators/support/checks.h"

static const Field FIELDS[] = {
    {PARAM(concat, axis, int), "The axis to join along; -1 is the channels.", "-1", AXIS_RANGE},
    {NULL},
};

static bool infer(const Graph *graph, Node *node, Tensor *output, Error *error)
{
    const Shape *first = &node_input(graph, node, 0)->shape;
    if (!settle_axis(&node->params.concat.axis, first->rank, "axis", error))
        return false;

    int axis = node->params.concat.axis;
    int64_t total = 0;
    for (int slot = 0; slot < node->input_count; slot++) {
        const Tensor *input = require_input(graph, node, slot, "each input", output->dtype, error);
        if (!input)
            return false;
        Shape others = input->shape;
        others.dims[axis] = first->dims[axis];
        if (!shape_equal(&others, first))
            return fail(error, ERROR_INVALID, "shapes %s and %s may differ only along axis %d",
                        shape_text(first).text, shape_text(&input->shape).text, axis);
        total += input->shape.dims[axis];
    }
    return set_dimension(output, axis, total, error);
}

bool concat_table(const Graph *graph, const Node *node, int slot, uint8_t ret_table[256])
{
    const Tensor *output = node_output(graph, node);
    Quant from = node_input(graph, node, slot)->quant, to = output->quant;
    if (!dtype_is_quantized(output->dtype) ||
        (from.scale == to.scale && from.zero_point == to.zero_point))
        return false;

    float ratio = from.scale * (1 / to.scale), offset = (float)-from.zero_point * ratio;
    for (int byte = 0; byte < 256; byte++) {
        float steps = (float)code_of_byte(output->dtype, byte) * ratio + offset;
        ret_table[byte] = (uint8_t)quantize_real(steps, output->dtype, (Quant){1, to.zero_point});
    }
    return true;
}

static bool part(const Graph *graph, const Node *node, int slot, View *view)
{
    int32_t axis = node->params.concat.axis, begin = 0;
    for (int earlier = 0; earlier < slot; earlier++)
        begin += node_input(graph, node, earlier)->shape.dims[axis];
    return view_slice(view, &node_output(graph, node)->shape, axis, begin, 1,
                      node_input(graph, node, slot)->shape.dims[axis]);
}

static bool reference(const Evaluation *evaluation, Error *error)
{
    (void)error;
    const Node *node = evaluation->node;
    const Tensor *output = evaluated_output(evaluation);
    Shape outer = output->shape;
    outer.rank = node->params.concat.axis;
    size_t rows = shape_elements(&outer), row_bytes = tensor_bytes(output) / rows;

    uint8_t *start = evaluation->output;
    for (int slot = 0; slot < node->input_count; slot++) {
        size_t bytes = tensor_bytes(evaluated_input(evaluation, slot)) / rows;
        uint8_t table[256];
        bool converts = concat_table(evaluation->graph, node, slot, table);
        for (size_t row = 0; row < rows; row++) {
            uint8_t *part = start + row * row_bytes;
            memcpy(part, (const uint8_t *)evaluation->inputs[slot] + row * bytes, bytes);
            for (size_t i = 0; converts && i < bytes; i++)
                part[i] = table[part[i]];
        }
        start += bytes;
    }
    return true;
}

const Operator op_concat = {
    .name = "concat",
    .summary = "Joins its inputs along an axis.",
    .example = "{\"op\":\"concat\",\"input\":[1,28,28,64]}",
    .fields = FIELDS,
    .min_inputs = 1,
    .max_inputs = MAX_NODE_INPUTS,
    .kind = KIND_MOVEMENT,
    .uses = {USE_ANY},
    .scale_rule = SCALE_SHARED,
    .macs = no_macs,
    .operand = twin_operand,
    .infer = infer,
    .reference = reference,
    .bound = bound_by_corners,
    .part = part,
};
