/* What an operator means: its parameters, shape, cost and reference arithmetic.
 * Validation, /v1/ops and the OpenAPI text all come from these descriptors. */
#pragma once

#include "ops/graph.h"

/* One run of a node on the host. All data is in logical order. */
typedef struct {
    const Graph *graph;
    const Node *node;
    const void *inputs[MAX_NODE_INPUTS]; /* NULL where the node has none */
    void *output;
    int threads; /* the result is the same for any number */
} Evaluation;

/* An input that a front end makes when a job leaves it out: weights, a bias, a second operand. */
typedef struct {
    const char *name; /* its key in a job's `tensors`; NULL if these parameters leave it out */
    TensorKind kind;
    TensorRole role;
    DType dtype;
    Shape shape;
} Operand;

struct Operator {
    const char *name;
    const char *summary;
    const char *example; /* a runnable job, as JSON text */
    const Field *fields; /* over Params */
    int min_inputs, max_inputs;

    /* Describes input `slot` (1 and up), given the first. NULL for operators with one input. */
    bool (*operand)(const Params *params, const Tensor *first, int slot, Operand *ret,
                    Error *error);

    /* Checks the node, completes its parameters, and sets the output's type, shape and, where the
     * operator fixes it, quantization. The output starts with the first input's type and shape.
     * Error pointers are relative to a job: "/params/kernel". */
    bool (*infer)(const Graph *graph, Node *node, Tensor *output, Error *error);

    /* Whether an 8-bit output has the quantization of the first input. */
    bool keeps_quantization;

    /* Whether its 8-bit weights may have a scale for each output channel. */
    bool channel_scales;

    /* Optional: refuses quantization that the arithmetic cannot honour. */
    bool (*check_quantization)(const Graph *graph, const Node *node, Error *error);

    int64_t (*macs)(const Graph *graph, const Node *node); /* optional */
    bool (*reference)(const Evaluation *evaluation, Error *error);
};

#define OPERATOR(name) extern const Operator op_##name;
#include "ops/operators/list.h"
#undef OPERATOR

extern const Operator *const OPERATORS[]; /* ends with NULL */

/* In any letter case. The error suggests the nearest name. */
bool operator_find(const char *name, const Operator **ret, Error *error);

/* The operator's default parameters, for code that builds nodes. */
Params operator_defaults(const Operator *op);
