/* ResNet-50 v1.5, with batch normalisation folded into the biases. */
#include "ops/networks/definition.h"

static int bottleneck(Definition *net, int input, int32_t width, int32_t stride)
{
    int shortcut = input;
    if (definition_shape(net, input).dims[AXIS_C] != 4 * width)
        shortcut = layer_conv(net, "downsample", input, (Window){4 * width, 1, stride});
    int x = layer_conv_relu(net, "conv1", input, width, 1);
    x = layer_conv(net, "conv2", x,
                   (Window){width, 3, stride, .pad = 1, .activation = ACTIVATION_RELU});
    x = layer_conv(net, "conv3", x, (Window){.filters = 4 * width, .kernel = 1});
    return layer_add(net, "add", x, shortcut, ACTIVATION_RELU);
}

int define_resnet50(Definition *net, int input, const NetworkParams *params)
{
    (void)params;
    static const int BLOCK_COUNTS[] = {3, 4, 6, 3};

    int x = layer_conv(net, "conv1", input,
                       (Window){64, 7, .stride = 2, .pad = 3, .activation = ACTIVATION_RELU});
    x = layer_max_pool(net, "pool1", x, (Window){.kernel = 3, .stride = 2, .pad = 1});
    for (int stage = 0; stage < 4; stage++) {
        for (int block = 0; block < BLOCK_COUNTS[stage]; block++) {
            definition_enter(net, "layer%d_%d_", stage + 1, block);
            x = bottleneck(net, x, 64 << stage, stage > 0 && block == 0 ? 2 : 1);
        }
    }
    definition_leave(net);
    x = layer_global_pool(net, "pool", x);
    return layer_dense(net, "logits", x, 1000, ACTIVATION_NONE);
}
