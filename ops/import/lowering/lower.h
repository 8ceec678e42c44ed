/* Layers that both file formats have, on values. Axes are the model's own; each function works in
 * the order in which its operands are stored, and folds constants. `ret` may be an operand. */
#pragma once

#include "ops/import/lowering/importer.h"

/* The elements begin, begin + step, ... of an axis. */
typedef struct {
    int32_t begin, step, count;
} AxisRange;

/* As a slice in Python. The step is not 0. */
AxisRange axis_range(int32_t size, int64_t start, int64_t end, int64_t step);

/* The order of axes in which to run an operator that takes any: channels last, if that is how one
 * of the values is stored. */
AxisList storage_order(const Importer *importer, const Value *values, int count);

/* Reads up to `capacity` whole numbers that must be known at import, such as a shape. */
bool lower_integers(Importer *importer, const Value *value, const char *what, int capacity,
                    int64_t *ret_numbers, int *ret_count);
/* The same, for exactly `count` numbers. */
bool lower_exact_integers(Importer *importer, const Value *value, const char *what, int count,
                          int64_t *ret_numbers);
bool lower_require_constant(Importer *importer, const Value *value, const char *what);

/* A set of axes, with bit i for axis i. */
bool lower_axis_set(Importer *importer, const int64_t *axes, int count, int rank, unsigned *ret);

/* Views. One of `dims` may be -1; a first one that is the model's batch follows the job's. */
bool lower_reshape(Importer *importer, const Value *x, const Shape *shape, Value *ret);
bool lower_reshape_to(Importer *importer, const Value *x, const int64_t *dims, int rank,
                      Value *ret);
bool lower_transpose(Importer *importer, const Value *x, const int64_t *axes, int count,
                     Value *ret);
bool lower_squeeze(Importer *importer, const Value *x, unsigned axes, Value *ret);
bool lower_unsqueeze(Importer *importer, const Value *x, const int64_t *axes, int count,
                     Value *ret);
unsigned unit_axes(const Shape *shape);

/* Splits x into the axes `parts`, transposes those by `order`, and joins them as `result`. */
bool lower_shuffle(Importer *importer, const Value *x, const int64_t *parts, const AxisList *order,
                   const int64_t *result, int result_rank, Value *ret);
/* On N,H,W,C. `channels_first` is ONNX's CRD mode. */
bool lower_depth_to_space(Importer *importer, const Value *x, int64_t block, bool channels_first,
                          Value *ret);
bool lower_space_to_depth(Importer *importer, const Value *x, int64_t block, Value *ret);

/* Moves. */
bool lower_slice(Importer *importer, const Value *x, const AxisRange *ranges, Value *ret);
bool lower_slice_axis(Importer *importer, const Value *x, int axis, AxisRange range, Value *ret);
bool lower_split(Importer *importer, const Value *x, int axis, const int64_t *sizes, int count,
                 Value *ret_parts);
bool lower_concat(Importer *importer, const Value *parts, int count, int64_t axis, Value *ret);
/* A negative amount crops. `params` has the fill. */
bool lower_pad(Importer *importer, const Value *x, const int64_t *before, const int64_t *after,
               const Params *params, Value *ret);
bool lower_tile(Importer *importer, const Value *x, const Value *repeats, Value *ret);
bool lower_broadcast(Importer *importer, const Value *x, const Shape *shape, Value *ret);
bool lower_common_shape(Importer *importer, const Shape *a, const Shape *b, Shape *ret);

/* Picking by indices, which need not be constant. */
bool lower_gather(Importer *importer, const Value *x, const Value *indices, int64_t axis,
                  Value *ret);
bool lower_gather_elements(Importer *importer, const Value *x, const Value *indices, int64_t axis,
                           Value *ret);
/* The last axis of the indices holds coordinates for x's axes from `batch_axes` on. */
bool lower_gather_nd(Importer *importer, const Value *x, const Value *indices, int64_t batch_axes,
                     Value *ret);
bool lower_flat_indices(Importer *importer, const Shape *shape, const Value *indices,
                        int64_t batch_axes, Value *ret);
/* The reverse of lower_gather_elements, or of lower_gather with a list of indices. `merge`
 * is the reduction that joins an element and its updates; with NULL the last update replaces it. An
 * index out of range changes nothing. */
bool lower_scatter(Importer *importer, const Value *x, const Value *indices, const Value *updates,
                   int64_t axis, const Operator *merge, Value *ret);
/* Whether each place along a new axis is the index there. */
bool lower_one_hot(Importer *importer, const Value *indices, int64_t depth, int64_t axis,
                   Value *ret);

/* Arithmetic. NULL `params` are the operator's defaults. */
/* 8-bit operands are widened for an operator that has no 8-bit form, or if they are plain integers.
 * Operands broadcast. */
bool lower_map(Importer *importer, const Operator *op, const Params *params, const Value *operands,
               Value *ret);
bool lower_cast(Importer *importer, const Value *x, DType dtype, Value *ret);
/* The same codes in a tensor that has this quantization. */
bool lower_reinterpret(Importer *importer, const Value *x, Quant quant, Value *ret);
/* From 8 bits to f32, or to i32 if they are plain integers; and back. Other types stay. */
bool lower_widen(Importer *importer, const Value *x, Value *ret);
bool lower_narrow(Importer *importer, const Value *x, DType dtype, Value *ret);
bool lower_power(Importer *importer, const Value *x, const Value *exponent, Value *ret);
bool lower_unary(Importer *importer, const Operator *op, const Params *params, const Value *x,
                 Value *ret);
bool lower_binary(Importer *importer, const Operator *op, const Params *params, const Value *a,
                  const Value *b, Value *ret);
/* The same on floats, but a constant for each channel goes into the weights or the bias of the
 * layer that made the other operand, where nothing else reads that. */
bool lower_binary_folding(Importer *importer, const Operator *op, const Value *a, const Value *b,
                          Value *ret);
bool lower_scale(Importer *importer, const Value *x, float factor, Value *ret);
/* An operator that works along the last axis, along another. */
bool lower_along_axis(Importer *importer, const Operator *op, const Params *params, const Value *x,
                      int axis, Value *ret);
bool lower_reduce(Importer *importer, const Operator *op, const Value *x, unsigned axes,
                  bool keep_dims, Value *ret);
/* What a reduction makes of no terms. */
double reduction_identity(const Operator *op);
/* arg_max or arg_min. */
bool lower_search(Importer *importer, const Operator *op, const Value *x, int64_t axis,
                  const Params *params, Value *ret);
bool lower_cumsum(Importer *importer, const Value *x, int64_t axis, bool exclusive, bool reverse,
                  Value *ret);
bool lower_top_k(Importer *importer, const Value *x, int64_t axis, const Params *params,
                 Value *ret_values, Value *ret_indices);
bool lower_log_softmax(Importer *importer, const Value *x, unsigned axes, Value *ret);

/* Products. As NumPy's matmul; with `keeps_sums`, of 8-bit operands. */
bool lower_matmul(Importer *importer, const Value *a, const Value *b, bool keeps_sums, Value *ret);
/* x is [rows,k] and the weights are [units,k]. `bias` and `params` may be NULL. */
bool lower_fully_connected(Importer *importer, const Value *x, const Value *weights,
                           const Value *bias, const Params *params, Value *ret);

/* Packed weights as floats; other values stay. Only lower_matmul's second operand, lower_gather's
 * first and lower_transpose's may be packed. */
bool lower_unpack(Importer *importer, const Value *x, Value *ret);
/* The floats of those rows of a dense, packed matrix that a list names. */
bool lower_packed_rows(Importer *importer, const Value *x, const Value *rows, Value *ret);

/* Dynamic quantization: floats become codes by their range over some axes, which the scales and the
 * i32 zero points keep with size 1. The codes have a scale of 1 and a zero point of 0 in the graph.
 */
typedef struct {
    Value codes, scales, zero_points;
} Quantized;

bool lower_dynamic_quantize(Importer *importer, const Value *x, unsigned axes, DType dtype,
                            bool symmetric, Quantized *ret);

/* Adds the node that sums the products of two 8-bit values and keeps the sums. */
typedef bool SumEmitter(void *context, const Value *x, const Value *weights, Value *ret);

/* The i32 sums of (x - x_zero) * (weights - weight_zero). Either zero point may be NULL; one with
 * several elements broadcasts against the sums. */
bool lower_integer_product(Importer *importer, const Value *x, const Value *x_zero,
                           const Value *weights, const Value *weight_zero, SumEmitter *emit,
                           void *context, Value *ret);

/* Constants. */
bool constant_of_integers(Importer *importer, DType dtype, const Shape *shape,
                          const int64_t *numbers, Value *ret);
bool constant_of_dims(Importer *importer, DType dtype, const int32_t *dims, int count, Value *ret);
bool constant_cast(Importer *importer, const Value *x, DType dtype, Value *ret);
bool constant_scalar(Importer *importer, DType dtype, double number, Value *ret);
bool constant_filled(Importer *importer, DType dtype, const Shape *shape, double number,
                     Value *ret);
bool constant_range(Importer *importer, const Value *start, const Value *limit, const Value *step,
                    Value *ret);
/* `scales` and `zero_points` (may be NULL) have one element, or one for each index of `axis`. */
bool constant_dequantize(Importer *importer, const Value *x, const Value *scales,
                         const Value *zero_points, int axis, Value *ret);
/* A constant of zeros like `x`, but with `size` indices along an axis. */
bool constant_resized(Importer *importer, const Value *x, int axis, int64_t size, Value *ret,
                      void **ret_data);
/* Copies what lies at one index of an axis into a dense constant with the same other axes. */
void constant_copy_plane(const Value *source, int axis, int32_t index, const Value *target,
                         void *target_data, int32_t target_index);
