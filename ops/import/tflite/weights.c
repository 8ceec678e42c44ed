#include "ops/import/tflite/weights.h"

/* block_matmul takes blocks of a multiple of this many weights. */
#define BLOCK_STEP 8

bool tflite_is_dynamic(const TfliteLayer *layer, const Value *x)
{
    return x->dtype == DTYPE_F32 && dtype_is_quantized(layer->inputs[1].dtype);
}

bool tflite_check_weights(const TfliteLayer *layer, const Value *x, int rank, int channel_axis)
{
    Error *error = layer->importer->error;
    const Value *weights = &layer->inputs[1];
    if (!tflite_is_dynamic(layer, x) && (x->dtype != weights->dtype || layer->weights->block))
        return fail(error, ERROR_UNSUPPORTED, "%s weights%s on a %s input",
                    dtype_name(weights->dtype), layer->weights->block ? " in blocks" : "",
                    dtype_name(x->dtype));
    if (weights->shape.rank != rank || shape_elements(&weights->shape) == 0)
        return fail(error, ERROR_INVALID, "its weights are %s, but must have %d axes",
                    shape_text(&weights->shape).text, rank);
    if (weights->channel_scales && layer->weights->channel_axis != channel_axis)
        return fail(error, ERROR_UNSUPPORTED, "its scales are not one for each output channel");
    return true;
}

bool tflite_bias(TfliteLayer *layer, int index, const Value *x, const Value **ret)
{
    *ret = tflite_input(layer, index);
    if (!*ret)
        return true;
    Value *bias = &layer->inputs[index];
    bias->role = ROLE_BIAS;
    if (bias->dtype == DTYPE_I32)
        bias->quant.scale = importer_quant(layer->importer, x).scale *
                            importer_quant(layer->importer, &layer->inputs[1]).scale;
    return lower_reshape_to(layer->importer, bias, (int64_t[]){-1}, 1, bias);
}

/* The codes alone. Old files call them uint8, but TFLite reads them as signed, with no zero point.
 */
static Value signed_codes(Formula *f, Value weights)
{
    weights.channel_scales = NULL;
    weights.channel_count = 0;
    if (value_is_constant(&weights)) {
        weights.dtype = DTYPE_QASYMM8_SIGNED;
        weights.quant = (Quant){1, 0};
    } else if (weights.dtype == DTYPE_QASYMM8 || importer_quant(f->importer, &weights).zero_point) {
        weights = cast_to(f, tflite_plain(f, weights), DTYPE_QASYMM8_SIGNED);
    }
    weights.role = ROLE_WEIGHTS;
    return weights;
}

bool tflite_float_weights_for_8_bits(TfliteLayer *layer, const Value *x)
{
    Importer *importer = layer->importer;
    TfliteTensor *stored = layer->weights;
    if (!importer->options.for_8_bits || !tflite_is_dynamic(layer, x))
        return true;
    Formula f = {importer, !tflite_unpack(importer, stored)};
    const Shape *shape = &stored->value.shape;
    Value reals = cast_to(&f, signed_codes(&f, stored->value), DTYPE_F32);
    Value scales = tflite_scales(&f, &stored->value, stored->channel_axis, shape->rank);
    if (stored->block) {
        const int32_t *blocks = stored->block_scales.shape.dims;
        reals = reshaped(&f, reals, (Shape){3, {blocks[0], blocks[1], stored->block}});
        scales = reshaped(&f, cast_to(&f, stored->block_scales, DTYPE_F32),
                          (Shape){3, {blocks[0], blocks[1], 1}});
    }
    return formula_end(&f, reshaped(&f, binary(&f, &op_mul, reals, scales), *shape),
                       &layer->inputs[1]);
}

static Quantized quantized(Formula *f, Value x, unsigned axes, bool symmetric)
{
    Quantized result = {x, x, x};
    f->failed = f->failed || !lower_dynamic_quantize(f->importer, &x, axes, DTYPE_QASYMM8_SIGNED,
                                                     symmetric, &result);
    return result;
}

static Value sums_of(Formula *f, const DynamicProduct *product, Value x, Value weights)
{
    Value sums = {.tensor = NO_TENSOR};
    f->failed = f->failed || !product->emit(product->context, &x, &weights, &sums);
    return sums;
}

Value tflite_dynamic_product(Formula *f, const TfliteLayer *layer, Value x, Value weights,
                             const DynamicProduct *product)
{
    Quantized input = quantized(f, x, product->axes, product->symmetric);
    Value codes = signed_codes(f, weights), sums = sums_of(f, product, input.codes, codes);
    /* A zero point's share is itself times the sums of the weights, which fold. */
    if (!product->symmetric) {
        Value totals =
            sums_of(f, product, filled(f, DTYPE_QASYMM8_SIGNED, product->probe, 1), codes);
        sums = binary(f, &op_sub, sums, binary(f, &op_mul, input.zero_points, totals));
    }
    Value reals = binary(f, &op_mul, cast_to(f, sums, DTYPE_F32), input.scales);
    return binary(f, &op_mul, reals, tflite_scales(f, &layer->inputs[1], 0, 1));
}

bool tflite_stays_packed(const TfliteTensor *stored)
{
    const Shape *shape = &stored->value.shape;
    return stored->block ||
           (stored->packed_bits && shape->rank == 2 && shape->dims[1] <= MAX_WINDOW);
}

/* To unsigned codes around the middle one, in rows of `padded`. Those of 2 bits get 4. */
static bool repack(Importer *importer, const TfliteTensor *stored, int32_t bits, int64_t padded,
                   Value *ret)
{
    int64_t units = stored->value.shape.dims[0], length = stored->value.shape.dims[1];
    Shape shape;
    void *data;
    if (!importer_shape(importer, (int64_t[]){units, padded * bits / 8}, 2, &shape) ||
        !importer_constant(importer, DTYPE_QASYMM8, &shape, ret, &data))
        return false;
    for (int64_t unit = 0; unit < units && !importer->options.shapes_only; unit++)
        for (int64_t k = 0; k < length; k++)
            ((uint8_t *)data)[(unit * padded + k) * bits / 8] |=
                (uint8_t)((tflite_code(stored, unit * length + k) + (1 << (bits - 1)))
                          << k * bits % 8);
    ret->name = stored->value.name;
    ret->quant.scale = 1;
    return true;
}

Value tflite_packed_matrix(Formula *f, const TfliteTensor *stored, BlockWeights *ret_blocks)
{
    int32_t units = stored->value.shape.dims[0], length = stored->value.shape.dims[1];
    BlockWeights weights = {.bits = stored->packed_bits ? 4 : 8,
                            .block = stored->block ?: ROUND_UP(length, BLOCK_STEP)};
    if (weights.block % BLOCK_STEP != 0)
        FORMULA_FAIL(f, ERROR_UNSUPPORTED, "its block size is not a multiple of %d", BLOCK_STEP);
    weights.codes = STEP(f, repack, stored, weights.bits, ROUND_UP(length, weights.block));
    if (stored->block) {
        weights.scales = cast_to(f, stored->block_scales, DTYPE_F32);
    } else {
        Value by_row = tflite_scales(f, &stored->value, 0, 2);
        weights.scales = STEP(f, lower_broadcast, &by_row, (&(Shape){2, {units, 1}}));
    }
    *ret_blocks = weights;
    Value matrix = value_of_data(f->importer->layer, DTYPE_F32, &stored->value.shape, NULL);
    matrix.blocks = ret_blocks;
    return matrix;
}

/* The rows are rounded to 8 bits, as in TFLite, but stay floats, which block_matmul takes. */
Value tflite_packed_product(Formula *f, const TfliteLayer *layer, Value rows, bool symmetric)
{
    BlockWeights blocks;
    Value matrix = tflite_packed_matrix(f, layer->weights, &blocks);
    Quantized input = quantized(f, rows, 2, symmetric);
    Value steps = binary(f, &op_sub, tflite_plain(f, input.codes), input.zero_points);
    Value rounded = binary(f, &op_mul, cast_to(f, steps, DTYPE_F32), input.scales);
    return multiplied(f, rounded, permuted(f, matrix, (AxisList){2, {1, 0}}));
}

Value tflite_finished(Formula *f, Value x, const Value *bias, Activation activation)
{
    if (!bias)
        return tflite_activated(f, x, activation);
    if (!f->failed && bias->shape.dims[0] != last_dimension(&x.shape))
        FORMULA_FAIL(f, ERROR_INVALID, "its bias %s does not fit %s", shape_text(&bias->shape).text,
                     shape_text(&x.shape).text);
    Params params = operator_defaults(&op_add);
    params.activation = activation;
    return STEP(f, lower_binary, &op_add, &params, &x, bias);
}
