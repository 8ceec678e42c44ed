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

/* Makes one output channel's steps `factor` times as large. */
static void coarsen(Tensor *weights, int32_t channels, bool by_column, int32_t channel,
                    double factor)
{
    if (!weights->channel_scales) {
        weights->channel_count = channels;
        weights->channel_scales = must_calloc(channels, sizeof(float));
        for (int32_t i = 0; i < channels; i++)
            weights->channel_scales[i] = weights->quant.scale;
    }
    weights->channel_scales[channel] *= (float)factor;
    int64_t length = shape_elements(&weights->shape) / channels;
    int32_t zero = weights->quant.zero_point;
    for (int64_t i = 0; i < length; i++) {
        int64_t at = by_column ? i * channels + channel : channel * length + i;
        element_set(weights->dtype, weights->data, at,
                    zero + rint((element_get(weights->dtype, weights->data, at) - zero) / factor));
    }
}

/* Training leaves channels whose weights are almost 0, so that their bias is too many steps. Beside
 * such a bias the weights' last bits are far less than one code of the output, and they give way.
 */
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
        double factor =
            fabs(steps) > LARGEST_BIAS ? exp2(ceil(log2(fabs(steps) / LARGEST_BIAS))) : 1;
        if (!isfinite((float)steps) ||
            (factor > 1 && graph->tensors[weights].kind != TENSOR_CONSTANT))
            return NOT_MADE;
        if (factor > 1)
            coarsen(&graph->tensors[weights], reals.shape.dims[0],
                    graph->nodes[rewrite->old].op->weights_by_column, i, factor);
        element_set(DTYPE_I32, graph->tensors[made].data, i, rint(steps / factor));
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
