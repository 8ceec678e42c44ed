/* MobileNet v1 and v2, with batch normalisation folded into the biases. */
#include "ops/networks/definition.h"

static Window relu6_window(int32_t filters, int32_t kernel, int32_t stride)
{
    return (Window){filters, kernel, stride, .same = true, .activation = ACTIVATION_RELU6};
}

static int classifier(Definition *net, int x)
{
    x = layer_global_pool(net, "pool", x);
    x = layer_conv(net, "logits", x, (Window){.filters = 1001, .kernel = 1});
    return layer_flatten(net, "flatten", x);
}

/* TensorFlow-Slim's rule, which made the published models. */
static int32_t thinned(int32_t filters, const NetworkParams *params)
{
    return MAX((int32_t)((float)filters * params->multiplier), 8);
}

int define_mobilenet(Definition *net, int input, const NetworkParams *params)
{
    static const struct {
        int32_t filters, stride;
    } BLOCKS[] = {{64, 1},  {128, 2}, {128, 1}, {256, 2}, {256, 1},  {512, 2}, {512, 1},
                  {512, 1}, {512, 1}, {512, 1}, {512, 1}, {1024, 2}, {1024, 1}};

    int x = layer_conv(net, "conv0", input, relu6_window(thinned(32, params), 3, 2));
    for (size_t i = 0; i < COUNT_OF(BLOCKS); i++) {
        int32_t filters = thinned(BLOCKS[i].filters, params);
        definition_enter(net, "conv%zu_", i + 1);
        x = layer_depthwise(net, "depthwise", x, relu6_window(0, 3, BLOCKS[i].stride));
        x = layer_conv(net, "pointwise", x, relu6_window(filters, 1, 1));
    }
    definition_leave(net);
    return classifier(net, x);
}

static int inverted_residual(Definition *net, int input, int32_t expansion, int32_t filters,
                             int32_t stride)
{
    int32_t channels = definition_shape(net, input).dims[AXIS_C];
    int x = input;
    if (expansion > 1)
        x = layer_conv(net, "expand", x, relu6_window(expansion * channels, 1, 1));
    x = layer_depthwise(net, "depthwise", x, relu6_window(0, 3, stride));
    x = layer_conv(net, "project", x, (Window){.filters = filters, .kernel = 1});
    if (stride == 1 && filters == channels)
        x = layer_add(net, "add", x, input, ACTIVATION_NONE);
    return x;
}

int define_mobilenet_v2(Definition *net, int input, const NetworkParams *params)
{
    (void)params;
    static const struct {
        int32_t expansion, filters, blocks, stride;
    } STAGES[] = {{1, 16, 1, 1}, {6, 24, 2, 2},  {6, 32, 3, 2}, {6, 64, 4, 2},
                  {6, 96, 3, 1}, {6, 160, 3, 2}, {6, 320, 1, 1}};

    int x = layer_conv(net, "conv0", input, relu6_window(32, 3, 2));
    int number = 0;
    for (size_t i = 0; i < COUNT_OF(STAGES); i++) {
        for (int block = 0; block < STAGES[i].blocks; block++) {
            definition_enter(net, "block%d_", number++);
            x = inverted_residual(net, x, STAGES[i].expansion, STAGES[i].filters,
                                  block == 0 ? STAGES[i].stride : 1);
        }
    }
    definition_leave(net);
    return classifier(net, layer_conv(net, "conv1", x, relu6_window(1280, 1, 1)));
}
