/* 8-bit layers that the graph has no operator for, with the roundings of TFLite's reference
 * kernels.
 *
 * Each becomes a table that is filled at import and a gather from it. Floats would do for most
 * codes, but devices round them differently, and an 8-bit job has one checksum everywhere. */
#include <math.h>
#include <string.h>

#include "ops/import/tflite/reader.h"

static int64_t nearest_steps(float real, const CodeScales *scales)
{
    return (int64_t)fminf(fmaxf(roundf(real * (1 / scales->output.scale)), -512), 512);
}

/* The functions go through double, so that every C library gives the same float. */
int64_t exp_codes(const TfliteRule *rule, const CodeScales *scales, int32_t x, int32_t y)
{
    (void)rule, (void)y;
    return nearest_steps((float)exp((double)(scales->x.scale * (float)x)), scales);
}

int64_t log_codes(const TfliteRule *rule, const CodeScales *scales, int32_t x, int32_t y)
{
    (void)rule, (void)y;
    return nearest_steps(x > 0 ? (float)log((double)(scales->x.scale * (float)x)) : -INFINITY,
                         scales);
}

/* TFLite truncates here. */
int64_t sqrt_codes(const TfliteRule *rule, const CodeScales *scales, int32_t x, int32_t y)
{
    (void)rule, (void)y;
    return (int64_t)fminf(sqrtf(scales->x.scale * (float)MAX(x, 0)) / scales->output.scale, 512);
}

int64_t abs_codes(const TfliteRule *rule, const CodeScales *scales, int32_t x, int32_t y)
{
    (void)rule, (void)y;
    return rescale(abs(x), multiplier_from(scales->x.scale / scales->output.scale));
}

/* 2^20 / sqrt(x) for x from 1 to 255, by five of Newton's steps on numbers with 28 fraction bits.
 */
static int32_t inverse_root(int32_t x)
{
    if (x == 1)
        return 1 << 20;
    int pairs = (__builtin_clz((unsigned)x) - 1) / 2 - 1;
    int32_t half = x << (2 * pairs - 2), root = 1 << 28;
    for (int step = 0; step < 5; step++) {
        int32_t cube = high_multiply(high_multiply(root, root), root) * 64;
        root = (high_multiply(3 << 27, root) - high_multiply(half, cube)) * 8;
    }
    const int32_t half_root_of_two = 1518500250;
    return rounding_shift(high_multiply(root, half_root_of_two), 22 - pairs);
}

int64_t rsqrt_codes(const TfliteRule *rule, const CodeScales *scales, int32_t x, int32_t y)
{
    (void)rule, (void)y;
    if (x <= 0)
        return INT32_MAX;
    Multiplier factor = multiplier_from(1.0 / (sqrtf(scales->x.scale) * scales->output.scale));
    factor.exponent -= 20;
    return rescale(inverse_root(x), factor);
}

/* Both operands are brought to one scale with 7 bits to spare, as for a sum. */
int64_t squared_difference_codes(const TfliteRule *rule, const CodeScales *scales, int32_t x,
                                 int32_t y)
{
    (void)rule;
    double common = 2.0 * MAX(scales->x.scale, scales->y.scale);
    int32_t difference = rescale(x * 128, multiplier_from(scales->x.scale / common)) -
                         rescale(y * 128, multiplier_from(scales->y.scale / common));
    return rescale(difference * difference,
                   multiplier_from(common * common / (16384.0 * scales->output.scale)));
}

/* TFLite refuses a divisor of 0; here the quotient saturates, and 0 / 0 is 0. */
int64_t div_codes(const TfliteRule *rule, const CodeScales *scales, int32_t x, int32_t y)
{
    (void)rule;
    double factor = scales->x.scale / (scales->y.scale * scales->output.scale);
    return x == 0 ? 0 : (int64_t)fmin(fmax(round(factor * x / y), -512), 512);
}

/* The real values are compared in whole 256ths, so that close ones count as equal. */
int64_t comparison_codes(const TfliteRule *rule, const CodeScales *scales, int32_t x, int32_t y)
{
    return rule->op->row.integer(rescale(x * 256, multiplier_from(scales->x.scale)),
                                 rescale(y * 256, multiplier_from(scales->y.scale)), 0);
}

/* A signed code makes a negative index, which counts from the table's end. */
static bool fill_table(TfliteLayer *layer, Activation activation, Value *ret)
{
    Importer *importer = layer->importer;
    const TfliteRule *rule = layer->rule;
    const Value *x = &layer->inputs[0], *y = &layer->inputs[layer->input_count - 1];
    CodeScales scales = {importer_quant(importer, x), importer_quant(importer, y),
                         layer->declared.quant};
    DType dtype = layer->declared.dtype;
    int32_t columns = layer->input_count == 2 ? 256 : 1, size = 256 * columns;
    int32_t lowest = dtype_min_code(x->dtype);
    CodeRange range = dtype == DTYPE_BOOL ? (CodeRange){0, 1}
                                          : activation_codes(activation, dtype, scales.output);
    CLEANUP(free) char *name = must_format("%s/table", importer->layer);
    void *data;
    if (!importer_constant(importer, dtype, &(Shape){1, {size}}, ret, &data))
        return false;
    for (int32_t i = 0; i < size; i++) {
        int32_t first = lowest + i / columns, second = columns > 1 ? lowest + i % columns : 0;
        int64_t steps =
            rule->codes(rule, &scales, first - scales.x.zero_point, second - scales.y.zero_point);
        ((uint8_t *)data)[(first * columns + second) & (size - 1)] =
            (uint8_t)clamp_code(steps + scales.output.zero_point, range);
    }
    ret->name = importer_name(importer, name, strlen(name));
    ret->quant = scales.output;
    return true;
}

bool tflite_look_up(TfliteLayer *layer)
{
    const Value *x = &layer->inputs[0], *y = &layer->inputs[layer->input_count - 1];
    Activation activation = ACTIVATION_NONE;
    Value table;
    if (y->dtype != x->dtype ||
        layer->declared.dtype != (layer->rule->op->row.tests ? DTYPE_BOOL : x->dtype))
        return fail(layer->importer->error, ERROR_UNSUPPORTED, "it makes %s out of %s and %s",
                    dtype_name(layer->declared.dtype), dtype_name(x->dtype), dtype_name(y->dtype));
    if ((layer->rule->options_type && !tflite_activation(layer, 0, &activation)) ||
        !fill_table(layer, activation, &table))
        return false;
    Formula f = {layer->importer};
    Value index = tflite_plain(&f, *x);
    if (layer->input_count == 2)
        index = binary(&f, &op_add, with_number(&f, &op_mul, index, 256), tflite_plain(&f, *y));
    return formula_end(&f, STEP(&f, lower_gather, &table, &index, 0), layer->outputs);
}
