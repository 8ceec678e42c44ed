#include "ops/networks/builder.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "ops/networks/operands.h"

void builder_enter(Builder *builder, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(builder->scope, sizeof builder->scope, format, arguments);
    va_end(arguments);
}

void builder_leave(Builder *builder)
{
    builder->scope[0] = '\0';
}

Shape builder_shape(const Builder *builder, int tensor)
{
    return builder->failed ? (Shape){0} : builder->graph->tensors[tensor].shape;
}

static Node node_on(const Operator *op, int input)
{
    return (Node){.op = op, .params = operator_defaults(op), .inputs = {input}, .input_count = 1};
}

static int add_layer(Builder *builder, const char *name, Node *node)
{
    if (builder->failed)
        return NO_TENSOR;
    char scoped[64];
    snprintf(scoped, sizeof scoped, "%s%s", builder->scope, name);
    node->name = scoped;
    int output = NO_TENSOR;
    builder->failed = !node_add_missing_weights(builder->graph, node, builder->error) ||
                      !graph_add_node(builder->graph, node, &output, builder->error);
    node->name = NULL;
    if (builder->failed)
        error_prefix(builder->error, "layer %s", scoped);
    return output;
}

static Node windowed(const Operator *op, int input, Window window)
{
    Node node = node_on(op, input);
    int32_t stride = MAX(window.stride, 1), pad = window.pad;
    node.params.kernel = (Size2){window.kernel, window.kernel};
    node.params.stride = (Size2){stride, stride};
    node.params.pad = (Padding){window.same ? PAD_SAME : PAD_EXPLICIT, pad, pad, pad, pad};
    node.params.ceil = window.ceil;
    node.params.activation = window.activation;
    return node;
}

int layer_conv(Builder *builder, const char *name, int input, Window window)
{
    Node node = windowed(&op_conv2d, input, window);
    node.params.filters = window.filters;
    node.params.groups = MAX(window.groups, 1);
    return add_layer(builder, name, &node);
}

int layer_conv_relu(Builder *builder, const char *name, int input, int32_t filters, int32_t kernel)
{
    return layer_conv(builder, name, input,
                      (Window){filters, kernel, .pad = kernel / 2, .activation = ACTIVATION_RELU});
}

int layer_depthwise(Builder *builder, const char *name, int input, Window window)
{
    Node node = windowed(&op_depthwise_conv2d, input, window);
    node.params.multiplier = 1;
    return add_layer(builder, name, &node);
}

int layer_dense(Builder *builder, const char *name, int input, int32_t units, Activation activation)
{
    Node node = node_on(&op_fully_connected, input);
    node.params.units = units;
    node.params.activation = activation;
    return add_layer(builder, name, &node);
}

int layer_max_pool(Builder *builder, const char *name, int input, Window window)
{
    Node node = windowed(&op_max_pool2d, input, window);
    return add_layer(builder, name, &node);
}

int layer_global_pool(Builder *builder, const char *name, int input)
{
    Window whole = {.kernel = builder_shape(builder, input).dims[AXIS_H]};
    Node node = windowed(&op_avg_pool2d, input, whole);
    return add_layer(builder, name, &node);
}

int layer_lrn(Builder *builder, const char *name, int input)
{
    Node node = node_on(&op_lrn, input);
    node.params.window = 5;
    node.params.alpha = 1e-4F;
    node.params.beta = 0.75F;
    node.params.kappa = 1;
    return add_layer(builder, name, &node);
}

int layer_add(Builder *builder, const char *name, int first, int second, Activation activation)
{
    Node node = node_on(&op_add, first);
    node.inputs[node.input_count++] = second;
    node.params.activation = activation;
    return add_layer(builder, name, &node);
}

int layer_concat(Builder *builder, const char *name, const int *inputs, int count)
{
    Node node = node_on(&op_concat, inputs[0]);
    memcpy(node.inputs, inputs, (size_t)count * sizeof *inputs);
    node.input_count = count;
    node.params.axis = AXIS_C;
    return add_layer(builder, name, &node);
}

int layer_flatten(Builder *builder, const char *name, int input)
{
    Shape shape = builder_shape(builder, input);
    Node node = node_on(&op_reshape, input);
    int32_t features = shape.dims[AXIS_H] * shape.dims[AXIS_W] * shape.dims[AXIS_C];
    node.params.shape = (Shape){2, {shape.dims[AXIS_N], features}};
    return add_layer(builder, name, &node);
}

int layer_softmax(Builder *builder, const char *name, int input)
{
    Node node = node_on(&op_softmax, input);
    return add_layer(builder, name, &node);
}
