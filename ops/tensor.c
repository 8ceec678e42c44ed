#include "ops/tensor.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "ops/half.h"
#include "ops/view.h"

/* clang-format off */
#define JOB_DTYPES \
    {"f32", DTYPE_F32}, {"f16", DTYPE_F16}, {"qasymm8", DTYPE_QASYMM8}, \
    {"qasymm8_signed", DTYPE_QASYMM8_SIGNED}, {"float32", DTYPE_F32}, {"fp32", DTYPE_F32}, \
    {"float16", DTYPE_F16}, {"fp16", DTYPE_F16}, {"uint8", DTYPE_QASYMM8}, \
    {"int8", DTYPE_QASYMM8_SIGNED}

const Choice DTYPE_CHOICES[] = {JOB_DTYPES, {NULL}};

const Choice ANY_DTYPE_CHOICES[] = {
    JOB_DTYPES, {"i32", DTYPE_I32}, {"i64", DTYPE_I64}, {"bool", DTYPE_BOOL}, {"int32", DTYPE_I32},
    {"int64", DTYPE_I64}, {NULL},
};
/* clang-format on */

const Choice LAYOUT_CHOICES[] = {{"nhwc", LAYOUT_NHWC}, {"nchw", LAYOUT_NCHW}, {NULL}};

static const struct {
    const char *name;
    size_t size;
} DTYPES[] = {
    [DTYPE_F32] = {"f32", 4},         [DTYPE_F16] = {"f16", 2},
    [DTYPE_QASYMM8] = {"qasymm8", 1}, [DTYPE_QASYMM8_SIGNED] = {"qasymm8_signed", 1},
    [DTYPE_I32] = {"i32", 4},         [DTYPE_I64] = {"i64", 8},
    [DTYPE_BOOL] = {"bool", 1},
};

const char *dtype_name(DType dtype)
{
    return DTYPES[dtype].name;
}

size_t dtype_size(DType dtype)
{
    return DTYPES[dtype].size;
}

bool dtype_is_float(DType dtype)
{
    return dtype == DTYPE_F32 || dtype == DTYPE_F16;
}

bool dtype_is_quantized(DType dtype)
{
    return dtype == DTYPE_QASYMM8 || dtype == DTYPE_QASYMM8_SIGNED;
}

bool dtype_is_integer(DType dtype)
{
    return dtype == DTYPE_I32 || dtype == DTYPE_I64;
}

int32_t dtype_min_code(DType dtype)
{
    return dtype == DTYPE_QASYMM8_SIGNED ? INT8_MIN : 0;
}

int32_t dtype_max_code(DType dtype)
{
    return dtype == DTYPE_QASYMM8_SIGNED ? INT8_MAX : UINT8_MAX;
}

float half_to_float(uint16_t half)
{
    return half_widen(half);
}

uint16_t float_to_half(float value)
{
    return half_narrow(value);
}

bool shape_check(const Shape *shape, Error *error)
{
    if (shape->rank < 0 || shape->rank > MAX_RANK)
        return fail(error, ERROR_INVALID, "a shape has at most %d dimensions, not %d", MAX_RANK,
                    shape->rank);
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] < 1)
            return fail(error, ERROR_INVALID,
                        "shape %s has a dimension of %d; each must be at least 1",
                        shape_text(shape).text, shape->dims[axis]);
    if (shape_elements(shape) > MAX_ELEMENTS)
        return fail(error, ERROR_TOO_LARGE,
                    "shape %s is too large: a tensor has at most %" PRId64 " elements",
                    shape_text(shape).text, MAX_ELEMENTS);
    return true;
}

int64_t shape_elements(const Shape *shape)
{
    int64_t count = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        if (__builtin_mul_overflow(count, shape->dims[axis], &count))
            return INT64_MAX;
    return count;
}

int64_t shape_span(const Shape *shape, int first, int end)
{
    int64_t product = 1;
    for (int axis = first; axis < end; axis++)
        product *= shape->dims[axis];
    return product;
}

Shape shape_permuted(const Shape *shape, const AxisList *order)
{
    Shape permuted = {.rank = order->count};
    for (int axis = 0; axis < order->count; axis++)
        permuted.dims[axis] = shape->dims[order->values[axis]];
    return permuted;
}

AxisList order_identity(int rank)
{
    AxisList order = {.count = rank};
    for (int axis = 0; axis < rank; axis++)
        order.values[axis] = axis;
    return order;
}

AxisList order_moving_last(int rank, int axis)
{
    AxisList order = order_identity(rank);
    for (int place = axis; place < rank; place++)
        order.values[place] = place + 1 < rank ? place + 1 : axis;
    return order;
}

AxisList order_inverse(const AxisList *order)
{
    AxisList inverse = {.count = order->count};
    for (int axis = 0; axis < order->count; axis++)
        inverse.values[order->values[axis]] = axis;
    return inverse;
}

bool shape_equal(const Shape *a, const Shape *b)
{
    return a->rank == b->rank && memcmp(a->dims, b->dims, a->rank * sizeof a->dims[0]) == 0;
}

ShapeText shape_text(const Shape *shape)
{
    ShapeText result = {"["};
    size_t length = 1;
    for (int axis = 0; axis < MIN(shape->rank, MAX_RANK); axis++)
        length += snprintf(result.text + length, sizeof result.text - length, "%s%d",
                           axis ? "," : "", shape->dims[axis]);
    result.text[length] = ']';
    return result;
}

json_t *shape_json(const Shape *shape)
{
    json_t *array = json_array();
    for (int axis = 0; axis < shape->rank; axis++)
        json_array_append_new(array, json_integer(shape->dims[axis]));
    return array;
}

Shape shape_in_layout(const Shape *logical, Layout layout)
{
    const int32_t *dims = logical->dims;
    if (layout == LAYOUT_NHWC || logical->rank != 4)
        return *logical;
    return (Shape){4, {dims[AXIS_N], dims[AXIS_C], dims[AXIS_H], dims[AXIS_W]}};
}

Shape shape_from_layout(const Shape *stored, Layout layout)
{
    const int32_t *dims = stored->dims;
    if (layout == LAYOUT_NHWC || stored->rank != 4)
        return *stored;
    return (Shape){4, {dims[0], dims[2], dims[3], dims[1]}};
}

static bool read_shape(const Field *field, const json_t *value, void *target, Error *error)
{
    (void)field;
    size_t rank = json_array_size(value);
    if (rank < 1 || rank > MAX_RANK)
        return fail(error, ERROR_INVALID,
                    "a shape is a list of 1 to %d dimensions, such as [1,224,224,3]", MAX_RANK);

    Shape shape = {.rank = (int)rank};
    for (size_t axis = 0; axis < rank; axis++) {
        int64_t size;
        if (!read_integer(json_array_get(value, axis), 1, MAX_ELEMENTS, &size, error)) {
            error_prefix(error, "dimension %zu of the shape", axis);
            return fail_under(error, "/%zu", axis);
        }
        shape.dims[axis] = (int32_t)size;
    }
    if (!shape_check(&shape, error))
        return false;
    *(Shape *)target = shape;
    return true;
}

static json_t *write_shape(const Field *field, const void *source)
{
    (void)field;
    const Shape *shape = source;
    return shape->rank ? shape_json(shape) : NULL;
}

static json_t *shape_schema(const Field *field)
{
    (void)field;
    return json_pack("{s:s, s:i, s:i, s:{s:s, s:i, s:I}}", "type", "array", "minItems", 1,
                     "maxItems", MAX_RANK, "items", "type", "integer", "minimum", 1, "maximum",
                     (json_int_t)MAX_ELEMENTS);
}

const FieldType field_shape = {read_shape, write_shape, shape_schema};

uint64_t tensor_bytes(const Tensor *tensor)
{
    return (uint64_t)shape_elements(&tensor->shape) * dtype_size(tensor->dtype);
}

static void release_data(Tensor *tensor)
{
    if (!tensor->data_borrowed)
        free(tensor->data);
    tensor->data = NULL;
    tensor->data_borrowed = tensor->data_mapped = tensor->data_spare = false;
}

void tensor_release_pages(const Tensor *tensor, uint64_t offset, uint64_t bytes)
{
    if (!tensor->data_spare)
        return;
    /* A page fault also maps its neighbours, as far as a huge page, though they were given back. */
    uint64_t behind = MIN(offset, UINT64_C(2) << 20);
    char *start = (char *)tensor->data + offset - behind;
    size_t lead = (uintptr_t)start % (size_t)sysconf(_SC_PAGESIZE);
    madvise(start - lead, lead + (size_t)(behind + bytes), MADV_DONTNEED);
}

bool tensor_allocate(Tensor *tensor, Error *error)
{
    void *data = checked_alloc(tensor_bytes(tensor), error);
    if (!data)
        return false;
    release_data(tensor);
    tensor->data = data;
    return true;
}

void tensor_done(Tensor *tensor)
{
    release_data(tensor);
    free(TAKE(tensor->name));
    free(TAKE(tensor->channel_scales));
    tensor->channel_count = 0;
}

float tensor_scale(const Tensor *tensor, int32_t channel)
{
    return tensor->channel_scales ? tensor->channel_scales[channel] : tensor->quant.scale;
}

bool same_encoding(const Tensor *a, const Tensor *b)
{
    if (a->dtype != b->dtype)
        return false;
    return !dtype_is_quantized(a->dtype) ||
           (a->quant.scale == b->quant.scale && a->quant.zero_point == b->quant.zero_point &&
            !a->channel_scales && !b->channel_scales);
}

double element_get(DType dtype, const void *data, int64_t index)
{
    switch (dtype) {
    case DTYPE_F32:
        return ((const float *)data)[index];
    case DTYPE_F16:
        return half_widen(((const uint16_t *)data)[index]);
    case DTYPE_QASYMM8:
    case DTYPE_BOOL:
        return ((const uint8_t *)data)[index];
    case DTYPE_QASYMM8_SIGNED:
        return ((const int8_t *)data)[index];
    case DTYPE_I32:
        return ((const int32_t *)data)[index];
    case DTYPE_I64:
        return (double)((const int64_t *)data)[index];
    }
    return NAN;
}

static int64_t round_into(double value, int64_t low, int64_t high)
{
    if (isnan(value))
        return 0;
    if (value <= (double)low)
        return low;
    return value >= (double)high ? high : llround(value);
}

void element_set(DType dtype, void *data, int64_t index, double value)
{
    switch (dtype) {
    case DTYPE_F32:
        ((float *)data)[index] = (float)value;
        break;
    case DTYPE_F16:
        ((uint16_t *)data)[index] = half_narrow((float)value);
        break;
    case DTYPE_QASYMM8:
        ((uint8_t *)data)[index] = (uint8_t)round_into(value, 0, UINT8_MAX);
        break;
    case DTYPE_QASYMM8_SIGNED:
        ((int8_t *)data)[index] = (int8_t)round_into(value, INT8_MIN, INT8_MAX);
        break;
    case DTYPE_I32:
        ((int32_t *)data)[index] = (int32_t)round_into(value, INT32_MIN, INT32_MAX);
        break;
    case DTYPE_I64:
        ((int64_t *)data)[index] = round_into(value, INT64_MIN, INT64_MAX);
        break;
    case DTYPE_BOOL:
        ((uint8_t *)data)[index] = (uint8_t)round_into(value, 0, 1);
        break;
    }
}

int64_t element_get_integer(DType dtype, const void *data, int64_t index)
{
    if (dtype == DTYPE_I64)
        return ((const int64_t *)data)[index];
    return round_into(trunc(element_get(dtype, data, index)), INT64_MIN, INT64_MAX);
}

void element_set_integer(DType dtype, void *data, int64_t index, int64_t value)
{
    if (dtype_is_float(dtype))
        element_set(dtype, data, index, (double)value);
    else if (dtype == DTYPE_I64)
        ((int64_t *)data)[index] = value;
    else if (dtype == DTYPE_I32)
        ((uint32_t *)data)[index] = (uint32_t)value;
    else
        ((uint8_t *)data)[index] = dtype == DTYPE_BOOL ? value != 0 : (uint8_t)value;
}

void tensor_to_layout(const Tensor *tensor, Layout layout, const void *logical, void *stored)
{
    View view = view_in_layout(&tensor->shape, layout);
    view_scatter(&view, tensor->dtype, logical, stored);
}

void tensor_from_layout(const Tensor *tensor, Layout layout, const void *stored, void *logical)
{
    View view = view_in_layout(&tensor->shape, layout);
    view_gather(&view, tensor->dtype, stored, logical);
}
