/* The reference works on spans: short runs of elements, held as floats whatever their type.
 * Floats hold 8-bit codes and their products exactly, so one loop serves all four types. */
#pragma once

#include "ops/operator.h"
#include "ops/quant.h"

#define SPAN 256

typedef struct {
    DType dtype; /* integers lose what a float cannot hold */
    const void *data;
    int32_t zero_point; /* taken off each code */
    Magnitudes magnitudes;
} Source;

Source input_source(const Evaluation *evaluation, int slot);
void span_load(const Source *source, int32_t offset, int32_t stride, int32_t count, float *ret);

/* The output's type, which is f32 for magnitudes. */
DType stored_dtype(const Evaluation *evaluation);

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

/* Where an input's elements lie, if it is broadcast to `shape`. */
View broadcast_view(const Shape *input, const Shape *shape);

static inline const Tensor *evaluated_input(const Evaluation *evaluation, int slot)
{
    return &evaluation->graph->tensors[evaluation->node->inputs[slot]];
}

static inline const Tensor *evaluated_output(const Evaluation *evaluation)
{
    return &evaluation->graph->tensors[evaluation->node->output];
}
