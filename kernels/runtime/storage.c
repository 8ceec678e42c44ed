#include "kernels/runtime/storage.h"

#include <string.h>

#include "base/clock.h"

Storage storage_for(Device *device, Graph *graph, const Program *program)
{
    Storage storage = {device, graph, program};
    storage.uploaded = must_calloc(graph->tensor_count, sizeof(Allocation));
    storage_hold_until(&storage, NULL);
    return storage;
}

static bool allocate(Storage *storage, uint64_t bytes, Allocation *ret, Error *error)
{
    cl_mem buffer;
    if (!buffer_create(storage->device, bytes, &buffer, error))
        return false;
    *ret = (Allocation){buffer, bytes};
    return true;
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
        if (tensor->data && !storage->uploaded[i].mapping)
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
static bool write_whole(Storage *storage, cl_mem buffer, int tensor, const void *data, Error *error)
{
    const Tensor *written = &storage->graph->tensors[tensor];
    const View *view = &storage->program->stored[tensor].view;
    if (view_is_dense(view))
        return buffer_write(storage->device, buffer, data, tensor_bytes(written), error);
    return buffer_fill(storage->device, buffer, tensor_bytes(written), fill_scattered,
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
    bool uploaded = allocate(storage, tensor_bytes(tensor), allocation, error) &&
                    write_whole(storage, allocation->buffer, home, tensor->data, error) &&
                    keep_single_copy(storage, tensor, allocation, error);
    if (!uploaded)
        release(storage, allocation);
    storage->upload_ms += monotonic_ms() - start_ms;
    return uploaded;
}

bool storage_tensor(Storage *storage, int home, cl_mem *ret, Error *error)
{
    int shared = storage->buffers.of_home[home];
    Allocation *allocation =
        shared == NO_BUFFER ? &storage->uploaded[home] : &storage->shared[shared];
    bool ready = allocation->buffer ||
                 (shared == NO_BUFFER
                      ? upload(storage, home, allocation, error)
                      : allocate(storage, storage->buffers.bytes[shared], allocation, error));
    *ret = allocation->buffer;
    return ready;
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

bool storage_constant(Storage *storage, const Site *site, const Argument *argument, cl_mem *ret,
                      Error *error)
{
    for (int i = storage->constant_count - 1; i >= 0; i--) {
        const Constant *known = &storage->constants[i];
        if (known->node == site->node && known->fill == argument->fill &&
            known->setting == argument->index && known->allocation.bytes == argument->bytes) {
            *ret = known->allocation.buffer;
            return true;
        }
    }
    double start_ms = monotonic_ms();
    Constant constant = {.node = site->node, .fill = argument->fill, .setting = argument->index};
    ConstantRequest request = {site, argument};
    if (!allocate(storage, argument->bytes, &constant.allocation, error) ||
        !buffer_fill(storage->device, constant.allocation.buffer, argument->bytes, fill_constant,
                     &request, error)) {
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
    if (!allocate(storage, argument->bytes, allocation, error))
        return false;
    *ret = allocation->buffer;
    return buffer_write(storage->device, *ret, argument->data, argument->bytes, error);
}

bool storage_scratch(Storage *storage, int slot, uint64_t bytes, cl_mem *ret, Error *error)
{
    int count = storage->scratch_count[slot];
    if (count == 0 || storage->scratch[slot][count - 1].bytes < bytes) {
        Allocation larger;
        if (!allocate(storage, bytes, &larger, error))
            return false;
        *APPEND(storage->scratch[slot], storage->scratch_count[slot]) = larger;
    }
    *ret = storage->scratch[slot][storage->scratch_count[slot] - 1].buffer;
    return true;
}

/* The start of a tensor's buffer, as far as its last element. The caller frees it. */
static void *read_reach(Storage *storage, int tensor, cl_mem *ret_buffer, size_t *ret_bytes,
                        Error *error)
{
    const Stored *stored = &storage->program->stored[tensor];
    *ret_bytes = view_end(&stored->view) * dtype_size(storage->graph->tensors[tensor].dtype);
    CLEANUP(free) void *bytes = checked_alloc(*ret_bytes, error);
    if (!bytes || !storage_tensor(storage, stored->home, ret_buffer, error) ||
        !buffer_read(storage->device, *ret_buffer, bytes, *ret_bytes, error))
        return NULL;
    return TAKE(bytes);
}

bool storage_read(void *context, int tensor, void *ret_data, Error *error)
{
    Storage *storage = context;
    const Tensor *wanted = &storage->graph->tensors[tensor];
    const Stored *stored = &storage->program->stored[tensor];
    cl_mem buffer;
    if (view_is_dense(&stored->view) && stored->view.offset == 0)
        return storage_tensor(storage, stored->home, &buffer, error) &&
               buffer_read(storage->device, buffer, ret_data, tensor_bytes(wanted), error);
    size_t size;
    CLEANUP(free) void *bytes = read_reach(storage, tensor, &buffer, &size, error);
    if (bytes)
        view_gather(&stored->view, wanted->dtype, bytes, ret_data);
    return bytes;
}

bool storage_write(Storage *storage, int tensor, const void *data, Error *error)
{
    const Stored *stored = &storage->program->stored[tensor];
    cl_mem buffer;
    if (stored->home == tensor)
        return storage_tensor(storage, tensor, &buffer, error) &&
               write_whole(storage, buffer, tensor, data, error);
    size_t size;
    CLEANUP(free) void *bytes = read_reach(storage, tensor, &buffer, &size, error);
    if (bytes)
        view_scatter(&stored->view, storage->graph->tensors[tensor].dtype, data, bytes);
    return bytes && buffer_write(storage->device, buffer, bytes, size, error);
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
            !buffer_set(storage->device, shared->buffer, shared->bytes, byte, error))
            return false;
    }
    return true;
}
