/* The networks whose branches are concatenated: GoogLeNet and SqueezeNet. */
#include "ops/networks/definition.h"

static int shrink(Definition *net, const char *name, int x)
{
    return layer_max_pool(net, name, x, (Window){.kernel = 3, .stride = 2, .ceil = true});
}

typedef struct {
    int32_t conv1, reduce3, conv3, reduce5, conv5, pool_projection;
} Inception;

static int inception(Definition *net, const char *name, int x, Inception filters)
{
    definition_enter(net, "inception_%s_", name);
    int branches[4];
    branches[0] = layer_conv_relu(net, "1x1", x, filters.conv1, 1);
    branches[1] = layer_conv_relu(net, "3x3_reduce", x, filters.reduce3, 1);
    branches[1] = layer_conv_relu(net, "3x3", branches[1], filters.conv3, 3);
    branches[2] = layer_conv_relu(net, "5x5_reduce", x, filters.reduce5, 1);
    branches[2] = layer_conv_relu(net, "5x5", branches[2], filters.conv5, 5);
    branches[3] = layer_max_pool(net, "pool", x, (Window){.kernel = 3, .pad = 1});
    branches[3] = layer_conv_relu(net, "pool_proj", branches[3], filters.pool_projection, 1);
    x = layer_concat(net, "concat", branches, 4);
    definition_leave(net);
    return x;
}

int define_googlenet(Definition *net, int input, const NetworkParams *params)
{
    (void)params;
    int x = layer_conv(net, "conv1", input,
                       (Window){64, 7, .stride = 2, .pad = 3, .activation = ACTIVATION_RELU});
    x = shrink(net, "pool1", x);
    x = layer_lrn(net, "norm1", x);
    x = layer_conv_relu(net, "conv2_reduce", x, 64, 1);
    x = layer_conv_relu(net, "conv2", x, 192, 3);
    x = layer_lrn(net, "norm2", x);
    x = shrink(net, "pool2", x);
    x = inception(net, "3a", x, (Inception){64, 96, 128, 16, 32, 32});
    x = inception(net, "3b", x, (Inception){128, 128, 192, 32, 96, 64});
    x = shrink(net, "pool3", x);
    x = inception(net, "4a", x, (Inception){192, 96, 208, 16, 48, 64});
    x = inception(net, "4b", x, (Inception){160, 112, 224, 24, 64, 64});
    x = inception(net, "4c", x, (Inception){128, 128, 256, 24, 64, 64});
    x = inception(net, "4d", x, (Inception){112, 144, 288, 32, 64, 64});
    x = inception(net, "4e", x, (Inception){256, 160, 320, 32, 128, 128});
    x = shrink(net, "pool4", x);
    x = inception(net, "5a", x, (Inception){256, 160, 320, 32, 128, 128});
    x = inception(net, "5b", x, (Inception){384, 192, 384, 48, 128, 128});
    x = layer_global_pool(net, "pool5", x);
    return layer_dense(net, "logits", x, 1000, ACTIVATION_NONE);
}

/* Both versions have the same modules, fire2 to fire9, and differ in where they pool. */
static int fires(Definition *net, int x, int first, int last)
{
    for (int number = first; number <= last; number++) {
        int32_t squeezed = 16 * (number / 2);
        definition_enter(net, "fire%d_", number);
        x = layer_conv_relu(net, "squeeze1x1", x, squeezed, 1);
        int branches[2];
        branches[0] = layer_conv_relu(net, "expand1x1", x, 4 * squeezed, 1);
        branches[1] = layer_conv_relu(net, "expand3x3", x, 4 * squeezed, 3);
        x = layer_concat(net, "concat", branches, 2);
    }
    definition_leave(net);
    return x;
}

static int squeezenet_classifier(Definition *net, int x)
{
    x = layer_conv_relu(net, "conv10", x, 1000, 1);
    x = layer_global_pool(net, "pool10", x);
    return layer_flatten(net, "flatten", x);
}

int define_squeezenet(Definition *net, int input, const NetworkParams *params)
{
    (void)params;
    int x = layer_conv(net, "conv1", input,
                       (Window){96, 7, .stride = 2, .activation = ACTIVATION_RELU});
    x = fires(net, shrink(net, "pool1", x), 2, 4);
    x = fires(net, shrink(net, "pool4", x), 5, 8);
    x = fires(net, shrink(net, "pool8", x), 9, 9);
    return squeezenet_classifier(net, x);
}

int define_squeezenet11(Definition *net, int input, const NetworkParams *params)
{
    (void)params;
    int x = layer_conv(net, "conv1", input,
                       (Window){64, 3, .stride = 2, .activation = ACTIVATION_RELU});
    x = fires(net, shrink(net, "pool1", x), 2, 3);
    x = fires(net, shrink(net, "pool3", x), 4, 5);
    x = fires(net, shrink(net, "pool5", x), 6, 9);
    return squeezenet_classifier(net, x);
}
