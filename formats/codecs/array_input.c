/* Fills tensors from arrays and raw files. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "formats/codecs/npy.h"

#define FIRST_BEYOND_HALF 65520.0

static Shape without_unit_axes(const Shape *shape)
{
    Shape result = {0};
    for (int i = 0; i < shape->rank; i++)
        if (shape->dims[i] != 1)
            result.dims[result.rank++] = shape->dims[i];
    return result;
}

bool npy_shape_fits(const Shape *given, const Shape *wanted)
{
    Shape given_core = without_unit_axes(given), wanted_core = without_unit_axes(wanted);
    return shape_elements(given) == shape_elements(wanted) &&
           (given_core.rank <= 1 || shape_equal(&given_core, &wanted_core));
}

static bool check_shape(const Shape *given, const Shape *wanted, Error *error)
{
    if (npy_shape_fits(given, wanted))
        return true;
    return fail(error, ERROR_INVALID,
                "the array has the shape %s (%" PRId64 " values), but the tensor's is %s (%" PRId64
                " values)",
                shape_text(given).text, shape_elements(given), shape_text(wanted).text,
                shape_elements(wanted));
}

static bool type_holds(DType dtype, double value)
{
    switch (dtype) {
    case DTYPE_F32:
        return fabs(value) <= __FLT_MAX__;
    case DTYPE_F16:
        return fabs(value) < FIRST_BEYOND_HALF;
    case DTYPE_I32:
        return value == floor(value) && value >= INT32_MIN && value <= INT32_MAX;
    case DTYPE_I64:
        return value == floor(value) && fabs(value) <= 0x1p53;
    case DTYPE_BOOL:
        return value == 0 || value == 1;
    default:
        return value == floor(value) && value >= dtype_min_code(dtype) &&
               value <= dtype_max_code(dtype);
    }
}

static bool refuse_value(DType dtype, int64_t index, double value, Error *error)
{
    if (dtype_is_quantized(dtype))
        return fail(error, ERROR_INVALID,
                    "element %" PRId64 " is %g, but %s takes stored codes: whole numbers from %d "
                    "to %d",
                    index, value, dtype_name(dtype), dtype_min_code(dtype), dtype_max_code(dtype));
    if (dtype == DTYPE_BOOL)
        return fail(error, ERROR_INVALID, "element %" PRId64 " is %g, but a bool is 0 or 1", index,
                    value);
    return fail(error, ERROR_INVALID, "element %" PRId64 " is %g, which is not a %s %s value",
                index, value, dtype_is_float(dtype) ? "finite" : "whole", dtype_name(dtype));
}

static bool copy_elements(const NpyArray *array, DType dtype, void *data, Error *error)
{
    int64_t count = shape_elements(&array->shape);
    bool same_bytes = array->kind == npy_kind(dtype) &&
                      (size_t)array->item_size == dtype_size(dtype) && !array->big_endian &&
                      !array->fortran_order;
    if (same_bytes)
        memcpy(data, array->data, (size_t)count * array->item_size);
    if (same_bytes && !dtype_is_float(dtype) && dtype != DTYPE_BOOL)
        return true;

    for (int64_t i = 0; i < count; i++) {
        double value = same_bytes ? element_get(dtype, data, i) : npy_element(array, i);
        if (!type_holds(dtype, value))
            return refuse_value(dtype, i, value, error);
        if (!same_bytes)
            element_set(dtype, data, i, value);
    }
    return true;
}

bool tensor_fill_from_npy(Tensor *tensor, Layout layout, const NpyArray *array, Error *error)
{
    Shape stored_shape = shape_in_layout(&tensor->shape, layout);
    if (!check_shape(&array->shape, &stored_shape, error) || !tensor_allocate(tensor, error))
        return false;
    if (layout == LAYOUT_NHWC)
        return copy_elements(array, tensor->dtype, tensor->data, error);

    CLEANUP(free) void *stored = checked_alloc(tensor_bytes(tensor), error);
    if (!stored || !copy_elements(array, tensor->dtype, stored, error))
        return false;
    tensor_from_layout(tensor, layout, stored, tensor->data);
    return true;
}

static bool fill_from_npz(Tensor *tensor, Layout layout, const Npz *npz, Error *error)
{
    if (npz->count != 1)
        return fail(error, ERROR_INVALID, "the .npz file has %d arrays, but a tensor takes one",
                    npz->count);
    NpyArray array;
    CLEANUP(free) void *storage = NULL;
    return npz_read(npz->members, shape_elements(&tensor->shape), &array, &storage, error) &&
           tensor_fill_from_npy(tensor, layout, &array, error);
}

bool tensor_fill_from_bytes(Tensor *tensor, Layout layout, const void *bytes, size_t size,
                            Error *error)
{
    NpyArray array;
    if (npy_has_magic(bytes, size))
        return npy_parse(bytes, size, &array, error) &&
               tensor_fill_from_npy(tensor, layout, &array, error);

    bool has_raw_size = size == tensor_bytes(tensor);
    if (npz_has_magic(bytes, size)) {
        CLEANUP(npz_free) Npz *npz = NULL;
        if (npz_open(bytes, size, &npz, error))
            return fill_from_npz(tensor, layout, npz, error);
        if (!has_raw_size)
            return false;
    }

    Shape shape = shape_in_layout(&tensor->shape, layout);
    if (!has_raw_size)
        return fail(error, ERROR_INVALID,
                    "the file is no .npy, and as raw %s values of shape %s it should have %" PRIu64
                    " bytes, not %zu",
                    dtype_name(tensor->dtype), shape_text(&shape).text, tensor_bytes(tensor), size);
    array = (NpyArray){npy_kind(tensor->dtype), (int)dtype_size(tensor->dtype), .shape = shape,
                       .data = bytes};
    return tensor_fill_from_npy(tensor, layout, &array, error);
}
