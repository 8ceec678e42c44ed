/* reshape, permute and slice: the output is the input, read with other strides. */
#include "ops/operators/support/bounds.h"
#include "ops/operators/support/checks.h"

static const Field RESHAPE_FIELDS[] = {
    {PARAM(view, shape, shape), "The new shape; by default [batch, everything else]."},
    {NULL},
};

static const Field BROADCAST_FIELDS[] = {
    {PARAM(view, shape, shape), "What the input is broadcast with."},
    {NULL},
};

static const Field PERMUTE_FIELDS[] = {
    {PARAM(view, perm, axis_list),
     "The input axis of each output axis; by default they are reversed.", AXIS_RANGE},
    {NULL},
};

static const Field SLICE_FIELDS[] = {
    {PARAM(view, begin, axis_list),
     "The first index along each axis; a negative one counts from the end. By default 0.",
     .min = -MAX_ELEMENTS, .max = MAX_ELEMENTS},
    {PARAM(view, step, axis_list), "The step along each axis, which may be negative. By default 1.",
     .min = -MAX_ELEMENTS, .max = MAX_ELEMENTS},
    {PARAM(view, shape, shape), "The output's shape; by default as much as there is."},
    {NULL},
};

static bool infer_reshape(const Graph *graph, Node *node, Tensor *output, Error *error)
{
    const Shape *input = &node_input(graph, node, 0)->shape;
    Shape *shape = &node->params.view.shape;
    int32_t count = (int32_t)shape_elements(input);
    if (shape->rank == 0)
        *shape = (Shape){2, {input->dims[0], count / input->dims[0]}};
    if (!shape_check(shape, error))
        return fail_under(error, "/params/shape");
    if (shape_elements(shape) != count)
        return fail_param(error, "shape", "shape %s has %d elements, but the input %s has %d",
                          shape_text(shape).text, (int32_t)shape_elements(shape),
                          shape_text(input).text, count);
    output->shape = *shape;
    return true;
}

static bool infer_permute(const Graph *graph, Node *node, Tensor *output, Error *error)
{
    const Shape *input = &node_input(graph, node, 0)->shape;
    AxisList *perm = &node->params.view.perm;
    if (perm->count == 0)
        for (int axis = input->rank - 1; axis >= 0; axis--)
            perm->values[perm->count++] = axis;
    if (!settle_list(perm, input->rank, 0, "perm", error))
        return false;

    bool used[MAX_RANK] = {0};
    for (int axis = 0; axis < input->rank; axis++) {
        int32_t *from = &perm->values[axis];
        if (!settle_axis(from, input->rank, "perm", error))
            return false;
        if (used[*from])
            return fail_param(error, "perm", "perm names axis %d twice", *from);
        used[*from] = true;
        output->shape.dims[axis] = input->dims[*from];
    }
    return true;
}

/* Makes `begin` non-negative, and says how many elements can be taken from there on. */
static bool settle_slice_axis(Params *params, int axis, int32_t size, int32_t *ret_available,
                              Error *error)
{
    int32_t *begin = &params->view.begin.values[axis], step = params->view.step.values[axis];
    if (*begin < -size || *begin >= size)
        return fail_param(error, "begin", "begin is %d along axis %d, whose size is only %d",
                          *begin, axis, size);
    if (step == 0)
        return fail_param(error, "step", "the step along axis %d must not be 0", axis);
    if (*begin < 0)
        *begin += size;
    *ret_available = 1 + (step > 0 ? (size - 1 - *begin) / step : -(*begin / step));
    return true;
}

static bool infer_slice(const Graph *graph, Node *node, Tensor *output, Error *error)
{
    const Shape *input = &node_input(graph, node, 0)->shape;
    Params *params = &node->params;
    Shape available = {.rank = input->rank};
    if (!settle_list(&params->view.begin, input->rank, 0, "begin", error) ||
        !settle_list(&params->view.step, input->rank, 1, "step", error))
        return false;
    for (int axis = 0; axis < input->rank; axis++)
        if (!settle_slice_axis(params, axis, input->dims[axis], &available.dims[axis], error))
            return false;

    if (params->view.shape.rank == 0)
        params->view.shape = available;
    for (int axis = 0; axis < input->rank; axis++) {
        if (params->view.shape.rank != input->rank ||
            params->view.shape.dims[axis] > available.dims[axis])
            return fail_param(error, "shape",
                              "shape %s is not within the %s that begin and step leave",
                              shape_text(&params->view.shape).text, shape_text(&available).text);
        /* A step that is never taken may be large enough to overflow an offset. */
        if (params->view.shape.dims[axis] == 1)
            params->view.step.values[axis] = 1;
    }
    output->shape = params->view.shape;
    return true;
}

static bool infer_broadcast(const Graph *graph, Node *node, Tensor *output, Error *error)
{
    const Shape *input = &node_input(graph, node, 0)->shape, *wanted = &node->params.view.shape;
    if (!require_param(wanted->rank, "shape", error) || !shape_check(wanted, error))
        return false;
    return broadcast_shapes(input, wanted, &output->shape) ||
           fail_param(error, "shape", "%s cannot be broadcast to %s", shape_text(input).text,
                      shape_text(wanted).text);
}

static bool repeat_view(const Graph *graph, const Node *node, View *view)
{
    return view_broadcast(view, &node_input(graph, node, 0)->shape,
                          &node_output(graph, node)->shape);
}

static bool keep_view(const Graph *graph, const Node *node, View *view)
{
    (void)graph, (void)node, (void)view;
    return true;
}

static bool permute_view(const Graph *graph, const Node *node, View *view)
{
    return view_permute(view, &node_input(graph, node, 0)->shape, &node->params.view.perm);
}

static bool unpermute_view(const Graph *graph, const Node *node, View *view)
{
    AxisList back = order_inverse(&node->params.view.perm);
    return view_permute(view, &node_output(graph, node)->shape, &back);
}

static bool slice_view(const Graph *graph, const Node *node, View *view)
{
    const ViewParams *slice = &node->params.view;
    const int32_t *counts = node_output(graph, node)->shape.dims;
    Shape shape = node_input(graph, node, 0)->shape;
    for (int axis = 0; axis < shape.rank; axis++) {
        if (!view_slice(view, &shape, axis, slice->begin.values[axis], slice->step.values[axis],
                        counts[axis]))
            return false;
        shape.dims[axis] = counts[axis];
    }
    return true;
}

static bool reference(const Evaluation *evaluation, Error *error)
{
    (void)error;
    const Tensor *input = evaluated_input(evaluation, 0);
    View view = view_dense(shape_elements(&input->shape));
    evaluation->node->op->view(evaluation->graph, evaluation->node, &view);
    view_gather(&view, input->dtype, evaluation->inputs[0], evaluation->output);
    return true;
}

const Operator op_reshape = {
    .name = "reshape",
    .summary = "Gives the elements a new shape, keeping their N,H,W,C order.",
    .example = "{\"op\":\"reshape\",\"input\":[1,14,14,64],\"params\":{\"shape\":[1,196,64]}}",
    .fields = RESHAPE_FIELDS,
    .min_inputs = 1,
    .max_inputs = 1,
    .kind = KIND_MOVEMENT,
    .uses = {USE_ANY},
    .scale_rule = SCALE_KEPT,
    .macs = no_macs,
    .infer = infer_reshape,
    .view = keep_view,
    .unview = keep_view,
    .only_reshapes = true,
    .reference = reference,
    .bound = bound_by_corners,
};

const Operator op_permute = {
    .name = "permute",
    .summary = "Reorders the axes, as NumPy's transpose does.",
    .example = "{\"op\":\"permute\",\"input\":[1,28,28,32],\"params\":{\"perm\":[0,3,1,2]}}",
    .fields = PERMUTE_FIELDS,
    .min_inputs = 1,
    .max_inputs = 1,
    .kind = KIND_MOVEMENT,
    .uses = {USE_ANY},
    .scale_rule = SCALE_KEPT,
    .macs = no_macs,
    .infer = infer_permute,
    .view = permute_view,
    .unview = unpermute_view,
    .reference = reference,
    .bound = bound_by_corners,
};

const Operator op_slice = {
    .name = "slice",
    .summary = "Takes element begin + i*step along each axis.",
    .example = "{\"op\":\"slice\",\"input\":[1,28,28,32],"
               "\"params\":{\"begin\":[0,0,0,16],\"step\":[1,2,2,1]}}",
    .fields = SLICE_FIELDS,
    .min_inputs = 1,
    .max_inputs = 1,
    .kind = KIND_MOVEMENT,
    .uses = {USE_ANY},
    .scale_rule = SCALE_KEPT,
    .macs = no_macs,
    .infer = infer_slice,
    .view = slice_view,
    .reference = reference,
    .bound = bound_by_corners,
};

const Operator op_broadcast = {
    .name = "broadcast",
    .summary = "Repeats the input along its axes of size 1, as NumPy does.",
    .example = "{\"op\":\"broadcast\",\"input\":[1,1,1,32],\"params\":{\"shape\":[1,28,28,32]}}",
    .fields = BROADCAST_FIELDS,
    .min_inputs = 1,
    .max_inputs = 1,
    .kind = KIND_MOVEMENT,
    .uses = {USE_ANY},
    .scale_rule = SCALE_KEPT,
    .macs = no_macs,
    .infer = infer_broadcast,
    .view = repeat_view,
    .reference = reference,
    .bound = bound_by_corners,
};
