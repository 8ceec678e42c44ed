#include "kernels/runtime/storage.h"

#include <string.h>

#include "base/clock.h"
#include "kernels/runtime/images.h"

Storage storage_for(Device *device, Graph *graph, Program *program)
{
    Storage storage = {device, graph, program};
    storage.uploaded = must_calloc(graph->tensor_count, sizeof(Allocation));
    /* The device gets its own copy, so the process need not hold a mapped file's pages too. */
    for (int i = 0; i < graph->tensor_count; i++)
        graph->tensors[i].data_spare = graph->tensors[i].data_mapped;
    storage_hold_until(&storage, NULL);
    return storage;
}

static bool allocate(Storage *storage, uint64_t bytes, Image2d image, Allocation *ret, Error *error)
{
    cl_mem buffer;
    if (!(is_image(image) ? image2d_create(storage->device, image, &buffer, error)
                          : buffer_create(storage->device, bytes, &buffer, error)))
        return false;
    *ret = (Allocation){buffer, bytes, .image = image};
    return true;
}

/* These three take an allocation's first bytes, whichever kind it is. */

static bool write_bytes(Storage *storage, const Allocation *to, const void *data, size_t bytes,
                        Error *error)
{
    return is_image(to->image)
               ? image2d_write(storage->device, to->buffer, to->image, data, bytes, error)
               : buffer_write(storage->device, to->buffer, data, bytes, error);
}

static bool read_bytes(Storage *storage, const Allocation *from, void *ret_data, size_t bytes,
                       Error *error)
{
    return is_image(from->image)
               ? image2d_read(storage->device, from->buffer, from->image, ret_data, bytes, error)
               : buffer_read(storage->device, from->buffer, ret_data, bytes, error);
}

static bool fill_bytes(Storage *storage, const Allocation *to, size_t bytes, BufferFill *fill,
                       const void *context, Error *error)
{
    if (!is_image(to->image))
        return buffer_fill(storage->device, to->buffer, bytes, fill, context, error);
    CLEANUP(free) void *staged = checked_alloc(bytes, error);
    if (!staged)
        return false;
    fill(context, staged, bytes);
    return write_bytes(storage, to, staged, bytes, error);
}

static void release(Storage *storage, Allocation *allocation)
{
    if (allocation->mapping)
        buffer_unmap(storage->device, allocation->buffer, allocation->mapping);
    buffer_release(storage->device, allocation->buffer);
    *allocation = (Allocation){0};
}

void storage_release_extras(Storage *storage)
{
    while (storage->constant_count)
        release(storage, &storage->constants[--storage->constant_count].allocation);
    for (int slot = 0; slot < SCRATCH_SLOTS; slot++)
        while (storage->scratch_count[slot])
            release(storage, &storage->scratch[slot][--storage->scratch_count[slot]]);
    for (int i = 0; i < storage->graph->tensor_count; i++)
        if (!storage->uploaded[i].mapping)
            release(storage, &storage->uploaded[i]);
}

static void release_buffers(Storage *storage)
{
    for (int i = 0; i < storage->buffers.count; i++)
        release(storage, &storage->shared[i]);
    free(storage->shared);
    buffers_done(&storage->buffers);
}

void storage_hold_until(Storage *storage, const int *horizons)
{
    release_buffers(storage);
    storage->buffers = buffers_of(storage->program, horizons);
    storage->shared = must_calloc(storage->buffers.count, sizeof(Allocation));
}

void storage_done(Storage *storage)
{
    if (!storage->graph)
        return;
    storage_release_extras(storage);
    for (int i = 0; i < storage->graph->tensor_count; i++)
        release(storage, &storage->uploaded[i]);
    release_buffers(storage);
    for (int slot = 0; slot < SCRATCH_SLOTS; slot++)
        free(storage->scratch[slot]);
    free(storage->constants);
    free(storage->uploaded);
    *storage = (Storage){0};
}

uint64_t storage_bytes(const Storage *storage)
{
    uint64_t total = buffers_bytes(&storage->buffers);
    for (int i = 0; i < storage->graph->tensor_count; i++) {
        const Tensor *tensor = &storage->graph->tensors[i];
        total += storage->uploaded[i].bytes;
        if (tensor->data && !tensor->data_mapped && !storage->uploaded[i].mapping)
            total += tensor_bytes(tensor);
    }
    for (int i = 0; i < storage->constant_count; i++)
        total += storage->constants[i].allocation.bytes;
    for (int slot = 0; slot < SCRATCH_SLOTS; slot++)
        for (int i = 0; i < storage->scratch_count[slot]; i++)
            total += storage->scratch[slot][i].bytes;
    return total;
}

typedef struct {
    DType dtype;
    const View *view;
    const void *data;
} Scattering;

static void fill_scattered(const void *context, void *data, size_t bytes)
{
    (void)bytes;
    const Scattering *scattering = context;
    view_scatter(scattering->view, scattering->dtype, scattering->data, data);
}

/* For a tensor that is its own home. */
static bool write_whole(Storage *storage, const Allocation *to, int tensor, const void *data,
                        Error *error)
{
    const Tensor *written = &storage->graph->tensors[tensor];
    const View *view = &storage->program->stored[tensor].view;
    if (view_is_dense(view))
        return write_bytes(storage, to, data, tensor_bytes(written), error);
    return fill_bytes(storage, to, tensor_bytes(written), fill_scattered,
                      &(Scattering){written->dtype, view, data}, error);
}

/* Half of a board's memory can be one network's weights. */
static bool keep_single_copy(Storage *storage, Tensor *tensor, Allocation *allocation, Error *error)
{
    if (!storage->device->traits.unified_memory || tensor->kind != TENSOR_CONSTANT ||
        allocation->bytes < SINGLE_COPY_BYTES || tensor->data_borrowed ||
        tensor_layout(storage->graph, tensor) != LAYOUT_NHWC)
        return true;
    void *mapping;
    if (!buffer_map(storage->device, allocation->buffer, allocation->bytes, &mapping, error))
        return false;
    free(tensor->data);
    tensor->data = allocation->mapping = mapping;
    tensor->data_borrowed = true;
    return true;
}

static bool upload(Storage *storage, int home, Allocation *allocation, Error *error)
{
    Tensor *tensor = &storage->graph->tensors[home];
    double start_ms = monotonic_ms();
    bool uploaded = allocate(storage, tensor_bytes(tensor), storage->program->images[home],
                             allocation, error) &&
                    write_whole(storage, allocation, home, tensor->data, error) &&
                    keep_single_copy(storage, tensor, allocation, error);
    if (!uploaded)
        release(storage, allocation);
    storage->upload_ms += monotonic_ms() - start_ms;
    return uploaded;
}

/* Made when it is first needed. NULL if that fails. */
static const Allocation *allocation_of(Storage *storage, int home, Error *error)
{
    int shared = storage->buffers.of_home[home];
    Allocation *allocation =
        shared == NO_BUFFER ? &storage->uploaded[home] : &storage->shared[shared];
    bool ready =
        allocation->buffer ||
        (shared == NO_BUFFER ? upload(storage, home, allocation, error)
                             : allocate(storage, storage->buffers.bytes[shared],
                                        storage->buffers.images[shared], allocation, error));
    return ready ? allocation : NULL;
}

bool storage_tensor(Storage *storage, int home, cl_mem *ret, Error *error)
{
    const Allocation *allocation = allocation_of(storage, home, error);
    *ret = allocation ? allocation->buffer : NULL;
    return allocation;
}

bool storage_upload(Storage *storage, int home, const void *data, Error *error)
{
    const Allocation *to = allocation_of(storage, home, error);
    return to &&
           write_bytes(storage, to, data, tensor_bytes(&storage->graph->tensors[home]), error);
}

bool storage_refresh(Storage *storage, int input, Error *error)
{
    const Allocation *to = allocation_of(storage, input, error);
    return to && write_whole(storage, to, input, storage->graph->tensors[input].data, error);
}

bool storage_download(Storage *storage, int home, void *ret_data, Error *error)
{
    const Allocation *from = allocation_of(storage, home, error);
    return from &&
           read_bytes(storage, from, ret_data, tensor_bytes(&storage->graph->tensors[home]), error);
}

typedef struct {
    const Site *site;
    const Argument *argument;
} ConstantRequest;

static void fill_constant(const void *context, void *data, size_t bytes)
{
    const ConstantRequest *request = context;
    memset(data, 0, bytes);
    request->argument->fill(request->site, request->argument->index, data);
}

static bool have_same_weights(const Graph *graph, const Node *a, const Node *b)
{
    for (int slot = INPUT_WEIGHTS; slot < MAX(a->input_count, b->input_count); slot++)
        if (node_input(graph, a, slot) != node_input(graph, b, slot))
            return false;
    return true;
}

static bool serves(const Constant *known, const Site *site, const Argument *argument)
{
    if (known->fill != argument->fill || known->setting != argument->index ||
        known->allocation.bytes != argument->bytes ||
        known->allocation.image.width != argument->image.width)
        return false;
    return argument->weights_of ? have_same_weights(site->graph, known->node, argument->weights_of)
                                : known->node == site->node;
}

bool storage_constant(Storage *storage, const Site *site, const Argument *argument, cl_mem *ret,
                      Error *error)
{
    for (int i = storage->constant_count - 1; i >= 0; i--) {
        if (serves(&storage->constants[i], site, argument)) {
            *ret = storage->constants[i].allocation.buffer;
            return true;
        }
    }
    double start_ms = monotonic_ms();
    Site own = *site;
    own.node = argument->weights_of ?: site->node;
    Constant constant = {.node = own.node, .fill = argument->fill, .setting = argument->index};
    ConstantRequest request = {&own, argument};
    if (!allocate(storage, argument->bytes, argument->image, &constant.allocation, error) ||
        !fill_bytes(storage, &constant.allocation, argument->bytes, fill_constant, &request,
                    error)) {
        release(storage, &constant.allocation);
        return false;
    }
    *APPEND(storage->constants, storage->constant_count) = constant;
    storage->upload_ms += monotonic_ms() - start_ms;
    *ret = constant.allocation.buffer;
    return true;
}

bool storage_table(Storage *storage, const Argument *argument, cl_mem *ret, Error *error)
{
    Allocation *allocation = &APPEND(storage->constants, storage->constant_count)->allocation;
    if (!allocate(storage, argument->bytes, (Image2d){0}, allocation, error))
        return false;
    *ret = allocation->buffer;
    return buffer_write(storage->device, *ret, argument->data, argument->bytes, error);
}

bool storage_scratch(Storage *storage, int slot, uint64_t bytes, cl_mem *ret, Error *error)
{
    int count = storage->scratch_count[slot];
    if (count == 0 || storage->scratch[slot][count - 1].bytes < bytes) {
        Allocation larger;
        if (!allocate(storage, bytes, (Image2d){0}, &larger, error))
            return false;
        *APPEND(storage->scratch[slot], storage->scratch_count[slot]) = larger;
    }
    *ret = storage->scratch[slot][storage->scratch_count[slot] - 1].buffer;
    return true;
}

/* The start of a tensor's buffer, as far as its last element or texel. The caller frees it. */
static void *read_reach(Storage *storage, int tensor, const Allocation **ret_home,
                        size_t *ret_bytes, Error *error)
{
    const Stored *stored = &storage->program->stored[tensor];
    *ret_bytes = view_end(&stored->view) * dtype_size(storage->graph->tensors[tensor].dtype);
    const Allocation *home = *ret_home = allocation_of(storage, stored->home, error);
    if (!home)
        return NULL;
    if (is_image(home->image))
        *ret_bytes = ROUND_UP(*ret_bytes, texel_bytes(home->image));
    CLEANUP(free) void *bytes = checked_alloc(*ret_bytes, error);
    if (!bytes || !read_bytes(storage, home, bytes, *ret_bytes, error))
        return NULL;
    return TAKE(bytes);
}

bool storage_read(void *context, int tensor, void *ret_data, Error *error)
{
    Storage *storage = context;
    const Tensor *wanted = &storage->graph->tensors[tensor];
    const Stored *stored = &storage->program->stored[tensor];
    if (view_is_dense(&stored->view) && stored->view.offset == 0 &&
        tensor_bytes(wanted) == tensor_bytes(&storage->graph->tensors[stored->home]))
        return storage_download(storage, stored->home, ret_data, error);
    const Allocation *home;
    size_t size;
    CLEANUP(free) void *bytes = read_reach(storage, tensor, &home, &size, error);
    if (bytes)
        view_gather(&stored->view, wanted->dtype, bytes, ret_data);
    return bytes;
}

bool storage_write(Storage *storage, int tensor, const void *data, Error *error)
{
    const Stored *stored = &storage->program->stored[tensor];
    const Allocation *home;
    if (stored->home == tensor) {
        home = allocation_of(storage, tensor, error);
        return home && write_whole(storage, home, tensor, data, error);
    }
    size_t size;
    CLEANUP(free) void *bytes = read_reach(storage, tensor, &home, &size, error);
    if (bytes)
        view_scatter(&stored->view, storage->graph->tensors[tensor].dtype, data, bytes);
    return bytes && write_bytes(storage, home, bytes, size, error);
}

bool storage_poison_tensor(Storage *storage, int tensor, uint8_t byte, Error *error)
{
    uint64_t size = tensor_bytes(&storage->graph->tensors[tensor]);
    CLEANUP(free) void *poison = checked_alloc(size, error);
    return poison && storage_write(storage, tensor, memset(poison, byte, size), error);
}

bool storage_poison(Storage *storage, uint8_t byte, Error *error)
{
    for (int i = 0; i < storage->buffers.count; i++) {
        const Allocation *shared = &storage->shared[i];
        if (shared->buffer &&
            !fill_bytes(storage, shared, shared->bytes, fill_with_byte, &byte, error))
            return false;
    }
    return true;
}
