/* What a row of table.h says beside an operator's usual descriptor, and the 8-bit forms of rows. */
#pragma once

#include "ops/quant.h"

/* A row's operands, and the two numbers of its parameters. */
typedef struct {
    double x, y, z, a, b;
} Reals;

/* The 8-bit arithmetic of two inputs. With x and y the codes less their zero points, it gives the
 * output less its own: in C, and as OpenCL C on the factors `first`, `second` and `sum`. */
typedef struct {
    AddScaling (*scaling)(Quant x, Quant y, Quant output);
    int32_t (*steps)(int32_t x, int32_t y, const AddScaling *scaling);
    const char *opencl;
} PairRule;

/* The same for one input, whose results kernels look up. It gives a code of the output. */
typedef int32_t CodeRule(const Node *node, int32_t x, float input_scale, const Tensor *output);

typedef struct {
    double (*real)(Reals operands);
    int64_t (*integer)(int64_t x, int64_t y, int64_t z); /* NULL for a row that takes none */
    const char *opencl;
    const char *opencl_integer;                /* where it is another */
    double (*error)(Reals operands, double r); /* of the result r, in roundings of a float */

    bool cheap;      /* worth computing again wherever a product reads it */
    bool float_only; /* it has no 8-bit form */
    bool no_floats;
    bool bools;      /* it takes them, as integers */
    bool tests;      /* it gives a bool */
    bool casts;      /* it takes any type, and 8-bit codes as plain numbers */
    bool clamps;     /* it holds x between a and b, and does nothing else */
    bool converts;   /* the output has the type that `to` names */
    MapParams fixed; /* a and b, where it has no fields for them */

    const PairRule *pair;
    CodeRule *code;        /* by default, the code nearest to the real result */
    float output_range[2]; /* that an 8-bit output covers by default, where the row has one */
} ElementWise;

extern const PairRule ADD_CODES, SUB_CODES, MUL_CODES, MAXIMUM_CODES, MINIMUM_CODES, PRELU_CODES;
CodeRule clamp_codes, leaky_relu_codes, hard_swish_codes, requantize_codes;

/* What a node from one 8-bit type to another turns each stored byte into. */
void element_table(const Graph *graph, const Node *node, uint8_t ret_table[256]);

/* The code that a conversion turns a float into. */
int32_t element_quantize(const Node *node, const Tensor *output, float x);

/* What a node that only clamps does; ACTIVATION_NONE if no activation has its bounds. */
Activation node_as_activation(const Node *node);
