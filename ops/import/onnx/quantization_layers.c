/* ONNX's conversions between floats and codes. */
#include <math.h>

#include "ops/import/onnx/reader.h"

/* Whether a tensor of the graph can have this quantization. */
static bool is_simple(const OnnxQuant *given, DType dtype, Quant *ret)
{
    const Value *zero = given->zero_point;
    if (!dtype_is_quantized(dtype) || !value_is_number(given->scale) ||
        (zero && !value_is_number(zero)))
        return false;
    *ret = (Quant){(float)value_real(given->scale, 0), zero ? (int32_t)value_integer(zero, 0) : 0};
    return isfinite(ret->scale) && ret->scale > 0;
}

static bool check_quant(Importer *importer, const OnnxQuant *quant, DType codes)
{
    if (!quant->scale || !dtype_is_float(quant->scale->dtype))
        return fail(importer->error, ERROR_INVALID, "its scale is not a float");
    if (!(dtype_is_quantized(codes) || codes == DTYPE_I32) ||
        (quant->zero_point && quant->zero_point->dtype != codes))
        return fail(importer->error, ERROR_UNSUPPORTED, "its codes are not of one 8-bit type");
    return true;
}

/* A scale or a zero point as floats that broadcast against x. */
static Value spread(Formula *f, const Value *x, const OnnxQuant *quant, const Value *numbers,
                    DType dtype)
{
    Value reals = numbers ? cast_to(f, *numbers, dtype) : number(f, dtype, 0);
    int32_t count = (int32_t)shape_elements(&reals.shape);
    int axis = 0;
    if (count == 1)
        return reshaped(f, reals, (Shape){0});
    f->failed = f->failed || !importer_axis(f->importer, quant->axis, x->shape.rank, &axis);
    if (quant->block <= 0)
        return reshaped(f, reals, (Shape){x->shape.rank - axis, {count, 1, 1, 1, 1, 1}});
    Value blocks =
        with_number(f, &op_div, counting(f, x->shape.dims[axis], 0), (double)quant->block);
    return STEP(f, lower_gather, &reals, &blocks, axis);
}

bool onnx_quantize(Importer *importer, const Value *x, const OnnxQuant *quant, DType dtype,
                   Value *ret)
{
    Formula f = {importer};
    Quant simple;
    if (!check_quant(importer, quant, dtype))
        return false;
    if (dtype == DTYPE_I32 || (quant->zero_point && quant->zero_point->is_4_bit))
        return fail(importer->error, ERROR_UNSUPPORTED, "its codes are not of one 8-bit type");
    if (is_simple(quant, dtype, &simple)) {
        Params params = operator_defaults(&op_quantize);
        params.map.ties_to_even = true;
        params.map.to = dtype;
        importer->layer_quant = simple;
        return lower_unary(importer, &op_quantize, &params, x, ret);
    }
    Value steps =
        unary(&f, &op_round, binary(&f, &op_div, *x, spread(&f, x, quant, quant->scale, x->dtype)));
    Value codes = binary(&f, &op_add, steps, spread(&f, x, quant, quant->zero_point, x->dtype));
    codes = with_number(&f, &op_minimum, with_number(&f, &op_maximum, codes, dtype_min_code(dtype)),
                        dtype_max_code(dtype));
    return formula_end(&f, cast_to(&f, codes, dtype), ret);
}

/* The floats keep their scales, by which a later pass finds the codes again. */
static bool dequantize_constant(Importer *importer, const Value *x, const OnnxQuant *quant,
                                Value *ret)
{
    int32_t count = (int32_t)shape_elements(&quant->scale->shape);
    int axis = 0;
    Value scales;
    if ((count != 1 && !importer_axis(importer, quant->axis, x->shape.rank, &axis)) ||
        !constant_cast(importer, quant->scale, DTYPE_F32, &scales) ||
        !constant_dequantize(importer, x, quant->scale, quant->zero_point, axis, ret))
        return false;
    if (dtype_is_quantized(x->dtype) && count > 0) {
        ret->quant.scale = (float)value_real(&scales, 0);
        ret->channel_count = count > 1 ? count : 0;
        ret->channel_scales = count > 1 ? scales.data : NULL;
    }
    return true;
}

bool onnx_dequantize(Importer *importer, const Value *x, const OnnxQuant *quant, Value *ret)
{
    Formula f = {importer};
    Quant simple;
    if (!check_quant(importer, quant, x->dtype))
        return false;
    if (onnx_can_pack(x, quant))
        return onnx_pack(importer, x, quant, ret);
    if (value_is_constant(x) && value_is_constant(quant->scale) && quant->block <= 0 &&
        (!quant->zero_point || value_is_constant(quant->zero_point)))
        return dequantize_constant(importer, x, quant, ret);
    Params params = operator_defaults(&op_dequantize);
    params.map.to = quant->scale->dtype;
    /* In ONNX the reader of 8-bit codes says what they mean; in the graph, their tensor does. */
    if (is_simple(quant, x->dtype, &simple))
        return lower_reinterpret(importer, x, simple, ret) &&
               lower_unary(importer, &op_dequantize, &params, ret, ret);
    Value steps = binary(&f, &op_sub, cast_to(&f, *x, params.map.to),
                         spread(&f, x, quant, quant->zero_point, params.map.to));
    return formula_end(
        &f, binary(&f, &op_mul, steps, spread(&f, x, quant, quant->scale, params.map.to)), ret);
}

static OnnxQuant read_quant(OnnxLayer *layer)
{
    return (OnnxQuant){&layer->inputs[1], onnx_input(layer, 2), onnx_integer(layer, "axis", 1),
                       onnx_integer(layer, "block_size", 0)};
}

static bool convert_quantize(OnnxLayer *layer)
{
    OnnxQuant quant = read_quant(layer);
    DType dtype = quant.zero_point ? quant.zero_point->dtype : DTYPE_QASYMM8;
    int64_t code = onnx_integer(layer, "output_dtype", 0);
    onnx_integer(layer, "saturate", 1); /* only of the 8-bit float types */
    return (code == 0 || onnx_type(code, false, &dtype, layer->importer->error)) &&
           onnx_require(layer, "precision", 0) &&
           onnx_quantize(layer->importer, &layer->inputs[0], &quant, dtype, layer->outputs);
}

static bool convert_dequantize(OnnxLayer *layer)
{
    Importer *importer = layer->importer;
    OnnxQuant quant = read_quant(layer);
    DType dtype = quant.scale->dtype;
    int64_t code = onnx_integer(layer, "output_dtype", 0);
    if (code != 0 && !onnx_type(code, false, &dtype, importer->error))
        return false;
    Value *y = layer->outputs;
    return onnx_dequantize(importer, &layer->inputs[0], &quant, y) &&
           (dtype == y->dtype ||
            (lower_unpack(importer, y, y) && lower_cast(importer, y, dtype, y)));
}

static bool convert_dynamic_quantize(OnnxLayer *layer)
{
    const Value *x = &layer->inputs[0];
    Quantized quantized;
    Formula f = {layer->importer,
                 !lower_dynamic_quantize(layer->importer, x, (1U << x->shape.rank) - 1,
                                         DTYPE_QASYMM8, false, &quantized)};
    layer->outputs[0] = quantized.codes;
    layer->outputs[1] = reshaped(&f, quantized.scales, (Shape){0});
    layer->outputs[2] = reshaped(&f, cast_to(&f, quantized.zero_points, DTYPE_QASYMM8), (Shape){0});
    return !f.failed;
}

const OnnxRule ONNX_QUANTIZATION_RULES[] = {
    {"QuantizeLinear", convert_quantize, 2, 3, RULE_FLOATS},
    {"DequantizeLinear", convert_dequantize, 2, 3},
    {"com.microsoft.QuantizeLinear", convert_quantize, 2, 3, RULE_FLOATS},
    {"com.microsoft.DequantizeLinear", convert_dequantize, 2, 3},
    {"DynamicQuantizeLinear", convert_dynamic_quantize, 1, 1, RULE_FLOATS | RULE_SEVERAL_OUTPUTS},
    {0},
};
