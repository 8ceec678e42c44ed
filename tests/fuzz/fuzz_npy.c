#include "formats/codecs/npy_rows.h"
#include "tests/fuzz/fuzz.h"

#define MAX_ARRAY_ELEMENTS 4096
#define MAX_ROWS 8

/* Reads the array into a tensor of each type, in both layouts. */
static void fill_tensors(const NpyArray *array)
{
    if (shape_elements(&array->shape) > MAX_ARRAY_ELEMENTS)
        return;
    for (DType dtype = DTYPE_F32; dtype <= DTYPE_I64; dtype++) {
        Layout layout = dtype % 2 ? LAYOUT_NCHW : LAYOUT_NHWC;
        Tensor tensor = {.dtype = dtype, .shape = shape_from_layout(&array->shape, layout)};
        tensor.name = must_strdup("input");
        Error error = {0};
        if (!tensor_fill_from_npy(&tensor, layout, array, &error))
            check_error(&error);
        tensor_done(&tensor);
    }
}

/* Reads the first rows of an archive's member or, without one, of the bytes. */
static void read_rows(const NpzMember *member, const uint8_t *data, size_t size)
{
    Error error = {0};
    CLEANUP(npy_rows_free) NpyRows *rows = NULL;
    bool read = member ? npy_rows_of_member(member, &rows, &error)
                       : npy_rows_of_file(data, size, &rows, &error);
    if (read && shape_elements(npy_rows_shape(rows)) > MAX_ARRAY_ELEMENTS)
        return;
    NpyArray row;
    for (int i = 0; read && i < MIN(npy_rows_shape(rows)->dims[0], MAX_ROWS); i++) {
        read = npy_rows_next(rows, &row, &error);
        if (read)
            fill_tensors(&row);
    }
    if (!read)
        check_error(&error);
}

static void read_archive(const uint8_t *data, size_t size)
{
    Error error = {0};
    CLEANUP(npz_free) Npz *npz = NULL;
    if (!npz_open(data, size, &npz, &error)) {
        check_error(&error);
        return;
    }
    for (int i = 0; i < npz->count; i++) {
        NpyArray array;
        CLEANUP(free) void *storage = NULL;
        const NpzMember *member = npz_find(npz, npz->members[i].name);
        read_rows(member, NULL, 0);
        if (npz_read(member, MAX_ARRAY_ELEMENTS, &array, &storage, &error))
            fill_tensors(&array);
        else
            check_error(&error);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Error error = {0};
    NpyArray array;
    if (npz_has_magic(data, size))
        read_archive(data, size);
    else if (npy_parse(data, size, &array, &error))
        fill_tensors(&array);
    else
        check_error(&error);

    read_rows(NULL, data, size);

    Tensor tensor = {.name = must_strdup("input"), .shape = {4, {1, 2, 3, 4}}};
    if (!tensor_fill_from_bytes(&tensor, LAYOUT_NHWC, data, size, &error))
        check_error(&error);
    tensor_done(&tensor);
    return 0;
}
