/* Writes a network one line to a layer. Each function takes tensors and gives the layer's output.
 * After a failure they all do nothing, so a definition needs no checks. */
#pragma once

#include "ops/networks/networks.h"

struct Builder {
    Graph *graph;
    char scope[32]; /* goes before each layer's name */
    bool failed;
    Error *error;
};

/* Zero means a stride of 1, no padding, one group and no activation. */
typedef struct {
    int32_t filters, kernel, stride, pad, groups;
    bool same; /* "same" padding, in place of `pad` */
    bool ceil; /* pooling */
    Activation activation;
} Window;

PRINTF_LIKE(2) void builder_enter(Builder *builder, const char *format, ...);
void builder_leave(Builder *builder);
Shape builder_shape(const Builder *builder, int tensor);

int layer_conv(Builder *builder, const char *name, int input, Window window);
int layer_depthwise(Builder *builder, const char *name, int input, Window window);
int layer_dense(Builder *builder, const char *name, int input, int32_t units,
                Activation activation);
int layer_max_pool(Builder *builder, const char *name, int input, Window window);
int layer_global_pool(Builder *builder, const char *name, int input);
int layer_lrn(Builder *builder, const char *name, int input);
int layer_add(Builder *builder, const char *name, int first, int second, Activation activation);
int layer_concat(Builder *builder, const char *name, const int *inputs, int count);
int layer_flatten(Builder *builder, const char *name, int input);
int layer_softmax(Builder *builder, const char *name, int input);

/* The commonest layer: stride 1, padded to keep its size, and a ReLU. */
int layer_conv_relu(Builder *builder, const char *name, int input, int32_t filters, int32_t kernel);

int define_alexnet(Builder *builder, int input, const NetworkParams *params);
int define_googlenet(Builder *builder, int input, const NetworkParams *params);
int define_lenet(Builder *builder, int input, const NetworkParams *params);
int define_mobilenet(Builder *builder, int input, const NetworkParams *params);
int define_mobilenet_v2(Builder *builder, int input, const NetworkParams *params);
int define_resnet50(Builder *builder, int input, const NetworkParams *params);
int define_squeezenet(Builder *builder, int input, const NetworkParams *params);
int define_squeezenet11(Builder *builder, int input, const NetworkParams *params);
int define_vgg16(Builder *builder, int input, const NetworkParams *params);
int define_vgg19(Builder *builder, int input, const NetworkParams *params);
