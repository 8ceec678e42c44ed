/* Moves a border of zeros into the padding of the convolutions that read it. */
#include "ops/passes/passes.h"

static bool adds_zeros_around_image(const Graph *graph, const Node *pad)
{
    const Params *params = &pad->params;
    if (params->pad.fill != FILL_CONSTANT || params->pad.fill_value != 0 ||
        !same_encoding(node_input(graph, pad, 0), node_output(graph, pad)))
        return false;
    for (int axis = AXIS_N; axis <= AXIS_C; axis++) {
        int32_t before = params->pad.before.values[axis], after = params->pad.after.values[axis];
        bool spatial = axis == AXIS_H || axis == AXIS_W;
        if (spatial ? before < 0 || after < 0 : before != 0 || after != 0)
            return false;
    }
    return true;
}

static bool widen(int32_t *amount, int32_t more)
{
    return !__builtin_add_overflow(*amount, more, amount);
}

static void fold_into(const Graph *graph, const Node *pad, Node *convolution)
{
    const int32_t *before = pad->params.pad.before.values, *after = pad->params.pad.after.values;
    Node folded = *convolution;
    folded.inputs[INPUT_DATA] = pad->inputs[0];
    Padding *padding = &folded.params.window.pad;
    padding->mode = PAD_EXPLICIT;

    /* The operator has the last word on how much padding it takes. */
    Tensor output;
    Error refusal;
    if (widen(&padding->top, before[AXIS_H]) && widen(&padding->bottom, after[AXIS_H]) &&
        widen(&padding->left, before[AXIS_W]) && widen(&padding->right, after[AXIS_W]) &&
        node_infer_again(graph, &folded, &output, &refusal))
        *convolution = folded;
}

void fold_pads(Graph *graph)
{
    for (int i = 0; i < graph->node_count; i++) {
        Node *node = &graph->nodes[i];
        if (node->op != &op_conv2d && node->op != &op_depthwise_conv2d)
            continue;
        const Node *pad = producer_of_kind(graph, node->inputs[INPUT_DATA], &op_pad);
        if (pad && adds_zeros_around_image(graph, pad))
            fold_into(graph, pad, node);
    }
}
