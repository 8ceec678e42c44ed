/* A tensor as a model file sees it: a view of a graph's tensor, or of constant data.
 *
 * Transposing or reshaping a value only changes the view. Elements move when an operator needs
 * them in an order in which they are not stored, so layout changes that cancel cost nothing. */
#pragma once

#include "ops/graph.h"

/* Part of an axis: `size` elements that are stored `stride` elements apart. */
typedef struct {
    int32_t size;
    int64_t stride;
} Run;

typedef struct {
    const char *name;

    /* Outermost first. Each axis is the product of some consecutive runs, and none has size 1. */
    Run runs[MAX_RANK];
    int run_count;

    Shape shape; /* rank 0 is a scalar; only a constant can have an empty axis */
    DType dtype;
    TensorRole role;
    int tensor;     /* NO_TENSOR for a constant */
    bool exclusive; /* the model reads `tensor` through this value alone, and once */

    /* Of a constant. */
    Quant quant;
    int32_t channel_count;
    const float *channel_scales;
    const void *data; /* not always aligned */
} Value;

Value value_of_tensor(const Graph *graph, int tensor);
Value value_of_data(const char *name, DType dtype, const Shape *shape, const void *data);

static inline bool value_is_constant(const Value *value)
{
    return value->tensor == NO_TENSOR;
}

/* Whether its elements are stored in row-major order. */
bool value_is_dense(const Value *value);

/* `order` is a permutation of the value's axes, as in NumPy. */
Value value_transposed(const Value *value, const AxisList *order);

/* False if the elements would have to move. The counts of elements must be equal. */
bool value_try_reshape(const Value *value, const Shape *shape, Value *ret);

/* With axes of size 1 in front, up to `rank`. */
Value value_with_rank(const Value *value, int rank);

/* The index in `runs` of the first run of `axis`, or of the next axis that has one. */
int value_first_run(const Value *value, int axis);

/* A constant's elements, by row-major index. */
const void *value_element(const Value *value, int64_t index);
double value_real(const Value *value, int64_t index);
int64_t value_integer(const Value *value, int64_t index); /* saturates */
void value_copy(const Value *value, void *dense);

AxisList order_identity(int rank);
AxisList order_moving_last(int rank, int axis);
AxisList order_inverse(const AxisList *order);

/* The product of the dimensions from `first` up to, but without, `end`. */
int64_t shape_span(const Shape *shape, int first, int end);
