/* An ONNX file's element types and constants. */
#include <inttypes.h>
#include <string.h>

#include "ops/import/onnx/reader.h"

#define DOUBLE_TYPE ONNX__TENSOR_PROTO__DATA_TYPE__DOUBLE
enum { UINT4_TYPE = 21, INT4_TYPE };

/* By their code. Constants of double turn up in shape arithmetic. They and 4-bit ones are
 * converted. */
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
    {"bool", true, true, DTYPE_BOOL},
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
    {"uint4", false, true, DTYPE_QASYMM8},
    {"int4", false, true, DTYPE_QASYMM8_SIGNED},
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

static const char *external_entry(const Onnx__TensorProto *tensor, const char *key)
{
    for (size_t i = 0; i < tensor->n_external_data; i++)
        if (tensor->external_data[i]->key && strcmp(tensor->external_data[i]->key, key) == 0)
            return tensor->external_data[i]->value;
    return NULL;
}

static bool external_number(const Onnx__TensorProto *tensor, const char *key, uint64_t *ret,
                            Error *error)
{
    const char *text = external_entry(tensor, key);
    char *end;
    if (text)
        *ret = strtoull(text, &end, 10);
    return !text || (*text >= '0' && *text <= '9' && !*end) ||
           fail(error, ERROR_INVALID, "the %s of its external data is not a number", key);
}

/* Only the location's last part counts, so it can name nothing but an upload. */
static bool find_external(Importer *importer, const Onnx__TensorProto *tensor, uint64_t needed,
                          Payload *payload)
{
    const ImportOptions *options = &importer->options;
    const char *location = onnx_name(importer, external_entry(tensor, "location")),
               *name = location;
    for (const char *at = location; *at; at++)
        name = *at == '/' || *at == '\\' ? at + 1 : name;
    if (!options->open_data_file)
        return fail(importer->error, ERROR_UNSUPPORTED, "its weights are external data");
    uint64_t offset = 0;
    size_t size;
    payload->bytes = needed;
    if (!external_number(tensor, "offset", &offset, importer->error) ||
        !external_number(tensor, "length", &payload->bytes, importer->error) ||
        !options->open_data_file(options->context, name, &payload->data, &size, importer->error))
        return false;
    if (offset > size || payload->bytes > size - offset)
        return fail(importer->error, ERROR_INVALID,
                    "\"%s\" has %zu bytes, but the model reads %" PRIu64 " from byte %" PRIu64
                    " on",
                    name, size, payload->bytes, offset);
    payload->data = (const char *)payload->data + offset;
    return true;
}

static bool is_external(const Onnx__TensorProto *tensor)
{
    return tensor->data_location == ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL;
}

static Payload find_payload(const Onnx__TensorProto *tensor, DType dtype)
{
    bool is_double = tensor->data_type == DOUBLE_TYPE;
    if (tensor->has_raw_data || is_external(tensor))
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

/* Doubles become floats. The narrow types are the low bytes of an int32 each, and 4-bit ones are
 * two to an element, the first in the low half. */
static bool narrow(Importer *importer, const Payload *payload, Value *value)
{
    size_t size = dtype_size(value->dtype), count = (size_t)shape_elements(&value->shape);
    char *data = importer_allocate(importer, (uint64_t)count * size);
    for (size_t i = 0; data && i < count; i++) {
        const char *element =
            (const char *)payload->data + (value->is_4_bit ? i / 2 : i) * payload->element_size;
        if (value->is_4_bit) {
            int code = (uint8_t)*element >> i % 2 * 4 & 15;
            data[i] = (char)(value->dtype == DTYPE_QASYMM8 || code < 8 ? code : code - 16);
        } else if (value->dtype == DTYPE_BOOL) {
            data[i] = (char)(*element != 0);
        } else if (value->dtype == DTYPE_F32) {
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
    if (tensor->segment)
        return fail(error, ERROR_UNSUPPORTED, "a tensor is in segments");
    DType dtype;
    Shape shape;
    if (!onnx_type(tensor->data_type, true, &dtype, error) ||
        !importer_shape(importer, tensor->dims, tensor->n_dims, &shape))
        return false;
    Payload payload = find_payload(tensor, dtype);
    bool is_4_bit = tensor->data_type == UINT4_TYPE || tensor->data_type == INT4_TYPE;
    uint64_t needed =
        (uint64_t)DIV_UP(shape_elements(&shape), is_4_bit ? 2 : 1) * payload.element_size;
    if (is_external(tensor) && !find_external(importer, tensor, needed, &payload))
        return false;
    Value value = value_of_data(onnx_name(importer, tensor->name), dtype, &shape, payload.data);
    value.is_4_bit = is_4_bit;
    if (payload.bytes != needed)
        return fail(error, ERROR_INVALID,
                    "\"%s\" of shape %s needs %" PRIu64 " bytes, but has %" PRIu64, value.name,
                    shape_text(&shape).text, needed, payload.bytes);
    if ((payload.element_size != dtype_size(dtype) || is_4_bit || dtype == DTYPE_BOOL) &&
        !narrow(importer, &payload, &value))
        return false;
    value.quant.scale = dtype_is_quantized(dtype) ? 1 : 0;
    *ret = value;
    return true;
}
