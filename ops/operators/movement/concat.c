#include <string.h>

#include "ops/operators/support/checks.h"
#include "ops/operators/support/span.h"

static const Field FIELDS[] = {
    {PARAM(axis, int), "The axis to join along; -1 is the channels.", "-1", AXIS_RANGE},
    {NULL},
};

static bool infer(const Graph *graph, Node *node, Tensor *output, Error *error)
{
    const Shape *first = &node_input(graph, node, 0)->shape;
    if (!settle_axis(&node->params.axis, first->rank, "axis", error))
        return false;

    int axis = node->params.axis;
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

static bool reference(const Evaluation *evaluation, Error *error)
{
    (void)error;
    const Node *node = evaluation->node;
    const Tensor *output = evaluated_output(evaluation);
    Shape outer = output->shape;
    outer.rank = node->params.axis;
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
    .operand = twin_operand,
    .infer = infer,
    .reference = reference,
};
