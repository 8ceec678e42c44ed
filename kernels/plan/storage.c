#include "kernels/plan/storage.h"

#include <string.h>

#include "base/clock.h"

Storage storage_for(Device *device, Graph *graph)
{
    Storage storage = {device, graph, placement_of(graph, true)};
    storage.shared = must_calloc(storage.placement.buffer_count, sizeof(Allocation));
    storage.uploaded = must_calloc(graph->tensor_count, sizeof(Allocation));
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

static void release_placement(Storage *storage)
{
    for (int i = 0; i < storage->placement.buffer_count; i++)
        release(storage, &storage->shared[i]);
    free(storage->shared);
    placement_done(&storage->placement);
}

void storage_replace(Storage *storage, Placement placement)
{
    release_placement(storage);
    storage->placement = placement;
    storage->shared = must_calloc(placement.buffer_count, sizeof(Allocation));
}

void storage_done(Storage *storage)
{
    if (!storage->graph)
        return;
    storage_release_extras(storage);
    for (int i = 0; i < storage->graph->tensor_count; i++)
        release(storage, &storage->uploaded[i]);
    release_placement(storage);
    for (int slot = 0; slot < SCRATCH_SLOTS; slot++)
        free(storage->scratch[slot]);
    free(storage->constants);
    free(storage->uploaded);
    *storage = (Storage){0};
}

uint64_t storage_bytes(const Storage *storage)
{
    uint64_t total = placement_bytes(&storage->placement);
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
    const Tensor *tensor;
    Layout layout;
    const void *data;
} Reordering;

static void fill_reordered(const void *context, void *data, size_t bytes)
{
    (void)bytes;
    const Reordering *reordering = context;
    tensor_to_layout(reordering->tensor, reordering->layout, reordering->data, data);
}

static bool write_to(Storage *storage, cl_mem buffer, const Tensor *tensor, const void *data,
                     Error *error)
{
    if (is_stored_logically(storage->graph, tensor))
        return buffer_write(storage->device, buffer, data, tensor_bytes(tensor), error);
    Reordering reordering = {tensor, storage->graph->layout, data};
    return buffer_fill(storage->device, buffer, tensor_bytes(tensor), fill_reordered, &reordering,
                       error);
}

/* Half of a board's memory can be one network's weights. */
static bool keep_single_copy(Storage *storage, Tensor *tensor, Allocation *allocation, Error *error)
{
    if (!storage->device->traits.unified_memory || tensor->kind != TENSOR_CONSTANT ||
        allocation->bytes < SINGLE_COPY_BYTES || tensor->data_borrowed ||
        !is_stored_logically(storage->graph, tensor))
        return true;
    void *mapping;
    if (!buffer_map(storage->device, allocation->buffer, allocation->bytes, &mapping, error))
        return false;
    free(tensor->data);
    tensor->data = allocation->mapping = mapping;
    tensor->data_borrowed = true;
    return true;
}

static bool upload(Storage *storage, Tensor *tensor, Allocation *allocation, Error *error)
{
    double start_ms = monotonic_ms();
    bool uploaded = allocate(storage, tensor_bytes(tensor), allocation, error) &&
                    write_to(storage, allocation->buffer, tensor, tensor->data, error) &&
                    keep_single_copy(storage, tensor, allocation, error);
    if (!uploaded)
        release(storage, allocation);
    storage->upload_ms += monotonic_ms() - start_ms;
    return uploaded;
}

bool storage_tensor(Storage *storage, int tensor, cl_mem *ret, Error *error)
{
    int shared = storage->placement.places[tensor].buffer;
    Allocation *allocation =
        shared == NO_BUFFER ? &storage->uploaded[tensor] : &storage->shared[shared];
    bool ready =
        allocation->buffer ||
        (shared == NO_BUFFER
             ? upload(storage, &storage->graph->tensors[tensor], allocation, error)
             : allocate(storage, storage->placement.buffer_bytes[shared], allocation, error));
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
    return buffer_write(storage->device, *ret, argument->table, argument->bytes, error);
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

/* The tensor that fills the buffer: a concat's output, for one of its parts. */
static Tensor whole_of(const Storage *storage, int tensor)
{
    Tensor whole = storage->graph->tensors[tensor];
    if (whole.shape.rank == 4)
        whole.shape.dims[AXIS_C] = storage->placement.places[tensor].total_channels;
    return whole;
}

static bool read_whole(Storage *storage, cl_mem buffer, const Tensor *whole, void *ret_data,
                       Error *error)
{
    uint64_t bytes = tensor_bytes(whole);
    if (is_stored_logically(storage->graph, whole))
        return buffer_read(storage->device, buffer, ret_data, bytes, error);
    CLEANUP(free) void *stored = checked_alloc(bytes, error);
    if (!stored || !buffer_read(storage->device, buffer, stored, bytes, error))
        return false;
    tensor_from_layout(whole, storage->graph->layout, stored, ret_data);
    return true;
}

bool storage_read(Storage *storage, int tensor, void *ret_data, Error *error)
{
    const Tensor *part = &storage->graph->tensors[tensor];
    Tensor whole = whole_of(storage, tensor);
    cl_mem buffer;
    if (!storage_tensor(storage, tensor, &buffer, error))
        return false;
    if (shape_equal(&whole.shape, &part->shape))
        return read_whole(storage, buffer, &whole, ret_data, error);

    CLEANUP(free) char *all = checked_alloc(tensor_bytes(&whole), error);
    if (!all || !read_whole(storage, buffer, &whole, all, error))
        return false;
    size_t element = dtype_size(part->dtype);
    size_t run = element * part->shape.dims[AXIS_C], pitch = element * whole.shape.dims[AXIS_C];
    const char *source = all + element * storage->placement.places[tensor].first_channel;
    for (size_t pixel = 0; pixel < tensor_bytes(part) / run; pixel++)
        memcpy((char *)ret_data + pixel * run, source + pixel * pitch, run);
    return true;
}

bool storage_write(Storage *storage, int tensor, const void *data, Error *error)
{
    cl_mem buffer;
    return storage_tensor(storage, tensor, &buffer, error) &&
           write_to(storage, buffer, &storage->graph->tensors[tensor], data, error);
}

bool storage_poison_tensor(Storage *storage, int tensor, uint8_t byte, Error *error)
{
    Tensor whole = whole_of(storage, tensor);
    cl_mem buffer;
    return storage_tensor(storage, tensor, &buffer, error) &&
           buffer_set(storage->device, buffer, tensor_bytes(&whole), byte, error);
}

bool storage_poison(Storage *storage, uint8_t byte, Error *error)
{
    for (int i = 0; i < storage->placement.buffer_count; i++) {
        const Allocation *shared = &storage->shared[i];
        if (shared->buffer &&
            !buffer_set(storage->device, shared->buffer, shared->bytes, byte, error))
            return false;
    }
    return true;
}
