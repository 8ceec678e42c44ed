/* Kept tensors. They are streamed from a mapping of their file, and reordered on the way. */
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "api/http/reply.h"
#include "api/routes/tables.h"
#include "formats/codecs/npy.h"
#include "store/files/kept_tensors.h"

typedef enum { FORMAT_RAW, FORMAT_NPY } Format;

static const Choice FORMATS[] = {{"raw", FORMAT_RAW}, {"npy", FORMAT_NPY}, {0}};

typedef struct {
    Format format;
    Layout layout;
} TensorQuery;

static const Field TENSOR_FIELDS[] = {
    {"format", &field_choice, offsetof(TensorQuery, format),
     "Little-endian bytes alone, or a NumPy file.", "\"raw\"", .choices = FORMATS},
    {"layout", &field_choice, offsetof(TensorQuery, layout),
     "Reorders an activation of rank 4; other tensors stay as they are.",
     .choices = LAYOUT_CHOICES},
    {0},
};

/* Changing the layout transposes each image, as a matrix of pixels by channels or the reverse. A
 * tensor that is sent as it is has one row. */
typedef struct {
    NpyHeader header;
    char *data;
    size_t size, element_size;
    size_t rows, columns; /* of the stored matrix */
} Download;

static void download_free(void *state)
{
    Download *download = state;
    if (download->data)
        munmap(download->data, download->size);
    free(download);
}

static ssize_t read_tensor(void *context, uint64_t position, char *out, size_t room)
{
    const Download *download = ((Request *)context)->state;
    if (position < download->header.size) {
        size_t size = MIN(room, download->header.size - (size_t)position);
        memcpy(out, download->header.bytes + position, size);
        return (ssize_t)size;
    }
    size_t start = (size_t)(position - download->header.size);
    size_t size = MIN(room, download->size - start);
    if (download->rows == 1) {
        memcpy(out, download->data + start, size);
        return (ssize_t)size;
    }
    size_t width = download->element_size, image = download->rows * download->columns;
    for (size_t done = 0; done < size;) {
        size_t element = (start + done) / width, byte = (start + done) % width;
        size_t within = element % image;
        size_t source = element - within + within % download->rows * download->columns +
                        within / download->rows;
        size_t count = MIN(width - byte, size - done);
        memcpy(out + done, download->data + source * width + byte, count);
        done += count;
    }
    return (ssize_t)size;
}

static bool explain_absence(Request *request, Error *error)
{
    CLEANUP(json_decref) json_t *job = NULL;
    if (!store_job_json(request->api->store, request->id, JOB_OUTLINE, &job, error))
        return false;
    if (!json_is_true(json_object_get(json_object_get(job, "request"), "keep")))
        return fail(error, ERROR_NOT_FOUND,
                    "job %" PRId64 " kept no tensors: that takes \"keep\": true", request->id);
    if (json_is_null(json_object_get(job, "finished_at")))
        return fail(error, ERROR_CONFLICT, "job %" PRId64 " has not ended yet", request->id);
    if (json_is_null(json_object_get(job, "result")))
        return fail(error, ERROR_NOT_FOUND, "job %" PRId64 " ended before it had tensors to keep",
                    request->id);
    return refuse(request, 410, error,
                  "the tensors of job %" PRId64 " are no longer kept (kept_tensors_mb)",
                  request->id);
}

static bool fail_unknown_tensor(const Request *request, json_t *kept, Error *error)
{
    CLEANUP(buffer_done) Buffer names = {0};
    const char *name;
    json_t *ignored;
    json_object_foreach (kept, name, ignored)
        buffer_format(&names, "%s%s", names.size ? ", " : "", name);
    return fail(error, ERROR_NOT_FOUND, "job %" PRId64 " has no tensor \"%.100s\"; it has %s",
                request->id, request->name, names.bytes);
}

static bool read_description(const json_t *entry, Tensor *ret, Error *error)
{
    const json_t *dims = json_object_get(entry, "shape");
    ret->shape.rank = (int)MIN(json_array_size(dims), MAX_RANK);
    for (int axis = 0; axis < ret->shape.rank; axis++)
        ret->shape.dims[axis] = (int32_t)json_integer_value(json_array_get(dims, axis));
    for (ret->dtype = DTYPE_F32; ret->dtype <= DTYPE_BOOL; ret->dtype++)
        if (strcmp(dtype_name(ret->dtype), json_get_string(entry, "dtype")) == 0)
            return true;
    return fail(error, ERROR_IO, "a kept tensor has an unknown type");
}

static bool map_file(Request *request, const char *file, uint64_t size, Error *error)
{
    Download *download = request->state;
    CLEANUP(free) char *folder = NULL;
    if (!store_kept_folder(request->api->store, request->id, &folder, error))
        return false;
    CLEANUP(free) char *path = must_format("%s/%s", folder, file);
    CLEANUP(close) int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (descriptor < 0 || fstat(descriptor, &status) < 0 || (uint64_t)status.st_size != size)
        return refuse(request, 410, error, "the file of this tensor is missing or cut short");
    void *data = size > SIZE_MAX / 2
                     ? MAP_FAILED
                     : mmap(NULL, (size_t)size, PROT_READ, MAP_SHARED, descriptor, 0);
    if (data == MAP_FAILED)
        return fail(error, ERROR_NO_MEMORY, "cannot map a tensor of %" PRIu64 " bytes", size);
    download->data = data;
    download->size = (size_t)size;
    return true;
}

/* Changes `shape` from the stored order to the one that was asked for. */
static void plan_reordering(Request *request, const json_t *entry, Shape *shape)
{
    const TensorQuery *query = request->query;
    Download *download = request->state;
    int stored;
    Error no_layout;
    if (shape->rank != 4 || !json_object_get(request->arguments, "layout") ||
        !read_choice(json_object_get(entry, "layout"), LAYOUT_CHOICES, &stored, &no_layout) ||
        (Layout)stored == query->layout)
        return;
    Shape logical = shape_from_layout(shape, stored);
    size_t pixels = (size_t)logical.dims[AXIS_H] * logical.dims[AXIS_W];
    size_t channels = logical.dims[AXIS_C];
    download->rows = stored == LAYOUT_NHWC ? pixels : channels;
    download->columns = stored == LAYOUT_NHWC ? channels : pixels;
    *shape = shape_in_layout(&logical, query->layout);
}

static bool get_tensor(Request *request, Error *error)
{
    const TensorQuery *query = request->query;
    CLEANUP(json_decref) json_t *kept = NULL;
    if (!store_kept_tensors(request->api->store, request->id, &kept, error))
        return false;
    if (!kept)
        return explain_absence(request, error);
    const json_t *entry = json_object_get(kept, request->name);
    if (!entry)
        return fail_unknown_tensor(request, kept, error);

    Download *download = request->state = must_calloc(1, sizeof *download);
    request->free_state = download_free;
    Tensor tensor = {0};
    if (!read_description(entry, &tensor, error) ||
        !map_file(request, json_get_string(entry, "file"), tensor_bytes(&tensor), error))
        return false;
    download->element_size = dtype_size(tensor.dtype);
    download->rows = 1;
    plan_reordering(request, entry, &tensor.shape);
    if (query->format == FORMAT_NPY)
        download->header = npy_header(tensor.dtype, &tensor.shape);
    reply_stream(request, FILE_MEDIA_TYPE, download->header.size + download->size, read_tensor);
    reply_header(request, "Tensor-Dtype", "%s", dtype_name(tensor.dtype));
    reply_header(request, "Tensor-Shape", "%s", shape_text(&tensor.shape).text);
    return true;
}

const Route TENSOR_ROUTES[] = {
    {"GET", "/v1/jobs/{id}/tensors/{name}", get_tensor, "getTensor",
     "Download a tensor of a job that had \"keep\"", QUERY(TensorQuery, TENSOR_FIELDS),
     .answers = {{200, "The tensor. The headers Tensor-Dtype and Tensor-Shape describe it.",
                  FILE_MEDIA_TYPE},
                 {409, "The job has not ended."},
                 {410, "The tensors have made room for newer ones."}}},
    {0},
};
