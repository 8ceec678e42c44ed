/* A tensor as a model file sees it: a view of a graph's tensor, or of constant data.
 *
 * Transposing or reshaping a value only changes the view. Elements move when an operator needs
 * them in an order in which they are not stored, so layout changes that cancel cost nothing. */
#pragma once

#include "ops/graph.h"
#include "ops/view.h"

typedef struct BlockWeights BlockWeights;

typedef struct {
    const char *name;
    View view;   /* no run straddles two axes; a tensor is seen whole */
    Shape shape; /* rank 0 is a scalar; only a constant can have an empty axis */
    DType dtype;
    TensorRole role;
    int tensor;     /* NO_TENSOR for a constant */
    bool exclusive; /* the model reads `tensor` through this value alone, and once */

    /* Of a constant. Floats have scales if they were made from codes, and are multiples of those.
     */
    bool is_4_bit; /* its 8-bit codes were 4-bit ones in the file */
    Quant quant;
    int32_t channel_count;
    const float *channel_scales;
    const void *data;           /* not always aligned */
    const BlockWeights *blocks; /* in place of `data`, for a matrix; see lower_unpack */
} Value;

/* Weights [units, terms] as block_matmul takes them, which a dense value sees in that order. The
 * zero points may have no name. */
struct BlockWeights {
    Value codes, scales, zero_points;
    int32_t bits, block;
};

Value value_of_tensor(const Graph *graph, int tensor);
Value value_of_data(const char *name, DType dtype, const Shape *shape, const void *data);

static inline bool value_is_constant(const Value *value)
{
    return value->tensor == NO_TENSOR;
}

static inline bool value_is_empty(const Value *value)
{
    return shape_elements(&value->shape) == 0;
}

static inline bool value_is_number(const Value *value)
{
    return value_is_constant(value) && shape_elements(&value->shape) == 1;
}

/* Whether its elements are stored in row-major order. */
bool value_is_dense(const Value *value);

/* `order` is a permutation of the value's axes, as in NumPy. */
Value value_transposed(const Value *value, const AxisList *order);

/* False if the elements would have to move. The counts of elements must be equal. */
bool value_try_reshape(const Value *value, const Shape *shape, Value *ret);

/* With axes of size 1 in front, up to `rank`. */
Value value_with_rank(const Value *value, int rank);

/* The runs of one of its axes. */
View value_axis(const Value *value, int axis);

/* A constant's elements, by row-major index. */
const void *value_element(const Value *value, int64_t index);
double value_real(const Value *value, int64_t index);
int64_t value_integer(const Value *value, int64_t index); /* saturates */
bool value_is_uniform(const Value *value); /* a constant whose elements, at least one, are equal */
void value_copy(const Value *value, void *dense);
