/* What an operator means. Its descriptor says all that other code may ask of it, so that code asks
 * for a property and not for a name. Validation, /v1/ops and the OpenAPI text come from it too. */
#pragma once

#include "ops/graph.h"
#include "ops/operators/elementwise/elementwise.h"
#include "ops/view.h"

/* Makes the reference add up the sizes of its terms: each input x is read as
 * (|x| + carried * gain)^power, and the output is f32 and is not clamped. */
typedef struct {
    int power; /* 0 for a plain evaluation, else 1 or 2 */
    const float *carried;
    float gain; /* `carried` belongs to the first input, and may be NULL */
} Magnitudes;

/* One run of a node on the host. All data is in logical order. */
typedef struct {
    const Graph *graph;
    const Node *node;
    const void *inputs[MAX_NODE_INPUTS]; /* NULL where the node has none */
    void *output;
    int threads; /* the result is the same for any number */
    Magnitudes magnitudes;
} Evaluation;

/* How a kernel adds up its float products. It may take them in any order. */
typedef enum {
    SUM_IN_FLOAT,
    SUM_IN_HALF,       /* up to 16 at a time, before they join a float sum */
    SUM_BY_WINOGRAD,   /* over transformed patches, in float */
    SUM_OF_CODES,      /* of an input rounded to 8 bits; see block_rounding.h */
    SUM_OF_WIDE_CODES, /* likewise to 16 bits */
} Summation;

static inline bool rounds_to_codes(Summation summation)
{
    return summation == SUM_OF_CODES || summation == SUM_OF_WIDE_CODES;
}

/* Asks how far each element of a right kernel's output may lie from the reference's. */
typedef struct {
    const Evaluation *expected; /* with its output */

    /* The same bounds for the inputs that were computed in the same launch; else NULL. */
    const float *carried[MAX_NODE_INPUTS];
    Summation summation;
    float *bounds; /* zeroed, for the answer */
} Bounding;

typedef enum {
    KIND_ELEMENT_WISE = 1, /* each output depends on the inputs at its own position */
    KIND_WINDOW,           /* on the pixels around it */
    KIND_PRODUCT,          /* on a row of one input and a column of another */
    KIND_REDUCTION,        /* on all the elements along some axes */
    KIND_MOVEMENT,         /* it is a copy of one input element, or a constant */
} OperatorKind;

/* What an input is for, and so which values make sense in it. */
typedef enum {
    USE_ANY = 1,
    USE_NONZERO,
    USE_POSITIVE,
    USE_ABOVE_ONE,
    USE_CONDITION, /* an operator job makes it bool */
    USE_INDEX,     /* along the axis `gather.axis` of the first input */
    USE_WEIGHTS,   /* multiplied with the first input, and summed */
    USE_BIAS,      /* added to that sum */
    USE_PACKED,    /* the bytes of the matrix that the parameters `packed` describe */
    USE_POSITION,  /* of the first input's first row in a sequence; see `cache.usual_position` */
} InputUse;

#define LISTED_INPUTS 5

/* What becomes of an 8-bit input's scale and zero point. */
typedef enum {
    SCALE_OWN = 1, /* the output has its own */
    SCALE_KEPT,    /* the output must have the first input's */
    SCALE_SHARED,  /* it may have its own, but with its inputs' it only copies or compares codes */
    SCALE_ACCUMULATED, /* a 32-bit sum of products is rescaled, by channel if the weights are */
} ScaleRule;

/* An input that a front end makes when a job leaves it out: weights, a bias, a second operand. */
typedef struct {
    const char *name; /* its key in a job's `tensors`; NULL if these parameters leave it out */
    TensorKind kind;
    TensorRole role;
    DType dtype;
    Shape shape;
} Operand;

/* A test fails for an operator that leaves out anything above the optional part. */
struct Operator {
    const char *name;
    const char *summary;
    const char *example; /* a runnable job, as JSON text */
    OperatorKind kind;
    const Field *fields; /* over Params */
    int min_inputs, max_inputs;
    InputUse uses[LISTED_INPUTS]; /* further inputs are like the last listed */
    ScaleRule scale_rule;

    /* Checks the node, completes its parameters, and sets the output's type, shape and, where the
     * operator fixes it, quantization. The output starts with the first input's type and shape.
     * Error pointers are relative to a job: "/params/kernel". */
    bool (*infer)(const Graph *graph, Node *node, Tensor *output, Error *error);

    int64_t (*macs)(const Graph *graph, const Node *node);
    bool (*reference)(const Evaluation *evaluation, Error *error);

    /* For an output that is not exact: its own rounding, and what it makes of `carried`. */
    bool (*bound)(const Bounding *bounding, Error *error);

    /* The rest is optional: only some operators have such a thing. */

    /* Describes input `slot` (1 and up), given the first. */
    bool (*operand)(const Params *params, const Tensor *first, int slot, Operand *ret,
                    Error *error);

    /* Refuses quantization that the arithmetic cannot honour. */
    bool (*check_quantization)(const Graph *graph, const Node *node, Error *error);

    /* For an operator that sums products: what rescales an output channel's 8-bit sums. */
    Multiplier (*multiplier)(const Graph *graph, const Node *node, int32_t channel);

    /* For an operator that touches only a part of some operand: what it reads and writes. */
    int64_t (*moved_bytes)(const Graph *graph, const Node *node);

    ElementWise row; /* for KIND_ELEMENT_WISE */

    /* Turns a view of the input into one of the output; false if elements must move. Where the
     * operator loses no element, `unview` goes the other way. */
    bool (*view)(const Graph *graph, const Node *node, View *view);
    bool (*unview)(const Graph *graph, const Node *node, View *view);

    /* It lays its inputs side by side: turns a view of the output into the part for one. */
    bool (*part)(const Graph *graph, const Node *node, int slot, View *view);

    /* The axes of an input along which one output draws on several places, as bits. Without it they
     * are none for an element-wise operator or a movement, and otherwise all but `batch_axis`. */
    unsigned (*mixed_axes)(const Graph *graph, const Node *node, int slot);

    /* Whether one kernel can compute `node` along with `other`, which has the same operator and the
     * same first input. */
    bool (*is_twin)(const Node *node, const Node *other);

    bool takes_norm;    /* its kernels can apply an f32 rms_norm to their first input */
    bool headless;      /* its bound cannot carry an input's error, so nothing is fused before it */
    bool only_reshapes; /* the elements keep their order */
    bool has_many_constants; /* a function of x alone, made of several long polynomials */
    bool weights_by_column;  /* an output channel is a column of the weights, not a row */
    int batch_axis;          /* of its first input, where that is not axis 0 */

    /* For generated data: by how much the weights of the layer before this one multiply the mean
     * square of their input, if not by 1, and the scale that suits an 8-bit input. */
    double gain_before;
    double (*input_scale)(const Graph *graph, const Node *node);
};

#define OPERATOR(name) extern const Operator op_##name;
#include "ops/operators/list.h"
#undef OPERATOR

extern const Operator *const OPERATORS[]; /* ends with NULL */

/* In any letter case. The error suggests the nearest name. */
bool operator_find(const char *name, const Operator **ret, Error *error);

/* The operator's default parameters, for code that builds nodes. */
Params operator_defaults(const Operator *op);

InputUse operator_use(const Operator *op, int slot);

static inline bool use_is_restricted(InputUse use)
{
    return use == USE_NONZERO || use == USE_POSITIVE || use == USE_ABOVE_ONE;
}

/* Whether INPUT_WEIGHTS and INPUT_BIAS make an accumulator: convolutions and fully_connected. */
static inline bool node_accumulates(const Node *node)
{
    return node->op->scale_rule == SCALE_ACCUMULATED;
}

unsigned node_mixed_axes(const Graph *graph, const Node *node, int slot);

/* A `mixed_axes` hook for an operator that works along its inputs' last axis. */
unsigned last_axis_only(const Graph *graph, const Node *node, int slot);

/* A `macs` hook for an operator that sums no products. */
int64_t no_macs(const Graph *graph, const Node *node);
