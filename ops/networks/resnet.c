/* ResNet-50 v1.5, with batch normalisation folded into the biases. */
#include "ops/networks/builder.h"

static int bottleneck(Builder *builder, int input, int32_t width, int32_t stride)
{
    int shortcut = input;
    if (builder_shape(builder, input).dims[AXIS_C] != 4 * width)
        shortcut = layer_conv(builder, "downsample", input, (Window){4 * width, 1, stride});
    int x = layer_conv_relu(builder, "conv1", input, width, 1);
    x = layer_conv(builder, "conv2", x,
                   (Window){width, 3, stride, .pad = 1, .activation = ACTIVATION_RELU});
    x = layer_conv(builder, "conv3", x, (Window){.filters = 4 * width, .kernel = 1});
    return layer_add(builder, "add", x, shortcut, ACTIVATION_RELU);
}

int define_resnet50(Builder *builder, int input, const NetworkParams *params)
{
    (void)params;
    static const int BLOCK_COUNTS[] = {3, 4, 6, 3};

    int x = layer_conv(builder, "conv1", input,
                       (Window){64, 7, .stride = 2, .pad = 3, .activation = ACTIVATION_RELU});
    x = layer_max_pool(builder, "pool1", x, (Window){.kernel = 3, .stride = 2, .pad = 1});
    for (int stage = 0; stage < 4; stage++) {
        for (int block = 0; block < BLOCK_COUNTS[stage]; block++) {
            builder_enter(builder, "layer%d_%d_", stage + 1, block);
            x = bottleneck(builder, x, 64 << stage, stage > 0 && block == 0 ? 2 : 1);
        }
    }
    builder_leave(builder);
    x = layer_global_pool(builder, "pool", x);
    return layer_dense(builder, "logits", x, 1000, ACTIVATION_NONE);
}
