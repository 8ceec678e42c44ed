/* ONNX's conversions between floats and codes. */
#include <math.h>
#include <string.h>

#include "ops/import/onnx/reader.h"

/* In ONNX the reader of 8-bit codes says what they mean; in the graph, their tensor does. */
bool onnx_reinterpret(Importer *importer, const Value *x, Quant quant, Value *ret)
{
    *ret = *x;
    Quant *has = value_is_constant(x) ? &ret->quant : &importer->graph->tensors[x->tensor].quant;
    if (has->scale == 0 || value_is_constant(x))
        *has = quant;
    if (has->scale == quant.scale && has->zero_point == quant.zero_point)
        return true;
    Params params = operator_defaults(&op_cast);
    params.map.to = x->dtype;
    importer->layer_quant = quant;
    bool copied = lower_unary(importer, &op_cast, &params, x, ret);
    importer->layer_quant = (Quant){0};
    return copied;
}

static bool is_one_number(const Value *value)
{
    return value_is_constant(value) && shape_elements(&value->shape) == 1;
}

/* Whether a tensor of the graph can have this quantization. */
static bool is_simple(const OnnxQuant *given, DType dtype, Quant *ret)
{
    const Value *zero = given->zero_point;
    if (!dtype_is_quantized(dtype) || !is_one_number(given->scale) ||
        (zero && !is_one_number(zero)))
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
    if (value_is_constant(x) && value_is_constant(quant->scale) && quant->block <= 0 &&
        (!quant->zero_point || value_is_constant(quant->zero_point)))
        return dequantize_constant(importer, x, quant, ret);
    Params params = operator_defaults(&op_dequantize);
    params.map.to = quant->scale->dtype;
    if (is_simple(quant, x->dtype, &simple))
        return onnx_reinterpret(importer, x, simple, ret) &&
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

/* Weights [terms, units] with blocks along their terms, which only a MatMul reads. */
static bool can_stay_packed(const OnnxLayer *layer, const OnnxQuant *quant)
{
    const Onnx__NodeProto *reader = layer->sole_reader;
    const Value *x = &layer->inputs[0];
    if (!reader || !reader->op_type || strcmp(reader->op_type, "MatMul") != 0 ||
        reader->n_input != 2 || strcmp(reader->input[1], layer->node->output[0]) != 0 ||
        x->shape.rank != 2 || !dtype_is_quantized(x->dtype) ||
        (quant->axis != 0 && quant->axis != -2) || quant->block <= 0 || quant->block > MAX_WINDOW ||
        quant->block % 8 != 0)
        return false;
    Shape blocks = {2, {(int32_t)DIV_UP(x->shape.dims[0], quant->block), x->shape.dims[1]}};
    for (int i = 0; i < layer->input_count; i++)
        if (onnx_input(layer, i) &&
            (!value_is_constant(x + i) || (i > 0 && !shape_equal(&x[i].shape, &blocks))))
            return false;
    return true;
}

/* Transposes codes [length, units] to unsigned ones of so many bits, in rows of `padded`. */
static bool pack(Importer *importer, const Value *codes, int32_t offset, int32_t bits,
                 int64_t padded, Value *ret)
{
    int32_t length = codes->shape.dims[0], units = codes->shape.dims[1];
    Shape shape;
    void *data;
    if (!importer_shape(importer, (int64_t[]){units, padded * bits / 8}, 2, &shape) ||
        !importer_constant(importer, DTYPE_QASYMM8, &shape, ret, &data))
        return false;
    for (int64_t k = 0; k < length; k++)
        for (int64_t unit = 0; unit < units; unit++)
            ((uint8_t *)data)[(unit * padded + k) * bits / 8] |=
                (uint8_t)((value_integer(codes, k * units + unit) + offset) << k * bits % 8);
    ret->quant.scale = 1;
    return true;
}

static bool keep_packed(Importer *importer, const Value *x, const OnnxQuant *quant, Value *ret)
{
    BlockWeights *weights = importer_allocate(importer, sizeof *weights);
    if (!weights || !check_quant(importer, quant, x->dtype))
        return false;
    int32_t bits = x->is_4_bit ? 4 : 8, blocks = quant->scale->shape.dims[0];
    int32_t offset = x->dtype == DTYPE_QASYMM8 ? 0 : 1 << (bits - 1);
    *weights = (BlockWeights){.scales = value_transposed(quant->scale, &(AxisList){2, {1, 0}}),
                              .bits = bits,
                              .block = (int32_t)quant->block};
    *ret = value_of_data(importer->layer, quant->scale->dtype, &x->shape, NULL);
    ret->blocks = weights;
    Formula f = {importer,
                 !pack(importer, x, offset, bits, blocks * quant->block, &weights->codes)};
    if (!quant->zero_point && offset)
        return !f.failed;
    Value zero = quant->zero_point ? *quant->zero_point : number(&f, x->dtype, 0);
    zero = STEP(&f, lower_broadcast, &zero, &quant->scale->shape);
    return !f.failed && pack(importer, &zero, offset, 8, blocks, &weights->zero_points);
}

static bool convert_dequantize(OnnxLayer *layer)
{
    Importer *importer = layer->importer;
    OnnxQuant quant = read_quant(layer);
    DType dtype = quant.scale->dtype;
    int64_t code = onnx_integer(layer, "output_dtype", 0);
    if (code != 0 && !onnx_type(code, false, &dtype, importer->error))
        return false;
    if (dtype == quant.scale->dtype && can_stay_packed(layer, &quant))
        return keep_packed(importer, &layer->inputs[0], &quant, layer->outputs);
    return onnx_dequantize(importer, &layer->inputs[0], &quant, layer->outputs) &&
           lower_cast(importer, layer->outputs, dtype, layer->outputs);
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
