/* Writes a network one line to a layer. Each function takes tensors and gives the layer's output.
 * After a failure they all do nothing, so a definition needs no checks. */
#pragma once

#include "ops/networks/networks.h"

struct Definition {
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

PRINTF_LIKE(2) void definition_enter(Definition *net, const char *format, ...);
void definition_leave(Definition *net);
Shape definition_shape(const Definition *net, int tensor);

int layer_conv(Definition *net, const char *name, int input, Window window);
int layer_depthwise(Definition *net, const char *name, int input, Window window);
int layer_dense(Definition *net, const char *name, int input, int32_t units, Activation activation);
int layer_max_pool(Definition *net, const char *name, int input, Window window);
int layer_global_pool(Definition *net, const char *name, int input);
int layer_lrn(Definition *net, const char *name, int input);
int layer_add(Definition *net, const char *name, int first, int second, Activation activation);
int layer_concat(Definition *net, const char *name, const int *inputs, int count);
int layer_flatten(Definition *net, const char *name, int input);
int layer_softmax(Definition *net, const char *name, int input);

/* The commonest layer: stride 1, padded to keep its size, and a ReLU. */
int layer_conv_relu(Definition *net, const char *name, int input, int32_t filters, int32_t kernel);

int define_alexnet(Definition *net, int input, const NetworkParams *params);
int define_googlenet(Definition *net, int input, const NetworkParams *params);
int define_lenet(Definition *net, int input, const NetworkParams *params);
int define_mobilenet(Definition *net, int input, const NetworkParams *params);
int define_mobilenet_v2(Definition *net, int input, const NetworkParams *params);
int define_resnet50(Definition *net, int input, const NetworkParams *params);
int define_squeezenet(Definition *net, int input, const NetworkParams *params);
int define_squeezenet11(Definition *net, int input, const NetworkParams *params);
int define_vgg16(Definition *net, int input, const NetworkParams *params);
int define_vgg19(Definition *net, int input, const NetworkParams *params);
