/* The reference works on spans: short runs of elements, held as floats whatever their type.
 * Floats hold 8-bit codes and their products exactly, so one loop serves all four types. */
#pragma once

#include "ops/operator.h"
#include "ops/quant.h"

#define SPAN 256

typedef struct {
    DType dtype; /* a float or 8-bit type */
    const void *data;
    int32_t zero_point; /* taken off each code */
} Source;

Source input_source(const Evaluation *evaluation, int slot);
void span_load(const Source *source, int32_t offset, int32_t stride, int32_t count, float *ret);

/* For an 8-bit type the values must be whole and in range. */
void span_store(const Evaluation *evaluation, int32_t offset, int32_t count, const float *values);

/* A NaN stays one. */
static inline float clamp_real(float value, RealRange range)
{
    value = value < range.low ? range.low : value;
    return value > range.high ? range.high : value;
}

typedef struct {
    int32_t row;          /* the row-major position among all axes but the last */
    int32_t begin, count; /* along the last axis; at most SPAN */
    int32_t offset;       /* of its first element in the tensor */
} Span;

typedef void SpanFunction(const void *context, Span span);

/* Covers a tensor of this shape with spans, in parallel. */
void for_each_span(int threads, const Shape *shape, SpanFunction *function, const void *context);

/* How far a step along each axis of some shape moves in a tensor's data. */
typedef struct {
    int32_t steps[MAX_RANK];
} Strides;

/* Those of a tensor of `shape` that is broadcast to `rank` axes: 0 along an axis of size 1. */
Strides broadcast_strides(const Shape *shape, int rank);

/* Where the element at a row-major position of `shape` lies. */
int32_t strided_offset(const Shape *shape, const Strides *strides, int32_t position);

static inline int32_t last_dimension(const Shape *shape)
{
    return shape->dims[shape->rank - 1];
}

static inline const Tensor *evaluated_input(const Evaluation *evaluation, int slot)
{
    return &evaluation->graph->tensors[evaluation->node->inputs[slot]];
}

static inline const Tensor *evaluated_output(const Evaluation *evaluation)
{
    return &evaluation->graph->tensors[evaluation->node->output];
}
