/* One way to build and launch a user's own kernel, as plain data. */
#pragma once

#include "ops/graph.h"

#define MAX_LAUNCH_DIMENSIONS 3
#define MAX_KERNEL_ARGUMENTS (MAX_NODE_INPUTS + 1)

typedef struct {
    char *options; /* for the compiler, as the job gave them */
    int dimensions;
    size_t global[MAX_LAUNCH_DIMENSIONS];
    size_t local[MAX_LAUNCH_DIMENSIONS]; /* zeros leave the work-group to the driver */
} KernelCandidate;

typedef struct {
    char *source;
    const char *name; /* NULL for the source's only kernel */
    char *macros;     /* the options that describe the arguments, for every candidate */
    KernelCandidate *candidates;
    int candidate_count;
} UserKernel;

/* The tensors that the kernel of a one-operator graph is given, with the output last. */
static inline int user_kernel_arguments(const Graph *graph, int ret[MAX_KERNEL_ARGUMENTS])
{
    int count = 0;
    for (int slot = 0; slot < graph->nodes->input_count; slot++)
        if (graph->nodes->inputs[slot] != NO_TENSOR)
            ret[count++] = graph->nodes->inputs[slot];
    ret[count++] = graph->nodes->output;
    return count;
}

static inline const char *user_kernel_argument_name(const Tensor *tensor)
{
    return tensor->kind == TENSOR_COMPUTED ? "output" : tensor->name;
}
