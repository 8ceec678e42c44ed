/* An ONNX file's element types and constants. */
#include <inttypes.h>
#include <string.h>

#include "ops/import/onnx/reader.h"

#define DOUBLE_TYPE ONNX__TENSOR_PROTO__DATA_TYPE__DOUBLE

/* By their code. Constants of bool and double turn up in shape arithmetic, and are converted. */
static const struct {
    const char *name;
    bool in_graphs, in_constants;
    DType dtype;
} TYPES[] = {
    {"undefined"},
    {"float", true, true, DTYPE_F32},
    {"uint8", true, true, DTYPE_QASYMM8},
    {"int8", true, true, DTYPE_QASYMM8_SIGNED},
    {"uint16"},
    {"int16"},
    {"int32", true, true, DTYPE_I32},
    {"int64", true, true, DTYPE_I64},
    {"string"},
    {"bool", false, true, DTYPE_QASYMM8},
    {"float16", true, true, DTYPE_F16},
    {"double", false, true, DTYPE_F32},
    {"uint32"},
    {"uint64"},
    {"complex64"},
    {"complex128"},
    {"bfloat16"},
    {"float8e4m3fn"},
    {"float8e4m3fnuz"},
    {"float8e5m2"},
    {"float8e5m2fnuz"},
    {"uint4"},
    {"int4"},
};

const char *onnx_name(Importer *importer, const char *text)
{
    return importer_name(importer, text, text ? strlen(text) : 0);
}

bool onnx_type(int64_t code, bool is_constant, DType *ret, Error *error)
{
    if (code < 0 || code >= (int64_t)COUNT_OF(TYPES))
        return fail(error, ERROR_UNSUPPORTED, "a tensor has the unknown type %" PRId64, code);
    if (!(is_constant ? TYPES[code].in_constants : TYPES[code].in_graphs))
        return fail(error, ERROR_UNSUPPORTED, "a tensor is of type %s", TYPES[code].name);
    *ret = TYPES[code].dtype;
    return true;
}

/* The elements as the file has them: raw, or in the list for their type. */
typedef struct {
    const void *data;
    uint64_t bytes;
    size_t element_size;
} Payload;

static Payload find_payload(const Onnx__TensorProto *tensor, DType dtype)
{
    bool is_double = tensor->data_type == DOUBLE_TYPE;
    if (tensor->has_raw_data)
        return (Payload){tensor->raw_data.data, tensor->raw_data.len,
                         is_double ? sizeof(double) : dtype_size(dtype)};
    if (is_double)
        return (Payload){tensor->double_data, (uint64_t)tensor->n_double_data * 8, 8};
    if (dtype == DTYPE_F32)
        return (Payload){tensor->float_data, (uint64_t)tensor->n_float_data * 4, 4};
    if (dtype == DTYPE_I64)
        return (Payload){tensor->int64_data, (uint64_t)tensor->n_int64_data * 8, 8};
    return (Payload){tensor->int32_data, (uint64_t)tensor->n_int32_data * 4, 4};
}

/* Doubles become floats; the narrow types are the low bytes of an int32 each. */
static bool narrow(Importer *importer, const Payload *payload, Value *value)
{
    size_t size = dtype_size(value->dtype), count = (size_t)shape_elements(&value->shape);
    char *data = importer_allocate(importer, (uint64_t)count * size);
    for (size_t i = 0; data && i < count; i++) {
        const char *element = (const char *)payload->data + i * payload->element_size;
        if (value->dtype == DTYPE_F32) {
            double wide;
            memcpy(&wide, element, sizeof wide);
            element_set(DTYPE_F32, data, (int64_t)i, wide);
        } else {
            memcpy(data + i * size, element, size);
        }
    }
    value->data = data;
    return data != NULL;
}

bool onnx_constant(Importer *importer, const Onnx__TensorProto *tensor, Value *ret)
{
    Error *error = importer->error;
    if (tensor->data_location == ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL || tensor->segment)
        return fail(error, ERROR_UNSUPPORTED,
                    "its weights are external data; save the model as one file");
    DType dtype;
    Shape shape;
    if (!onnx_type(tensor->data_type, true, &dtype, error) ||
        !importer_shape(importer, tensor->dims, tensor->n_dims, &shape))
        return false;
    Payload payload = find_payload(tensor, dtype);
    Value value = value_of_data(onnx_name(importer, tensor->name), dtype, &shape, payload.data);
    uint64_t needed = (uint64_t)shape_elements(&shape) * payload.element_size;
    if (payload.bytes != needed)
        return fail(error, ERROR_INVALID,
                    "\"%s\" of shape %s needs %" PRIu64 " bytes, but has %" PRIu64, value.name,
                    shape_text(&shape).text, needed, payload.bytes);
    if (payload.element_size != dtype_size(dtype) && !narrow(importer, &payload, &value))
        return false;
    value.quant.scale = dtype_is_quantized(dtype) ? 1 : 0;
    *ret = value;
    return true;
}
