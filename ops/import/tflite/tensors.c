/* A TFLite file's tensors: their types, shapes, quantization and data. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "ops/import/tflite/reader.h"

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
};
enum { QUANT_SCALE = 2, QUANT_ZERO_POINT, QUANT_DETAILS_TYPE, QUANT_DETAILS, QUANT_DIMENSION };

static const struct {
    const char *name;
    bool supported;
    DType dtype;
} TYPES[] = {
    {"float32", true, DTYPE_F32},
    {"float16", true, DTYPE_F16},
    {"int32", true, DTYPE_I32},
    {"uint8", true, DTYPE_QASYMM8},
    {"int64", true, DTYPE_I64},
    {"string"},
    {"bool"},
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
    {"int4"},
    {"bfloat16"},
};

const char *tflite_tensor_name(Importer *importer, const FlatTable *tensor)
{
    FlatVector name = flat_vector(tensor, TENSOR_NAME, 1);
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

static bool read_type(const FlatTable *tensor, DType *ret, Error *error)
{
    int64_t type = flat_integer(tensor, TENSOR_TYPE, 1, 0);
    if (type < 0 || type >= (int64_t)COUNT_OF(TYPES))
        return fail(error, ERROR_UNSUPPORTED, "a tensor has the unknown type %" PRId64, type);
    if (!TYPES[type].supported)
        return fail(error, ERROR_UNSUPPORTED, "a tensor is of type %s", TYPES[type].name);
    if (flat_integer(tensor, TENSOR_IS_VARIABLE, 1, 0))
        return fail(error, ERROR_UNSUPPORTED, "a tensor is a variable");
    if (flat_table(tensor, TENSOR_SPARSITY).present)
        return fail(error, ERROR_UNSUPPORTED, "a tensor is sparse");
    *ret = TYPES[type].dtype;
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
    if (flat_integer(&quantization, QUANT_DETAILS_TYPE, 1, 0) != 0)
        return fail(importer->error, ERROR_UNSUPPORTED, "a tensor has custom quantization");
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

static bool read_data(const FlatTable *tensor, const FlatVector *buffers, Value *value,
                      Error *error)
{
    uint32_t index = (uint32_t)flat_integer(tensor, TENSOR_BUFFER, 4, 0);
    if (index == 0)
        return true;
    if (index >= buffers->count)
        return fail(error, ERROR_INVALID, "\"%s\" uses buffer %u, but the file has %u", value->name,
                    index, buffers->count);
    FlatTable buffer = flat_table_at(buffers, index);
    uint64_t size, needed = (uint64_t)shape_elements(&value->shape) * dtype_size(value->dtype);
    const void *data = tflite_buffer(&buffer, &size);
    if (size > 0 && size < needed)
        return fail(error, ERROR_INVALID,
                    "\"%s\" of shape %s needs %" PRIu64 " bytes, but its buffer has %" PRIu64,
                    value->name, shape_text(&value->shape).text, needed, size);
    value->data = size > 0 ? data : NULL;
    return true;
}

bool tflite_tensor(Importer *importer, const FlatTable *tensor, const FlatVector *buffers,
                   TfliteTensor *ret)
{
    DType dtype;
    Shape shape;
    if (!read_type(tensor, &dtype, importer->error) ||
        !read_shape(importer, tensor, &shape, &ret->symbolic))
        return false;
    ret->value = value_of_data(tflite_tensor_name(importer, tensor), dtype, &shape, NULL);
    ret->channel_axis = 0;
    return (!dtype_is_quantized(dtype) || read_quantization(importer, tensor, ret)) &&
           read_data(tensor, buffers, &ret->value, importer->error);
}
