#include "ops/passes/recognize/codes.h"

#include <math.h>
#include <string.h>

/* How far from a whole number of steps rounding to its type can put a weight. */
#define FLOAT_SLACK 1e-3
#define HALF_SLACK 0.13

/* Leaves room for the products in a 32-bit sum. */
#define LARGEST_BIAS 0x1p30

bool was_quantized(const Tensor *constant)
{
    return constant->kind == TENSOR_CONSTANT && dtype_is_float(constant->dtype) &&
           constant->quant.scale > 0;
}

static double steps_at(const Tensor *reals, int64_t index, int64_t run)
{
    double scale = reals->channel_scales ? reals->channel_scales[index / run % reals->channel_count]
                                         : reals->quant.scale;
    return scale > 0 ? element_get(reals->dtype, reals->data, index) / scale : NAN;
}

/* The middle code suits the kernels best. */
static bool choose_zero_point(const Tensor *reals, int64_t run, DType dtype, int32_t *ret)
{
    double low = 0, high = 0, slack = reals->dtype == DTYPE_F16 ? HALF_SLACK : FLOAT_SLACK;
    for (int64_t i = 0, count = shape_elements(&reals->shape); i < count; i++) {
        double steps = steps_at(reals, i, run), whole = rint(steps);
        if (!(fabs(steps - whole) <= slack))
            return false;
        low = MIN(low, whole);
        high = MAX(high, whole);
    }
    if (high - low > 255)
        return false;
    *ret = dtype_min_code(dtype) + (int32_t)CLAMP(128, -low, 255 - high);
    return true;
}

int codes_of_constant(const Rewrite *rewrite, int slot, DType dtype)
{
    Graph *graph = rewrite->graph;
    const Node *node = &graph->nodes[rewrite->old];
    Tensor reals = *node_input(graph, node, slot);
    int64_t count = shape_elements(&reals.shape);
    bool may_vary = node_accumulates(node) && slot == INPUT_WEIGHTS &&
                    reals.channel_count == last_dimension(&node_output(graph, node)->shape);
    if (!was_quantized(&reals) || (reals.channel_scales && !may_vary))
        return NOT_MADE;
    int64_t run =
        reals.channel_scales && !node->op->weights_by_column ? count / reals.channel_count : 1;
    Quant quant = reals.quant;
    int made = choose_zero_point(&reals, run, dtype, &quant.zero_point)
                   ? rewrite_constant(rewrite, "codes", reals.role, dtype, reals.shape)
                   : NOT_MADE;
    if (made == NOT_MADE)
        return made;
    Tensor *codes = &graph->tensors[made];
    codes->quant = quant;
    for (int64_t i = 0; i < count; i++)
        element_set(dtype, codes->data, i, rint(steps_at(&reals, i, run)) + quant.zero_point);
    if (reals.channel_scales) {
        size_t bytes = reals.channel_count * sizeof(float);
        codes->channel_count = reals.channel_count;
        codes->channel_scales = memcpy(must_calloc(bytes, 1), reals.channel_scales, bytes);
    }
    return made;
}

static double step_of(const Graph *graph, int x, int weights, int32_t channel)
{
    return (double)graph->tensors[x].quant.scale * tensor_scale(&graph->tensors[weights], channel);
}

int bias_in_steps(const Rewrite *rewrite, int x, int weights)
{
    Graph *graph = rewrite->graph;
    const Tensor *bias = node_input(graph, &graph->nodes[rewrite->old], INPUT_BIAS);
    if (!bias)
        return NO_TENSOR;
    Tensor reals = *bias;
    int made = reals.kind == TENSOR_CONSTANT
                   ? rewrite_constant(rewrite, "bias", ROLE_BIAS, DTYPE_I32, reals.shape)
                   : NOT_MADE;
    for (int32_t i = 0; made != NOT_MADE && i < reals.shape.dims[0]; i++) {
        double steps = element_get(reals.dtype, reals.data, i) / step_of(graph, x, weights, i);
        if (!(fabs(steps) <= LARGEST_BIAS))
            return NOT_MADE;
        element_set(DTYPE_I32, graph->tensors[made].data, i, rint(steps));
    }
    return made;
}

int steps_of_sums(const Rewrite *rewrite, int x, int weights)
{
    Graph *graph = rewrite->graph;
    int32_t count = MAX(graph->tensors[weights].channel_count, 1);
    int made = rewrite_constant(rewrite, "scales", ROLE_ACTIVATION, DTYPE_F32, (Shape){1, {count}});
    for (int32_t i = 0; made != NOT_MADE && i < count; i++)
        element_set(DTYPE_F32, graph->tensors[made].data, i, step_of(graph, x, weights, i));
    return made;
}
