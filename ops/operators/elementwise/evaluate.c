#include "ops/operators/elementwise/evaluate.h"

#include <math.h>

#include "ops/half.h"
#include "ops/operators/support/bounds.h"

#define MAX_OPERANDS 3

typedef struct {
    const Evaluation *evaluation;
    const Bounding *bounding;
    const ElementWise *row;
    int operands;
    View views[MAX_OPERANDS]; /* of the inputs, broadcast to the output */
    uint8_t table[256];
    AddScaling scaling;
} Mapping;

static Mapping mapping_of(const Evaluation *evaluation)
{
    const Operator *op = evaluation->node->op;
    Mapping mapping = {evaluation, NULL, &op->row, op->min_inputs};
    for (int slot = 0; slot < mapping.operands; slot++)
        mapping.views[slot] = broadcast_view(&evaluated_input(evaluation, slot)->shape,
                                             &evaluated_output(evaluation)->shape);
    return mapping;
}

/* Where a span's elements lie in an input: the first, and the step to each next one. */
static Run place_of(const Mapping *mapping, int slot, Span span, int32_t *ret_first)
{
    const View *view = &mapping->views[slot];
    *ret_first = view_offset(view, span.offset);
    return view->count ? view->runs[view->count - 1] : (Run){1, 0};
}

/* Spans may be as long as the innermost runs of all the inputs allow. */
static void cover(const Mapping *mapping, SpanFunction *function)
{
    int32_t elements = (int32_t)shape_elements(&evaluated_output(mapping->evaluation)->shape);
    int32_t length = elements, first;
    for (int slot = 0; slot < mapping->operands; slot++)
        length = MIN(length, place_of(mapping, slot, (Span){0}, &first).size);
    for_each_span(mapping->evaluation->threads, &(Shape){2, {elements / length, length}}, function,
                  mapping);
}

/* Codes come less their zero point. */
static void load_operands(const Mapping *mapping, Span span, float ret[MAX_OPERANDS][SPAN])
{
    for (int slot = 0; slot < MAX(mapping->operands, 1); slot++) {
        Source source = input_source(mapping->evaluation, slot);
        int32_t first, step = place_of(mapping, slot, span, &first).stride;
        span_load(&source, first, step, span.count, ret[slot]);
    }
}

static Reals reals_at(const Mapping *mapping, float operands[MAX_OPERANDS][SPAN], int32_t i)
{
    const MapParams *map = &mapping->evaluation->node->params.map;
    const Tensor *input = evaluated_input(mapping->evaluation, 0);
    float scale = dtype_is_quantized(input->dtype) ? input->quant.scale : 1;
    return (Reals){operands[0][i] * scale, mapping->operands > 1 ? operands[1][i] : 0,
                   mapping->operands > 2 ? operands[2][i] : 0, map->a, map->b};
}

static void map_reals(const void *context, Span span)
{
    const Mapping *mapping = context;
    const Node *node = mapping->evaluation->node;
    const Tensor *output = evaluated_output(mapping->evaluation);
    RealRange bounds = activation_bounds(node->params.activation);
    float operands[MAX_OPERANDS][SPAN], results[SPAN];
    load_operands(mapping, span, operands);
    for (int32_t i = 0; i < span.count; i++)
        results[i] = clamp_real((float)mapping->row->real(reals_at(mapping, operands, i)), bounds);
    for (int32_t i = 0; dtype_is_quantized(output->dtype) && i < span.count; i++)
        results[i] = (float)element_quantize(node, output, results[i]);
    span_store(mapping->evaluation, span.offset, span.count, results);
}

static void map_pairs(const void *context, Span span)
{
    const Mapping *mapping = context;
    const Tensor *output = evaluated_output(mapping->evaluation);
    CodeRange codes = activation_codes(mapping->evaluation->node->params.activation, output->dtype,
                                       output->quant);
    float operands[MAX_OPERANDS][SPAN] = {{0}}, results[SPAN];
    load_operands(mapping, span, operands);
    for (int32_t i = 0; i < span.count; i++) {
        int32_t steps = mapping->row->pair->steps((int32_t)operands[0][i], (int32_t)operands[1][i],
                                                  &mapping->scaling);
        results[i] = (float)clamp_code((int64_t)output->quant.zero_point + steps, codes);
    }
    span_store(mapping->evaluation, span.offset, span.count, results);
}

static void map_bytes(const void *context, Span span)
{
    const Mapping *mapping = context;
    const uint8_t *bytes = mapping->evaluation->inputs[0];
    for (int32_t i = span.offset; i < span.offset + span.count; i++)
        ((uint8_t *)mapping->evaluation->output)[i] = mapping->table[bytes[i]];
}

static void map_integers(const void *context, Span span)
{
    const Mapping *mapping = context;
    const Evaluation *evaluation = mapping->evaluation;
    for (int32_t i = span.offset; i < span.offset + span.count; i++) {
        int64_t operands[MAX_OPERANDS] = {0};
        for (int slot = 0; slot < mapping->operands; slot++)
            operands[slot] = element_get_integer(evaluated_input(evaluation, slot)->dtype,
                                                 evaluation->inputs[slot],
                                                 view_offset(&mapping->views[slot], i));
        element_set_integer(evaluated_output(evaluation)->dtype, evaluation->output, i,
                            mapping->row->integer(operands[0], operands[1], operands[2]));
    }
}

/* A float that no integer holds saturates, at 32 bits for the narrower types, and a NaN is 0. */
static void map_to_integers(const void *context, Span span)
{
    const Mapping *mapping = context;
    DType dtype = evaluated_output(mapping->evaluation)->dtype;
    float operands[MAX_OPERANDS][SPAN];
    load_operands(mapping, span, operands);
    for (int32_t i = 0; i < span.count; i++) {
        float real = (float)mapping->row->real(reals_at(mapping, operands, i));
        int64_t whole = dtype == DTYPE_BOOL ? real != 0 : element_get_integer(DTYPE_F32, &real, 0);
        element_set_integer(dtype, mapping->evaluation->output, span.offset + i,
                            dtype == DTYPE_I64 ? whole : CLAMP(whole, INT32_MIN, INT32_MAX));
    }
}

bool element_wise_reference(const Evaluation *evaluation, Error *error)
{
    (void)error;
    Mapping mapping = mapping_of(evaluation);
    const Tensor *x = evaluated_input(evaluation, 0), *output = evaluated_output(evaluation);
    bool plain_codes = mapping.row->casts;
    if (!dtype_is_float(x->dtype) && (plain_codes || !dtype_is_quantized(x->dtype))) {
        cover(&mapping, map_integers);
    } else if (!dtype_is_float(output->dtype) &&
               (plain_codes || !dtype_is_quantized(output->dtype))) {
        cover(&mapping, map_to_integers);
    } else if (dtype_is_float(x->dtype) || dtype_is_float(output->dtype)) {
        cover(&mapping, map_reals);
    } else if (mapping.row->pair) {
        mapping.scaling = mapping.row->pair->scaling(
            x->quant, evaluated_input(evaluation, 1)->quant, output->quant);
        cover(&mapping, map_pairs);
    } else {
        element_table(evaluation->graph, evaluation->node, mapping.table);
        cover(&mapping, map_bytes);
    }
    return true;
}

/* How far from its rounded self a float can be stored as a half, if it may be `error` off. */
static double half_distance(double value, double error)
{
    double stored = half_widen(half_narrow((float)value));
    double low = half_widen(half_narrow((float)(value - error)));
    double high = half_widen(half_narrow((float)(value + error)));
    return low == high ? 0 : fmax(high - stored, stored - low);
}

/* Near a pole, the ends of an operand's range do not bound the values between them. */
static void unbound_poles(const Mapping *mapping, Span span, float operands[MAX_OPERANDS][SPAN])
{
    for (int slot = 0; slot < mapping->operands; slot++) {
        const float *carried = mapping->bounding->carried[slot];
        if (!carried || !use_is_restricted(operator_use(mapping->evaluation->node->op, slot)))
            continue;
        int32_t first, step = place_of(mapping, slot, span, &first).stride;
        for (int32_t i = 0; i < span.count; i++)
            if (fabsf(operands[slot][i]) < carried[first + i * step])
                mapping->bounding->bounds[span.offset + i] = INFINITY;
    }
}

static void bound_reals(const void *context, Span span)
{
    const Mapping *mapping = context;
    bool halves = evaluated_output(mapping->evaluation)->dtype == DTYPE_F16;
    float operands[MAX_OPERANDS][SPAN], *bounds = &mapping->bounding->bounds[span.offset];
    load_operands(mapping, span, operands);
    for (int32_t i = 0; i < span.count; i++) {
        Reals reals = reals_at(mapping, operands, i);
        double result = mapping->row->real(reals);
        if (!isfinite(result))
            continue;
        /* A subnormal operand that is flushed to zero takes its whole product with it. */
        bool may_flush = fpclassify((float)reals.x) == FP_SUBNORMAL ||
                         fpclassify((float)reals.y) == FP_SUBNORMAL;
        double error = FLOAT_ROUNDING * mapping->row->error(reals, result) +
                       FLUSHED * (1 + (may_flush ? fabs(reals.x) + fabs(reals.y) : 0));
        /* Another input, within its carried error, may lie nearer a tie than this one does. */
        bool carries = bounds[i] > 0;
        bounds[i] += (float)(!halves   ? error
                             : carries ? 0x1p-24 + 0x1p-10 * fabs(result)
                                       : half_distance(result, error));
    }
    unbound_poles(mapping, span, operands);
}

bool element_wise_bound(const Bounding *bounding, Error *error)
{
    Mapping mapping = mapping_of(bounding->expected);
    mapping.bounding = bounding;
    if (!bound_by_corners(bounding, error))
        return false;
    if (dtype_is_float(evaluated_output(bounding->expected)->dtype))
        cover(&mapping, bound_reals);
    return true;
}
