/* The networks whose branches are concatenated: GoogLeNet and SqueezeNet. */
#include "ops/networks/builder.h"

static int shrink(Builder *builder, const char *name, int x)
{
    return layer_max_pool(builder, name, x, (Window){.kernel = 3, .stride = 2, .ceil = true});
}

typedef struct {
    int32_t conv1, reduce3, conv3, reduce5, conv5, pool_projection;
} Inception;

static int inception(Builder *builder, const char *name, int x, Inception filters)
{
    builder_enter(builder, "inception_%s_", name);
    int branches[4];
    branches[0] = layer_conv_relu(builder, "1x1", x, filters.conv1, 1);
    branches[1] = layer_conv_relu(builder, "3x3_reduce", x, filters.reduce3, 1);
    branches[1] = layer_conv_relu(builder, "3x3", branches[1], filters.conv3, 3);
    branches[2] = layer_conv_relu(builder, "5x5_reduce", x, filters.reduce5, 1);
    branches[2] = layer_conv_relu(builder, "5x5", branches[2], filters.conv5, 5);
    branches[3] = layer_max_pool(builder, "pool", x, (Window){.kernel = 3, .pad = 1});
    branches[3] = layer_conv_relu(builder, "pool_proj", branches[3], filters.pool_projection, 1);
    x = layer_concat(builder, "concat", branches, 4);
    builder_leave(builder);
    return x;
}

int define_googlenet(Builder *builder, int input, const NetworkParams *params)
{
    (void)params;
    int x = layer_conv(builder, "conv1", input,
                       (Window){64, 7, .stride = 2, .pad = 3, .activation = ACTIVATION_RELU});
    x = shrink(builder, "pool1", x);
    x = layer_lrn(builder, "norm1", x);
    x = layer_conv_relu(builder, "conv2_reduce", x, 64, 1);
    x = layer_conv_relu(builder, "conv2", x, 192, 3);
    x = layer_lrn(builder, "norm2", x);
    x = shrink(builder, "pool2", x);
    x = inception(builder, "3a", x, (Inception){64, 96, 128, 16, 32, 32});
    x = inception(builder, "3b", x, (Inception){128, 128, 192, 32, 96, 64});
    x = shrink(builder, "pool3", x);
    x = inception(builder, "4a", x, (Inception){192, 96, 208, 16, 48, 64});
    x = inception(builder, "4b", x, (Inception){160, 112, 224, 24, 64, 64});
    x = inception(builder, "4c", x, (Inception){128, 128, 256, 24, 64, 64});
    x = inception(builder, "4d", x, (Inception){112, 144, 288, 32, 64, 64});
    x = inception(builder, "4e", x, (Inception){256, 160, 320, 32, 128, 128});
    x = shrink(builder, "pool4", x);
    x = inception(builder, "5a", x, (Inception){256, 160, 320, 32, 128, 128});
    x = inception(builder, "5b", x, (Inception){384, 192, 384, 48, 128, 128});
    x = layer_global_pool(builder, "pool5", x);
    return layer_dense(builder, "logits", x, 1000, ACTIVATION_NONE);
}

/* Both versions have the same modules, fire2 to fire9, and differ in where they pool. */
static int fires(Builder *builder, int x, int first, int last)
{
    for (int number = first; number <= last; number++) {
        int32_t squeezed = 16 * (number / 2);
        builder_enter(builder, "fire%d_", number);
        x = layer_conv_relu(builder, "squeeze1x1", x, squeezed, 1);
        int branches[2];
        branches[0] = layer_conv_relu(builder, "expand1x1", x, 4 * squeezed, 1);
        branches[1] = layer_conv_relu(builder, "expand3x3", x, 4 * squeezed, 3);
        x = layer_concat(builder, "concat", branches, 2);
    }
    builder_leave(builder);
    return x;
}

static int squeezenet_classifier(Builder *builder, int x)
{
    x = layer_conv_relu(builder, "conv10", x, 1000, 1);
    x = layer_global_pool(builder, "pool10", x);
    return layer_flatten(builder, "flatten", x);
}

int define_squeezenet(Builder *builder, int input, const NetworkParams *params)
{
    (void)params;
    int x = layer_conv(builder, "conv1", input,
                       (Window){96, 7, .stride = 2, .activation = ACTIVATION_RELU});
    x = fires(builder, shrink(builder, "pool1", x), 2, 4);
    x = fires(builder, shrink(builder, "pool4", x), 5, 8);
    x = fires(builder, shrink(builder, "pool8", x), 9, 9);
    return squeezenet_classifier(builder, x);
}

int define_squeezenet11(Builder *builder, int input, const NetworkParams *params)
{
    (void)params;
    int x = layer_conv(builder, "conv1", input,
                       (Window){64, 3, .stride = 2, .activation = ACTIVATION_RELU});
    x = fires(builder, shrink(builder, "pool1", x), 2, 3);
    x = fires(builder, shrink(builder, "pool3", x), 4, 5);
    x = fires(builder, shrink(builder, "pool5", x), 6, 9);
    return squeezenet_classifier(builder, x);
}
