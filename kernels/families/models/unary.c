/* The activations, quantize and dequantize. */
#include "ops/operators/elementwise/unary.h"

#include <math.h>

#include "kernels/families/models/walk.h"
#include "ops/half.h"

static Walk walk_input(const Site *site)
{
    View input = view_of_input(site, 0);
    return walk_output(site, &input, &input);
}

static void propose(const Site *site, Variants *variants)
{
    Walk walk = walk_input(site);
    if (walk.first_strides[0] == 1)
        propose_vectors(site, walk.sizes[0], variants);
}

static void fill_table(const Site *site, int setting, void *data)
{
    (void)setting;
    unary_table(site->graph, site->node, data);
}

/* Floats in rising order, with 0 at position 0. */
static float float_at(int64_t position)
{
    float magnitude = float_of_bits((uint32_t)llabs(position));
    return position < 0 ? -magnitude : magnitude;
}

/* The least float that becomes each code, by bisection. */
static void fill_thresholds(const Site *site, int setting, void *data)
{
    (void)setting;
    float *thresholds = data;
    for (int index = 1; index < 256; index++) {
        int32_t code = dtype_min_code(site->output->dtype) + index;
        int64_t above = bits_of_float(INFINITY), below = -above;
        while (above - below > 1) {
            int64_t middle = below + (above - below) / 2;
            bool reaches = unary_quantize(site->graph, site->node, float_at(middle)) >= code;
            *(reaches ? &above : &below) = middle;
        }
        thresholds[index] = float_at(above);
    }
}

static Launch *launch_map(const Site *site, const Knobs *knobs, const char *kernel, DType dtype,
                          Recipe *recipe)
{
    Walk walk = walk_input(site);
    Launch *launch = recipe_launch(recipe, "unary.cl", kernel, dtype);
    launch_over_walk(launch, &walk, knobs);
    launch_arguments(launch, argument_input(site, 0), argument_output(site), argument_struct(walk));
    return launch;
}

static void build_function(const Site *site, const Knobs *knobs, Recipe *recipe)
{
    static const struct {
        const Operator *op;
        int operation;
        RealRange bounds;
    } FUNCTIONS[] = {
        {&op_leaky_relu, UNARY_LEAKY_RELU},
        {&op_logistic, UNARY_LOGISTIC},
        {&op_exp, UNARY_EXP},
        {&op_tanh, UNARY_TANH},
        {&op_hard_sigmoid, UNARY_HARD_SIGMOID, {0, 1}},
        {&op_hard_swish, UNARY_HARD_SWISH, {0, 6}},
    };
    int operation = UNARY_CLIP;
    RealRange range = unary_bounds(site->node);
    for (size_t i = 0; i < COUNT_OF(FUNCTIONS); i++)
        if (FUNCTIONS[i].op == site->node->op) {
            operation = FUNCTIONS[i].operation;
            range = FUNCTIONS[i].bounds;
        }

    Bounds bounds = {range.low, range.high};
    Launch *launch = launch_map(site, knobs, "unary", site->input->dtype, recipe);
    launch_define(launch, "OPERATION", operation);
    launch_arguments(launch, argument_struct(bounds), argument_float(site->node->params.alpha),
                     argument_float(site->node->params.beta));
}

static void build(const Site *site, const Knobs *knobs, Recipe *recipe)
{
    const Tensor *input = site->input, *output = site->output;
    if (site->node->op == &op_dequantize) {
        Launch *launch = launch_map(site, knobs, "dequantize", output->dtype, recipe);
        launch_arguments(launch, argument_int(-dtype_min_code(input->dtype)),
                         argument_int(input->quant.zero_point), argument_float(input->quant.scale));
    } else if (dtype_is_quantized(input->dtype)) {
        Launch *launch = launch_map(site, knobs, "look_up", DTYPE_QASYMM8, recipe);
        launch_arguments(launch, argument_constant(fill_table, 0, 256));
    } else if (site->node->op == &op_quantize) {
        Launch *launch = launch_map(site, knobs, "quantize", input->dtype, recipe);
        launch_arguments(launch, argument_constant(fill_thresholds, 0, 256 * sizeof(float)),
                         argument_int(dtype_min_code(output->dtype)));
    } else {
        build_function(site, knobs, recipe);
    }
}

static const Operator *const OPS[] = {
    &op_relu,         &op_relu6,      &op_clip, &op_leaky_relu, &op_logistic,   &op_tanh,
    &op_hard_sigmoid, &op_hard_swish, &op_exp,  &op_quantize,   &op_dequantize, NULL,
};

const Family family_unary_plain = {"unary_plain", OPS, .plain = true, .build = build};
const Family family_unary = {"unary", OPS, .propose = propose, .build = build};
