#include "kernels/families/support/finish.h"

#include "ops/operators/linear/matmul.h"

static int32_t channel_count(const Site *site)
{
    return last_dimension(&site->output->shape);
}

/* The length of each row of the channel table, padded so that a vector load may start at the last
 * channel. */
static int32_t table_length(const Site *site)
{
    return ROUND_UP(channel_count(site), WEIGHT_BLOCK) + WEIGHT_BLOCK;
}

const Tensor *weights_of(const Site *site)
{
    return node_input(site->graph, site->node, INPUT_WEIGHTS);
}

bool has_constant_weights(const Site *site)
{
    return weights_of(site)->kind == TENSOR_CONSTANT;
}

Image2d unpacked_weight_image(const Site *site, const Knobs *knobs)
{
    return knobs->vector % TEXEL_ELEMENTS == 0
               ? constant_image(site, site->node->inputs[INPUT_WEIGHTS])
               : (Image2d){0};
}

/* The node's third input, if it has one for this use. */
static const Tensor *third_input(const Site *site, InputUse use)
{
    return site->node->op->max_inputs == 3 && operator_use(site->node->op, INPUT_BIAS) == use
               ? node_input(site->graph, site->node, INPUT_BIAS)
               : NULL;
}

static View by_column(const Site *site, View view)
{
    const Shape *shape = &weights_of(site)->shape;
    bool by_channel = shape->rank == 4 && site->node->params.conv.weights_chw;
    AxisList order = order_moving_last(shape->rank, by_channel ? 1 : 0);
    if (by_channel || !site->node->op->weights_by_column)
        view_permute(&view, shape, &order);
    return view;
}

Place weights_by_column(const Site *site)
{
    Place place = place_of(site, site->node->inputs[INPUT_WEIGHTS]);
    place.view = by_column(site, place.view);
    return place;
}

void prelude_weights(Prelude *prelude, const Place *weights, const Window *w, int width)
{
    prelude_load(prelude, "weights", weights,
                 &(Frame){{w->kernel_h, w->kernel_w, w->in_c / w->groups, w->out_c}, width});
}

/* Subtracts the input zero point times the sum of each channel's weights from its bias. The
 * arithmetic wraps at 32 bits, as the kernel's sums do. */
static void fold_zero_point(const Site *site, uint32_t *biases)
{
    const Tensor *weights = weights_of(site);
    const uint8_t *bytes = weights->data;
    size_t channels = channel_count(site), depth = shape_elements(&weights->shape) / channels;
    bool interleaved = site->node->op->weights_by_column;
    for (size_t channel = 0; channel < channels; channel++) {
        uint32_t total = 0;
        for (size_t i = 0; i < depth; i++)
            total +=
                (uint32_t)(code_of_byte(
                               weights->dtype,
                               bytes[interleaved ? i * channels + channel : channel * depth + i]) -
                           weights->quant.zero_point);
        biases[channel] -= total * (uint32_t)site->input->quant.zero_point;
    }
}

static void fill_channels(const Site *site, int folded, void *data)
{
    const Tensor *bias = third_input(site, USE_BIAS);
    bool quantized = dtype_is_quantized(site->output->dtype);
    int32_t *fractions = (int32_t *)data + table_length(site);
    for (int32_t channel = 0; channel < channel_count(site); channel++) {
        if (bias && bias->kind == TENSOR_CONSTANT)
            element_set(quantized ? DTYPE_I32 : DTYPE_F32, data, channel,
                        element_get(bias->dtype, bias->data, channel));
        if (!quantized)
            continue;
        Multiplier multiplier = site->node->op->multiplier(site->graph, site->node, channel);
        fractions[channel] = multiplier.fraction;
        fractions[table_length(site) + channel] = multiplier.exponent;
    }
    if (dtype_is_quantized(site->input->dtype) && folded)
        fold_zero_point(site, data);
}

Argument argument_channels(const Site *site, bool folded)
{
    int rows = dtype_is_quantized(site->output->dtype) ? 3 : 1;
    return argument_constant(fill_channels, folded, sizeof(int32_t) * rows * table_length(site));
}

bool has_unusual_factor(const Site *site)
{
    if (!dtype_is_quantized(site->output->dtype) || site->output->quant.scale == 0)
        return false;
    const Tensor *weights = weights_of(site);
    int32_t count = weights->channel_scales ? weights->channel_count : 1;
    for (int32_t channel = 0; channel < count; channel++) {
        Multiplier multiplier = site->node->op->multiplier(site->graph, site->node, channel);
        if (multiplier.exponent >= 0 || multiplier.fraction < 0)
            return true;
    }
    return false;
}

Finish finish_of(const Site *site)
{
    const MatrixParams *matrix = &site->node->params.matrix;
    const Tensor *addend = third_input(site, USE_ANY);
    Finish finish = {site_bounds(site), node_accumulates(site->node) ? 1 : matrix->alpha,
                     .table_length = table_length(site)};
    if (addend) {
        finish.addend_gain = matrix->beta;
        finish.addend_zero = addend->quant.zero_point;
        finish.addend_factor = factor_of(gemm_addend_multiplier(site->graph, site->node));
    }
    return finish;
}

void launch_finish(Launch *launch, Prelude *prelude, const Site *site, const Frame *frame,
                   bool folded)
{
    const Tensor *bias = third_input(site, USE_BIAS);
    bool loads_bias = bias && bias->kind != TENSOR_CONSTANT;
    if (loads_bias || third_input(site, USE_ANY)) {
        Place place = place_of(site, site->node->inputs[INPUT_BIAS]);
        Frame channels = {{0, 0, 0, channel_count(site)}, frame->width, frame->ragged};
        prelude_load(prelude, loads_bias ? "bias" : "addend", &place,
                     loads_bias ? &channels : frame);
    }
    prelude_output(prelude, site, frame, true);
    if (site->node->params.keeps_sums)
        launch_define(launch, "KEEPS_SUMS", 1);
    if (has_unusual_factor(site))
        launch_define(launch, "ANY_FACTOR", 1);
    Finish finish = finish_of(site);
    launch_arguments(launch, argument_channels(site, folded), argument_struct(finish));
    launch_prelude(launch, prelude);
}
