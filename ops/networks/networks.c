#include <strings.h>

#include "ops/networks/definition.h"
#include "ops/networks/operands.h"

static const Field NO_PARAMS[] = {{NULL}};

static const Field MOBILENET_FIELDS[] = {
    {"multiplier", &field_float, offsetof(NetworkParams, multiplier),
     "Scales every layer's channels. The published models have 0.25, 0.5, 0.75 and 1.", "1",
     .min = 0.05, .max = 4},
    {"resolution", &field_int, offsetof(NetworkParams, resolution),
     "The input's height and width. The published models have 128, 160, 192 and 224.", "224",
     .min = 32, .max = 2048},
    {NULL},
};

static const Preprocess RAW = {.scale = {1, 1, 1}};
static const Preprocess CAFFE = {{122.68F, 116.67F, 104.01F}, {1, 1, 1}, .bgr = true};
static const Preprocess VGG = {{123.68F, 116.779F, 103.939F}, {1, 1, 1}, .bgr = true};
static const Preprocess SLIM = {{127.5F, 127.5F, 127.5F}, {1 / 127.5F, 1 / 127.5F, 1 / 127.5F}};
static const Preprocess TORCH = {{123.675F, 116.28F, 103.53F},
                                 {1 / 58.395F, 1 / 57.12F, 1 / 57.375F}};

const Network NETWORKS[] = {
    {"alexnet", "AlexNet, with grouped convolutions", 227, 3, NO_PARAMS, &CAFFE, define_alexnet},
    {"googlenet", "GoogLeNet (Inception v1)", 224, 3, NO_PARAMS, &CAFFE, define_googlenet},
    {"lenet", "LeNet, for 28x28 digits", 28, 1, NO_PARAMS, &RAW, define_lenet},
    {"mobilenet", "MobileNet v1", 224, 3, MOBILENET_FIELDS, &SLIM, define_mobilenet},
    {"mobilenet_v2", "MobileNet v2 1.0", 224, 3, NO_PARAMS, &SLIM, define_mobilenet_v2},
    {"resnet50", "ResNet-50 v1.5", 224, 3, NO_PARAMS, &TORCH, define_resnet50},
    {"squeezenet", "SqueezeNet 1.0", 224, 3, NO_PARAMS, &CAFFE, define_squeezenet},
    {"squeezenet11", "SqueezeNet 1.1", 224, 3, NO_PARAMS, &CAFFE, define_squeezenet11},
    {"vgg16", "VGG-16", 224, 3, NO_PARAMS, &VGG, define_vgg16},
    {"vgg19", "VGG-19", 224, 3, NO_PARAMS, &VGG, define_vgg19},
    {NULL},
};

const Network *network_find(const char *name)
{
    for (const Network *network = NETWORKS; network->name; network++)
        if (strcasecmp(network->name, name) == 0)
            return network;
    return NULL;
}

bool network_read_params(const Network *network, const json_t *object, NetworkParams *ret,
                         Error *error)
{
    *ret = (NetworkParams){.multiplier = 1, .resolution = network->resolution};
    return fields_read(network->fields, object, ret, error);
}

bool network_build(const Network *network, const NetworkParams *params, int32_t batch, DType dtype,
                   Layout layout, Graph **ret, Error *error)
{
    CLEANUP(graph_free) Graph *graph = graph_new(layout);
    Tensor image = {
        .name = "input",
        .kind = TENSOR_INPUT,
        .dtype = dtype,
        .shape = {4, {batch, params->resolution, params->resolution, network->channels}},
    };
    int input;
    if (!graph_add_tensor(graph, &image, &input, error))
        return false;
    Definition net = {.graph = graph, .error = error};
    int output = layer_softmax(&net, "softmax", network->define(&net, input, params));
    if (net.failed)
        return false;
    graph_finish_with_output(graph, output);
    *ret = TAKE(graph);
    return true;
}
