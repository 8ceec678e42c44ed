#include "ops/networks/definition.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "ops/networks/operands.h"

void definition_enter(Definition *net, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(net->scope, sizeof net->scope, format, arguments);
    va_end(arguments);
}

void definition_leave(Definition *net)
{
    net->scope[0] = '\0';
}

Shape definition_shape(const Definition *net, int tensor)
{
    return net->failed ? (Shape){0} : net->graph->tensors[tensor].shape;
}

static Node node_on(const Operator *op, int input)
{
    return (Node){.op = op, .params = operator_defaults(op), .inputs = {input}, .input_count = 1};
}

static int add_layer(Definition *net, const char *name, Node *node)
{
    if (net->failed)
        return NO_TENSOR;
    char scoped[64];
    snprintf(scoped, sizeof scoped, "%s%s", net->scope, name);
    node->name = scoped;
    int output = NO_TENSOR;
    net->failed = !node_add_missing_weights(net->graph, node, net->error) ||
                  !graph_add_node(net->graph, node, &output, net->error);
    node->name = NULL;
    if (net->failed)
        error_prefix(net->error, "layer %s", scoped);
    return output;
}

static Node windowed(const Operator *op, int input, Window window)
{
    Node node = node_on(op, input);
    int32_t stride = MAX(window.stride, 1), pad = window.pad;
    node.params.window.kernel = (Size2){window.kernel, window.kernel};
    node.params.window.stride = (Size2){stride, stride};
    node.params.window.pad = (Padding){window.same ? PAD_SAME : PAD_EXPLICIT, pad, pad, pad, pad};
    node.params.window.ceil = window.ceil;
    node.params.activation = window.activation;
    return node;
}

int layer_conv(Definition *net, const char *name, int input, Window window)
{
    Node node = windowed(&op_conv2d, input, window);
    node.params.conv.filters = window.filters;
    node.params.conv.groups = MAX(window.groups, 1);
    return add_layer(net, name, &node);
}

int layer_conv_relu(Definition *net, const char *name, int input, int32_t filters, int32_t kernel)
{
    return layer_conv(net, name, input,
                      (Window){filters, kernel, .pad = kernel / 2, .activation = ACTIVATION_RELU});
}

int layer_depthwise(Definition *net, const char *name, int input, Window window)
{
    Node node = windowed(&op_depthwise_conv2d, input, window);
    node.params.conv.multiplier = 1;
    return add_layer(net, name, &node);
}

int layer_dense(Definition *net, const char *name, int input, int32_t units, Activation activation)
{
    Node node = node_on(&op_fully_connected, input);
    node.params.matrix.units = units;
    node.params.activation = activation;
    return add_layer(net, name, &node);
}

int layer_max_pool(Definition *net, const char *name, int input, Window window)
{
    Node node = windowed(&op_max_pool2d, input, window);
    return add_layer(net, name, &node);
}

int layer_global_pool(Definition *net, const char *name, int input)
{
    Window whole = {.kernel = definition_shape(net, input).dims[AXIS_H]};
    Node node = windowed(&op_avg_pool2d, input, whole);
    return add_layer(net, name, &node);
}

int layer_lrn(Definition *net, const char *name, int input)
{
    Node node = node_on(&op_lrn, input);
    node.params.lrn.window = 5;
    node.params.lrn.alpha = 1e-4F;
    node.params.lrn.beta = 0.75F;
    node.params.lrn.kappa = 1;
    return add_layer(net, name, &node);
}

int layer_add(Definition *net, const char *name, int first, int second, Activation activation)
{
    Node node = node_on(&op_add, first);
    node.inputs[node.input_count++] = second;
    node.params.activation = activation;
    return add_layer(net, name, &node);
}

int layer_concat(Definition *net, const char *name, const int *inputs, int count)
{
    Node node = node_on(&op_concat, inputs[0]);
    memcpy(node.inputs, inputs, (size_t)count * sizeof *inputs);
    node.input_count = count;
    node.params.concat.axis = AXIS_C;
    return add_layer(net, name, &node);
}

int layer_flatten(Definition *net, const char *name, int input)
{
    Shape shape = definition_shape(net, input);
    Node node = node_on(&op_reshape, input);
    int32_t features = shape.dims[AXIS_H] * shape.dims[AXIS_W] * shape.dims[AXIS_C];
    node.params.view.shape = (Shape){2, {shape.dims[AXIS_N], features}};
    return add_layer(net, name, &node);
}

int layer_softmax(Definition *net, const char *name, int input)
{
    Node node = node_on(&op_softmax, input);
    return add_layer(net, name, &node);
}
