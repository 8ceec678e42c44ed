#include "ops/import/tflite/tensors.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* Field numbers of the schema's tables. */
enum { BUFFER_DATA, BUFFER_OFFSET, BUFFER_SIZE };
enum {
    TENSOR_SHAPE,
    TENSOR_TYPE,
    TENSOR_BUFFER,
    TENSOR_NAME,
    TENSOR_QUANTIZATION,
    TENSOR_IS_VARIABLE,
    TENSOR_SPARSITY,
    TENSOR_SHAPE_SIGNATURE,
    TENSOR_EXTERNAL_BUFFER = 10,
};
enum { QUANT_SCALE = 2, QUANT_ZERO_POINT, QUANT_DETAILS_TYPE, QUANT_DETAILS, QUANT_DIMENSION };
enum { BLOCKWISE_SCALES, BLOCKWISE_ZERO_POINTS, BLOCKWISE_SIZE };

enum { DETAILS_NONE, DETAILS_CUSTOM, DETAILS_BLOCKWISE };

static const struct {
    const char *name;
    bool supported;
    DType dtype;
    int packed_bits;
} TYPES[] = {
    {"float32", true, DTYPE_F32},
    {"float16", true, DTYPE_F16},
    {"int32", true, DTYPE_I32},
    {"uint8", true, DTYPE_QASYMM8},
    {"int64", true, DTYPE_I64},
    {"string"},
    {"bool", true, DTYPE_BOOL},
    {"int16"},
    {"complex64"},
    {"int8", true, DTYPE_QASYMM8_SIGNED},
    {"float64"},
    {"complex128"},
    {"uint64"},
    {"resource"},
    {"variant"},
    {"uint32"},
    {"uint16"},
    {"int4", true, DTYPE_QASYMM8_SIGNED, 4},
    {"bfloat16"},
    {"int2", true, DTYPE_QASYMM8_SIGNED, 2},
    {"uint4"},
    {"float8_e4m3fn"},
    {"float8_e5m2"},
};

const char *tflite_tensor_name(Importer *importer, const TfliteTensors *source, int64_t index)
{
    if (index < 0 || index >= source->tensors.count)
        return "unnamed";
    FlatTable tensor = flat_table_at(&source->tensors, (uint64_t)index);
    FlatVector name = flat_vector(&tensor, TENSOR_NAME, 1);
    return importer_name(importer, flat_elements(&name), name.count);
}

const void *tflite_buffer(const FlatTable *buffer, uint64_t *ret_size)
{
    /* The converter writes an offset of 1 as a placeholder. */
    uint64_t offset = (uint64_t)flat_integer(buffer, BUFFER_OFFSET, 8, 0);
    if (offset > 1) {
        uint64_t size = (uint64_t)flat_integer(buffer, BUFFER_SIZE, 8, 0);
        const void *bytes = flat_range(buffer->file, offset, size);
        *ret_size = bytes ? size : 0;
        return bytes;
    }
    FlatVector data = flat_vector(buffer, BUFFER_DATA, 1);
    *ret_size = data.count;
    return flat_elements(&data);
}

static bool read_type(const FlatTable *tensor, DType *ret, int *ret_packed_bits, Error *error)
{
    int64_t type = flat_integer(tensor, TENSOR_TYPE, 1, 0);
    if (type < 0 || type >= (int64_t)COUNT_OF(TYPES))
        return fail(error, ERROR_UNSUPPORTED, "a tensor has the unknown type %" PRId64, type);
    if (!TYPES[type].supported)
        return fail(error, ERROR_UNSUPPORTED, "a tensor is of type %s", TYPES[type].name);
    if (flat_integer(tensor, TENSOR_IS_VARIABLE, 1, 0))
        return fail(error, ERROR_UNSUPPORTED, "a tensor is a variable");
    if (flat_integer(tensor, TENSOR_EXTERNAL_BUFFER, 4, 0))
        return fail(error, ERROR_UNSUPPORTED, "a tensor's elements are in another file");
    *ret = TYPES[type].dtype;
    *ret_packed_bits = TYPES[type].packed_bits;
    return true;
}

static bool read_shape(Importer *importer, const FlatTable *tensor, Shape *ret_shape,
                       unsigned *ret_symbolic)
{
    FlatVector stated = flat_vector(tensor, TENSOR_SHAPE, 4);
    FlatVector signature = flat_vector(tensor, TENSOR_SHAPE_SIGNATURE, 4);
    int64_t dims[MAX_RANK];
    *ret_symbolic = 0;
    for (uint32_t axis = 0; axis < MIN(stated.count, MAX_RANK); axis++) {
        dims[axis] = flat_integer_at(&stated, axis);
        if (axis < signature.count && flat_integer_at(&signature, axis) < 0)
            *ret_symbolic |= 1U << axis;
    }
    return importer_shape(importer, dims, stated.count, ret_shape);
}

static bool read_channel_scales(Importer *importer, const FlatVector *scales,
                                const FlatVector *zero_points, Value *value)
{
    if (value->dtype != DTYPE_QASYMM8_SIGNED || scales->count > MAX_ELEMENTS)
        return fail(importer->error, ERROR_UNSUPPORTED, "per-channel scales need int8");
    float *copy = importer_allocate(importer, (uint64_t)scales->count * sizeof *copy);
    if (!copy)
        return false;
    memcpy(copy, flat_elements(scales), scales->count * sizeof *copy);
    for (uint32_t i = 0; i < scales->count; i++) {
        if (!isfinite(copy[i]) || copy[i] < 0)
            return fail(importer->error, ERROR_INVALID, "\"%s\" has the scale %g", value->name,
                        copy[i]);
        if (i < zero_points->count && flat_integer_at(zero_points, i) != 0)
            return fail(importer->error, ERROR_UNSUPPORTED, "per-channel zero points must be 0");
    }
    value->channel_scales = copy;
    value->channel_count = (int32_t)scales->count;
    value->quant.scale = copy[0];
    return true;
}

/* An int32 bias has scales too, but they follow from the layer's other operands. */
static bool read_quantization(Importer *importer, const FlatTable *tensor, TfliteTensor *target)
{
    Value *value = &target->value;
    FlatTable quantization = flat_table(tensor, TENSOR_QUANTIZATION);
    FlatVector scales = flat_vector(&quantization, QUANT_SCALE, 4);
    FlatVector zero_points = flat_vector(&quantization, QUANT_ZERO_POINT, 8);
    int64_t details = flat_integer(&quantization, QUANT_DETAILS_TYPE, 1, 0);
    if (details == DETAILS_BLOCKWISE) {
        FlatTable blockwise = flat_table(&quantization, QUANT_DETAILS);
        value->quant = (Quant){1, 0};
        return importer_window(importer, "the block size",
                               flat_integer(&blockwise, BLOCKWISE_SIZE, 4, 0), 1, &target->block);
    }
    if (details != DETAILS_NONE)
        return fail(importer->error, ERROR_UNSUPPORTED,
                    "a tensor has custom or multi-axis quantization");
    target->channel_axis = (int)flat_integer(&quantization, QUANT_DIMENSION, 4, 0);
    if (scales.count > 1)
        return read_channel_scales(importer, &scales, &zero_points, value);

    float scale = 1;
    if (scales.count == 1)
        memcpy(&scale, flat_elements(&scales), sizeof scale);
    int64_t zero_point = zero_points.count > 0 ? flat_integer_at(&zero_points, 0) : 0;
    if (!isfinite(scale) || scale <= 0 || zero_point < dtype_min_code(value->dtype) ||
        zero_point > dtype_max_code(value->dtype))
        return fail(importer->error, ERROR_INVALID,
                    "\"%s\" has the scale %g and zero point %" PRId64 ", which %s cannot have",
                    value->name, scale, zero_point, dtype_name(value->dtype));
    value->quant = (Quant){scale, (int32_t)zero_point};
    return true;
}

bool tflite_declaration(Importer *importer, const TfliteTensors *source, int64_t index,
                        TfliteTensor *ret)
{
    FlatTable tensor = flat_table_at(&source->tensors, (uint64_t)index);
    DType dtype;
    Shape shape;
    *ret = (TfliteTensor){0};
    if (!read_type(&tensor, &dtype, &ret->packed_bits, importer->error) ||
        !read_shape(importer, &tensor, &shape, &ret->symbolic))
        return false;
    ret->value = value_of_data(tflite_tensor_name(importer, source, index), dtype, &shape, NULL);
    return !dtype_is_quantized(dtype) || read_quantization(importer, &tensor, ret);
}

static bool read_elements(Importer *importer, const TfliteTensors *source, const FlatTable *tensor,
                          TfliteTensor *target)
{
    Value *value = &target->value;
    uint32_t index = (uint32_t)flat_integer(tensor, TENSOR_BUFFER, 4, 0);
    uint64_t size = 0, count = (uint64_t)shape_elements(&value->shape);
    if (index > 0 && index >= source->buffers.count)
        return fail(importer->error, ERROR_INVALID, "\"%s\" uses buffer %u, but the file has %u",
                    value->name, index, source->buffers.count);
    if (index > 0) {
        FlatTable buffer = flat_table_at(&source->buffers, index);
        value->data = tflite_buffer(&buffer, &size);
    }
    FlatTable sparsity = flat_table(tensor, TENSOR_SPARSITY);
    if (sparsity.present && target->packed_bits)
        return fail(importer->error, ERROR_UNSUPPORTED, "a tensor is both sparse and packed");
    if (sparsity.present)
        return tflite_densify(importer, &sparsity, (int64_t)(size / dtype_size(value->dtype)),
                              value);
    uint64_t needed = target->packed_bits ? DIV_UP(count * (uint64_t)target->packed_bits, 8)
                                          : count * dtype_size(value->dtype);
    if (size == 0 && needed > 0)
        return fail(importer->error, ERROR_INVALID, "\"%s\" is read before it has a value",
                    value->name);
    if (size < needed)
        return fail(importer->error, ERROR_INVALID,
                    "\"%s\" of shape %s needs %" PRIu64 " bytes, but its buffer has %" PRIu64,
                    value->name, shape_text(&value->shape).text, needed, size);
    return true;
}

/* A constant that holds another's scales or zero points. */
static bool read_companion(Importer *importer, const TfliteTensors *source, int64_t index,
                           Value *ret)
{
    if (index < 0 || index >= source->tensors.count)
        return fail(importer->error, ERROR_INVALID, "block quantization names tensor %" PRId64,
                    index);
    FlatTable tensor = flat_table_at(&source->tensors, (uint64_t)index);
    TfliteTensor companion;
    if (!tflite_declaration(importer, source, index, &companion) ||
        !read_elements(importer, source, &tensor, &companion) ||
        !tflite_unpack(importer, &companion))
        return false;
    *ret = companion.value;
    return true;
}

/* TFLite's kernels take no zero points. Writers leave that field 0, or name no tensor with -1. */
static bool check_block_zero_points(Importer *importer, const TfliteTensors *source, int64_t index)
{
    Value zeros;
    if (index <= 0)
        return true;
    if (!read_companion(importer, source, index, &zeros) ||
        !constant_cast(importer, &zeros, DTYPE_BOOL, &zeros))
        return false;
    return !memchr(zeros.data, 1, (size_t)shape_elements(&zeros.shape)) ||
           fail(importer->error, ERROR_UNSUPPORTED, "the zero points of blocks must be 0");
}

static bool read_block_scales(Importer *importer, const TfliteTensors *source,
                              const FlatTable *tensor, TfliteTensor *target)
{
    FlatTable quantization = flat_table(tensor, TENSOR_QUANTIZATION);
    FlatTable blockwise = flat_table(&quantization, QUANT_DETAILS);
    const Value *codes = &target->value;
    Value scales;
    if (codes->dtype != DTYPE_QASYMM8_SIGNED || codes->shape.rank != 2 ||
        codes->shape.dims[1] % target->block != 0)
        return fail(importer->error, ERROR_UNSUPPORTED,
                    "scales by block need a signed matrix with rows of whole blocks");
    Shape blocks = {2, {codes->shape.dims[0], codes->shape.dims[1] / target->block}};
    if (!read_companion(importer, source, flat_integer(&blockwise, BLOCKWISE_SCALES, 4, 0),
                        &scales))
        return false;
    if (!dtype_is_float(scales.dtype) || shape_elements(&scales.shape) != shape_elements(&blocks))
        return fail(importer->error, ERROR_INVALID, "\"%s\" needs %s float scales, not %s of %s",
                    codes->name, shape_text(&blocks).text, shape_text(&scales.shape).text,
                    dtype_name(scales.dtype));
    return check_block_zero_points(importer, source,
                                   flat_integer(&blockwise, BLOCKWISE_ZERO_POINTS, 4, 0)) &&
           lower_reshape(importer, &scales, &blocks, &target->block_scales);
}

bool tflite_constant(Importer *importer, const TfliteTensors *source, int64_t index,
                     TfliteTensor *ret)
{
    FlatTable tensor = flat_table_at(&source->tensors, (uint64_t)index);
    if (!tflite_declaration(importer, source, index, ret) ||
        !read_elements(importer, source, &tensor, ret))
        return false;
    /* Kernels count on a bool's byte being 0 or 1. */
    const char *name = ret->value.name;
    if (ret->value.dtype == DTYPE_BOOL &&
        !constant_cast(importer, &ret->value, DTYPE_BOOL, &ret->value))
        return false;
    ret->value.name = name;
    return !ret->block || read_block_scales(importer, source, &tensor, ret);
}

int32_t tflite_code(const TfliteTensor *tensor, int64_t index)
{
    int bits = tensor->packed_bits;
    if (!bits)
        return (int32_t)value_integer(&tensor->value, index);
    int byte = ((const uint8_t *)tensor->value.data)[index * bits / 8], sign = 1 << (bits - 1);
    return ((byte >> index * bits % 8 & (2 * sign - 1)) ^ sign) - sign;
}

bool tflite_unpack(Importer *importer, TfliteTensor *tensor)
{
    if (!tensor->packed_bits)
        return true;
    int64_t count = shape_elements(&tensor->value.shape);
    int8_t *codes = importer_allocate(importer, (uint64_t)count);
    if (!codes)
        return false;
    for (int64_t i = 0; i < count; i++)
        codes[i] = (int8_t)tflite_code(tensor, i);
    tensor->value.data = codes;
    tensor->packed_bits = 0;
    return true;
}

Value tflite_scales(Formula *f, const Value *codes, int axis, int rank)
{
    if (!codes->channel_scales)
        return number(f, DTYPE_F32, importer_quant(f->importer, codes).scale);
    return value_of_data(f->importer->layer, DTYPE_F32,
                         &(Shape){rank - axis, {codes->channel_count, 1, 1, 1, 1, 1}},
                         codes->channel_scales);
}
