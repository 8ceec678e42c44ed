/* Turns operands and options into a request, without a daemon. Files in it are still local paths:
 * uploads.h sends them. */
#pragma once

#include "api/client/command.h"

/* --sweep, --repeat, --layers and --program. */
extern const OptionGroup SUITE_OPTIONS;

#define TARGET_COMPLETIONS                                                                         \
    "FILE alexnet googlenet lenet mobilenet mobilenet_v2 resnet50 squeezenet squeezenet11 vgg16 "  \
    "vgg19 conv2d depthwise_conv2d fully_connected gemm avg_pool2d max_pool2d softmax "            \
    "resize_bilinear add"

/* A JSON object in UTF-8 or UTF-16, from a file, or from standard input for "-". */
bool document_read(const char *path, json_t **ret, Error *error);

/* A job or a suite as it is written, from an operator's or network's name, a model file, a JSON
 * file, or JSON itself. */
bool request_from_target(const char *target, json_t **ret, Error *error);

bool request_is_suite(const json_t *request);

/* The job of the first operand, with the job options applied. */
bool request_job(const Invocation *invocation, json_t **ret, Error *error);

/* The suite of all operands, which may be ck-nntest datasets too, with the options applied. */
bool request_suite(const Invocation *invocation, json_t **ret, Error *error);
