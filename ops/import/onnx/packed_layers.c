/* Block-quantized weights, which stay packed for a product or a gather. */
#include "ops/import/onnx/reader.h"

bool onnx_can_pack(const Value *x, const OnnxQuant *quant)
{
    if (x->shape.rank != 2 || MIN(x->shape.dims[0], x->shape.dims[1]) < 2 ||
        !dtype_is_quantized(x->dtype) || quant->axis < -2 || quant->axis > 1 || quant->block <= 0 ||
        quant->block > MAX_WINDOW || quant->block % 8 != 0)
        return false;
    Shape blocks = x->shape;
    blocks.dims[quant->axis & 1] = (int32_t)DIV_UP(blocks.dims[quant->axis & 1], quant->block);
    const Value *zero = quant->zero_point ?: quant->scale;
    return value_is_constant(x) && value_is_constant(quant->scale) && value_is_constant(zero) &&
           shape_equal(&quant->scale->shape, &blocks) && shape_equal(&zero->shape, &blocks);
}

/* From a matrix of codes to unsigned ones of so many bits, in rows of `padded`. */
static bool pack_rows(Importer *importer, const Value *codes, int32_t offset, int32_t bits,
                      int64_t padded, Value *ret)
{
    int32_t rows = codes->shape.dims[0], length = codes->shape.dims[1];
    Shape shape;
    void *data;
    if (!importer_shape(importer, (int64_t[]){rows, padded * bits / 8}, 2, &shape) ||
        !importer_constant(importer, DTYPE_QASYMM8, &shape, ret, &data))
        return false;
    for (int64_t row = 0; row < rows; row++)
        for (int64_t k = 0; k < length; k++)
            ((uint8_t *)data)[(row * padded + k) * bits / 8] |=
                (uint8_t)((value_integer(codes, row * length + k) + offset) << k * bits % 8);
    ret->quant.scale = 1;
    return true;
}

static bool packed_value(Importer *importer, const BlockWeights *weights, Shape shape, Value *ret)
{
    BlockWeights *kept = importer_allocate(importer, sizeof *kept);
    if (!kept)
        return false;
    *kept = *weights;
    *ret = value_of_data(importer->layer, weights->scales.dtype, &shape, NULL);
    ret->blocks = kept;
    return true;
}

bool onnx_pack(Importer *importer, const Value *x, const OnnxQuant *quant, Value *ret)
{
    Formula f = {importer};
    bool by_rows = quant->axis & 1;
    AxisList order = {2, {!by_rows, by_rows}};
    Value codes = value_transposed(x, &order);
    BlockWeights weights = {.scales = value_transposed(quant->scale, &order),
                            .bits = x->is_4_bit ? 4 : 8,
                            .block = (int32_t)quant->block};
    int32_t blocks = weights.scales.shape.dims[1];
    int32_t offset = x->dtype == DTYPE_QASYMM8 ? 0 : 1 << (weights.bits - 1);
    weights.codes = STEP(&f, pack_rows, &codes, offset, weights.bits, blocks * quant->block);
    if (quant->zero_point || offset == 0) {
        Value zero = quant->zero_point ? value_transposed(quant->zero_point, &order)
                                       : filled(&f, x->dtype, weights.scales.shape, 0);
        weights.zero_points = STEP(&f, pack_rows, &zero, offset, 8, blocks);
    }
    return formula_end(&f, permuted(&f, STEP(&f, packed_value, &weights, codes.shape), order), ret);
}

/* Each row starts on a whole byte. */
static bool unpack_zero_points(Importer *importer, const Value *packed, const Shape *shape,
                               int32_t bits, Value *ret)
{
    int64_t row_bytes = DIV_UP((int64_t)shape->dims[1] * bits, 8);
    void *data;
    if (packed->dtype != DTYPE_QASYMM8 || !value_is_constant(packed) ||
        shape_elements(&packed->shape) != shape->dims[0] * row_bytes)
        return fail(importer->error, ERROR_UNSUPPORTED,
                    "its zero points are not a packed constant");
    if (!importer_constant(importer, DTYPE_QASYMM8, shape, ret, &data))
        return false;
    for (int64_t i = 0; i < shape_elements(shape); i++) {
        int64_t bit = i % shape->dims[1] * bits;
        ((uint8_t *)data)[i] =
            (uint8_t)(value_integer(packed, i / shape->dims[1] * row_bytes + bit / 8) >> bit % 8 &
                      ((1 << bits) - 1));
    }
    ret->quant.scale = 1;
    return true;
}

/* A matrix [units, terms] in ONNX Runtime's form: bytes, and the layer's scales and zero points. */
static bool read_packed(OnnxLayer *layer, Value bytes, int64_t units, int64_t terms, Value *ret)
{
    enum { SCALES = 2, ZERO_POINTS };
    Formula f = {layer->importer};
    BlockWeights weights = {.bits = onnx_integer(layer, "bits", 4) == 8 ? 8 : 4};
    Shape matrix, rows;
    if (!onnx_require(layer, "bits", weights.bits) ||
        !importer_shape(f.importer, (int64_t[]){units, terms}, 2, &matrix) ||
        !shape_check(&matrix, f.importer->error) ||
        !importer_window(f.importer, "block_size", onnx_integer(layer, "block_size", 128), 8,
                         &weights.block))
        return false;
    Shape blocks = {2, {matrix.dims[0], (int32_t)DIV_UP(terms, weights.block)}};
    int64_t row = (int64_t)blocks.dims[1] * (weights.block / 8) * weights.bits;
    if (!importer_shape(f.importer, (int64_t[]){units, row}, 2, &rows))
        return false;
    Params zeros = operator_defaults(&op_pad);
    if (bytes.shape.rank == 2) /* a table's rows need not fill their last block */
        bytes = STEP(&f, lower_pad, &bytes, (int64_t[]){0, 0},
                     (int64_t[]){0, MAX(row - bytes.shape.dims[1], 0)}, &zeros);
    weights.codes = reshaped(&f, bytes, rows);
    weights.scales = reshaped(&f, layer->inputs[SCALES], blocks);
    if (onnx_input(layer, ZERO_POINTS))
        weights.zero_points =
            STEP(&f, unpack_zero_points, &layer->inputs[ZERO_POINTS], &blocks, weights.bits);
    return !f.failed && packed_value(f.importer, &weights, matrix, ret);
}

static bool convert_packed_matmul(OnnxLayer *layer)
{
    enum { GROUPS = 4, BIAS };
    Value weights;
    onnx_integer(layer, "accuracy_level", 0); /* the least that will do */
    if (!onnx_forbid_inputs(layer, GROUPS, BIAS) || !onnx_require(layer, "weight_prepacked", 0) ||
        !read_packed(layer, layer->inputs[1], onnx_integer(layer, "N", 0),
                     onnx_integer(layer, "K", 0), &weights))
        return false;
    Formula f = {layer->importer};
    Value y = multiplied(&f, layer->inputs[0], permuted(&f, weights, (AxisList){2, {1, 0}}));
    return formula_end(&f,
                       onnx_input(layer, BIAS) ? binary(&f, &op_add, y, layer->inputs[BIAS]) : y,
                       layer->outputs);
}

static bool convert_packed_gather(OnnxLayer *layer)
{
    Formula f = {layer->importer};
    const Value *x = &layer->inputs[0];
    OnnxQuant quant = {&layer->inputs[2], onnx_input(layer, 3),
                       onnx_integer(layer, "quantize_axis", 1),
                       onnx_integer(layer, "block_size", 128)};
    int64_t axis = onnx_integer(layer, "gather_axis", 0), bits = onnx_integer(layer, "bits", 4);
    Value table = {.tensor = NO_TENSOR};
    if (x->is_4_bit)
        table = STEP(&f, onnx_dequantize, x, &quant);
    else if (x->shape.rank == 2 && quant.axis & 1)
        f.failed = !read_packed(layer, *x, x->shape.dims[0],
                                x->shape.dims[1] * (bits == 8 ? INT64_C(1) : 2), &table);
    else
        FORMULA_FAIL(&f, ERROR_UNSUPPORTED, "its blocks are not along the rows of a matrix");
    return formula_end(&f, STEP(&f, lower_gather, &table, &layer->inputs[1], axis), layer->outputs);
}

const OnnxRule ONNX_PACKED_RULES[] = {
    {"com.microsoft.MatMulNBits", convert_packed_matmul, 3, 6, RULE_FLOATS},
    {"com.microsoft.GatherBlockQuantized", convert_packed_gather, 3, 4},
    {0},
};
