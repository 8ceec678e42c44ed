/* The networks without branches: LeNet, AlexNet and VGG. */
#include <stdio.h>

#include "ops/networks/definition.h"

static const Window HALVING_POOL = {.kernel = 2, .stride = 2};

int define_lenet(Definition *net, int input, const NetworkParams *params)
{
    (void)params;
    int x = layer_conv(net, "conv1", input, (Window){.filters = 20, .kernel = 5});
    x = layer_max_pool(net, "pool1", x, HALVING_POOL);
    x = layer_conv(net, "conv2", x, (Window){.filters = 50, .kernel = 5});
    x = layer_max_pool(net, "pool2", x, HALVING_POOL);
    x = layer_dense(net, "fc1", x, 500, ACTIVATION_RELU);
    return layer_dense(net, "fc2", x, 10, ACTIVATION_NONE);
}

static int dense_classifier(Definition *net, int x)
{
    x = layer_dense(net, "fc6", x, 4096, ACTIVATION_RELU);
    x = layer_dense(net, "fc7", x, 4096, ACTIVATION_RELU);
    return layer_dense(net, "fc8", x, 1000, ACTIVATION_NONE);
}

static Window two_groups(int32_t filters, int32_t kernel)
{
    return (Window){filters, kernel, .pad = kernel / 2, .groups = 2, .activation = ACTIVATION_RELU};
}

int define_alexnet(Definition *net, int input, const NetworkParams *params)
{
    (void)params;
    const Window pool = {.kernel = 3, .stride = 2};
    int x = layer_conv(net, "conv1", input,
                       (Window){96, 11, .stride = 4, .activation = ACTIVATION_RELU});
    x = layer_lrn(net, "norm1", x);
    x = layer_max_pool(net, "pool1", x, pool);
    x = layer_conv(net, "conv2", x, two_groups(256, 5));
    x = layer_lrn(net, "norm2", x);
    x = layer_max_pool(net, "pool2", x, pool);
    x = layer_conv_relu(net, "conv3", x, 384, 3);
    x = layer_conv(net, "conv4", x, two_groups(384, 3));
    x = layer_conv(net, "conv5", x, two_groups(256, 3));
    x = layer_max_pool(net, "pool5", x, pool);
    return dense_classifier(net, x);
}

static int vgg(Definition *net, int x, int late_stage_depth)
{
    for (int stage = 1; stage <= 5; stage++) {
        char name[32];
        for (int layer = 1; layer <= (stage <= 2 ? 2 : late_stage_depth); layer++) {
            snprintf(name, sizeof name, "conv%d_%d", stage, layer);
            x = layer_conv_relu(net, name, x, MIN(32 << stage, 512), 3);
        }
        snprintf(name, sizeof name, "pool%d", stage);
        x = layer_max_pool(net, name, x, HALVING_POOL);
    }
    return dense_classifier(net, x);
}

int define_vgg16(Definition *net, int input, const NetworkParams *params)
{
    (void)params;
    return vgg(net, input, 3);
}

int define_vgg19(Definition *net, int input, const NetworkParams *params)
{
    (void)params;
    return vgg(net, input, 4);
}
