/* Small graphs for the tests of passes and of generated data. Any failure fails the test. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#undef fail /* cmocka has one of its own */

#include <cmocka.h>

#include "ops/reference.h"

#define SHAPE(...) ((Shape){COUNT_OF(((int32_t[]){__VA_ARGS__})), {__VA_ARGS__}})
#define AXES(...) ((AxisList){COUNT_OF(((int32_t[]){__VA_ARGS__})), {__VA_ARGS__}})

/* For a call that takes `&error`. */
#define assert_succeeds(call)                                                                      \
    do {                                                                                           \
        Error error = {0};                                                                         \
        if (!(call))                                                                               \
            sketch_abandon(#call, &error);                                                         \
    } while (0)
_Noreturn void sketch_abandon(const char *call, const Error *error);

extern const DType SKETCH_DTYPES[4];
extern const Cancellation NEVER_CANCELLED;

int sketch_input(Graph *graph, const char *name, DType dtype, Shape shape);
int sketch_source(Graph *graph, const char *name, TensorKind kind, TensorRole role, DType dtype,
                  Shape shape);

/* Each gives the index of the new node's output. */
int sketch_node(Graph *graph, const char *name, const Operator *op, Params params, int first,
                int second);
int sketch_unary(Graph *graph, const char *name, const Operator *op, int input);
int sketch_binary(Graph *graph, const char *name, const Operator *op, int first, int second);
int sketch_concat(Graph *graph, const char *name, int first, int second);
int sketch_reshape(Graph *graph, const char *name, int input, Shape shape);
int sketch_permute(Graph *graph, const char *name, int input, AxisList perm);
int sketch_slice(Graph *graph, const char *name, int input, int axis, int32_t begin, int32_t step,
                 int32_t count);
int sketch_join(Graph *graph, const char *name, int axis, const int *inputs, int count);
int sketch_shuffle(Graph *graph, const char *name, int input); /* of two groups of channels */

/* With constants named NAME.weights and NAME.bias. */
int sketch_layer(Graph *graph, const char *name, const Operator *op, Params params, int input);

/* 3x3 with "same" padding. */
int sketch_conv(Graph *graph, const char *name, int input, int32_t filters, Activation activation);

/* A seeded graph of images, in which moves, element-wise nodes and roots meet in any order. */
#define RANDOM_LAYER_COUNT 12
Graph *sketch_at_random(int seed, DType dtype);

Tensor *sketch_tensor(const Graph *graph, const char *name);

/* Runs every node, and leaves each result in its tensor's `data`. */
void sketch_evaluate(Graph *graph);

/* Generates what the graph lacks, optimizes it, and checks that its inputs, outputs and results are
 * as before. `expected`, unless NULL, lists the nodes with their inputs, leaving out constants:
 * "c=conv2d+relu(x) s=softmax(c)", where each name is that of the node's output. */
void assert_optimizes_to(Graph *graph, const char *expected);
void assert_nodes_are(const Graph *graph, const char *expected);
