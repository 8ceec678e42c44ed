#include "ops/operators/support/span.h"

#include <math.h>

#include "base/parallel.h"
#include "ops/half.h"

/* Below this, starting threads costs more than it saves. */
#define MIN_PARALLEL_ELEMENTS 4096

Source input_source(const Evaluation *evaluation, int slot)
{
    const Tensor *input = node_input(evaluation->graph, evaluation->node, slot);
    if (!input)
        return (Source){0};
    return (Source){input->dtype, evaluation->inputs[slot],
                    dtype_is_quantized(input->dtype) ? input->quant.zero_point : 0,
                    slot == 0 ? evaluation->magnitudes
                              : (Magnitudes){evaluation->magnitudes.power}};
}

static inline __attribute__((always_inline)) void
load(Source source, ptrdiff_t offset, ptrdiff_t stride, ptrdiff_t count, float *restrict ret)
{
    if (source.dtype == DTYPE_F32)
        for (ptrdiff_t i = 0; i < count; i++)
            ret[i] = ((const float *)source.data)[offset + i * stride];
    else if (source.dtype == DTYPE_F16)
        for (ptrdiff_t i = 0; i < count; i++)
            ret[i] = half_widen(((const uint16_t *)source.data)[offset + i * stride]);
    else if (source.dtype == DTYPE_QASYMM8)
        for (ptrdiff_t i = 0; i < count; i++)
            ret[i] =
                (float)(((const uint8_t *)source.data)[offset + i * stride] - source.zero_point);
    else if (source.dtype == DTYPE_QASYMM8_SIGNED)
        for (ptrdiff_t i = 0; i < count; i++)
            ret[i] =
                (float)(((const int8_t *)source.data)[offset + i * stride] - source.zero_point);
    else
        for (ptrdiff_t i = 0; i < count; i++)
            ret[i] = (float)element_get(source.dtype, source.data, offset + i * stride);
}

/* A device may flush a subnormal to zero, which this size allows for. An infinity has no rounding
 * error. */
static inline float magnitude_of(float value)
{
    float size = fabsf(value);
    return size > 0 && size < INFINITY ? MAX(size, 0x1p-100F) : 0;
}

static void take_magnitudes(Magnitudes how, int32_t offset, int32_t stride, int32_t count,
                            float *values)
{
    for (int32_t i = 0; i < count; i++)
        values[i] = magnitude_of(values[i]);
    for (int32_t i = 0; how.carried && i < count; i++)
        values[i] += how.gain * how.carried[offset + i * stride];
    for (int32_t i = 0; how.power == 2 && i < count; i++)
        values[i] *= values[i];
}

void span_load(const Source *source, int32_t offset, int32_t stride, int32_t count, float *ret)
{
    /* With a constant stride the loops become vector loads. */
    if (stride == 1)
        load(*source, offset, 1, count, ret);
    else
        load(*source, offset, stride, count, ret);
    if (source->magnitudes.power)
        take_magnitudes(source->magnitudes, offset, stride, count, ret);
}

DType stored_dtype(const Evaluation *evaluation)
{
    return evaluation->magnitudes.power ? DTYPE_F32 : evaluated_output(evaluation)->dtype;
}

void span_store(const Evaluation *evaluation, int32_t offset, int32_t count, const float *values)
{
    DType dtype = stored_dtype(evaluation);
    void *output = evaluation->output;
    if (dtype == DTYPE_F32)
        memcpy((float *)output + offset, values, count * sizeof *values);
    else if (dtype == DTYPE_F16)
        for (ptrdiff_t i = 0; i < count; i++)
            ((uint16_t *)output)[offset + i] = half_narrow(values[i]);
    else
        for (ptrdiff_t i = 0; i < count; i++)
            ((uint8_t *)output)[offset + i] = (uint8_t)(int32_t)values[i];
}

typedef struct {
    int32_t length, spans_per_row;
    SpanFunction *function;
    const void *context;
} Cover;

static void cover_range(void *context, int64_t begin, int64_t end)
{
    const Cover *cover = context;
    for (int32_t i = (int32_t)begin; i < end; i++) {
        Span span = {.row = i / cover->spans_per_row, .begin = i % cover->spans_per_row * SPAN};
        span.count = MIN(cover->length - span.begin, SPAN);
        span.offset = span.row * cover->length + span.begin;
        cover->function(cover->context, span);
    }
}

void for_each_span(int threads, const Shape *shape, SpanFunction *function, const void *context)
{
    int64_t elements = shape_elements(shape);
    int32_t length = last_dimension(shape);
    Cover cover = {length, DIV_UP(length, SPAN), function, context};
    parallel_for(elements < MIN_PARALLEL_ELEMENTS ? 1 : threads,
                 elements / length * cover.spans_per_row, cover_range, &cover);
}

View broadcast_view(const Shape *input, const Shape *shape)
{
    View view = view_dense(shape_elements(input));
    view_broadcast(&view, input, shape);
    return view;
}
