/* Buffers. Their bytes are counted, and each has a guard behind it that is checked at its end. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "tests/mock/mock.h"

#define GUARD_BYTES 4096
#define GUARD_VALUE 0xc3

typedef struct {
    uint8_t *bytes;
    size_t size; /* without the guard */
} Allocation;

/* On any of PoCL's threads. */
static void free_allocation(cl_mem buffer, void *context)
{
    (void)buffer;
    Allocation *allocation = context;
    bool intact = true;
    for (size_t i = 0; i < GUARD_BYTES; i++)
        intact &= allocation->bytes[allocation->size + i] == GUARD_VALUE;
    __atomic_fetch_add(&counters()->overruns, !intact, __ATOMIC_SEQ_CST);
    __atomic_fetch_sub(&counters()->buffer_bytes, (int64_t)allocation->size, __ATOMIC_SEQ_CST);
    munmap(allocation->bytes, allocation->size + GUARD_BYTES);
    free(allocation);
}

/* PoCL computes in place in host memory that it is given. */
static cl_mem create_guarded(cl_context context, cl_mem_flags flags, size_t size, const void *host,
                             cl_int *ret_error)
{
    uint8_t *bytes =
        mmap(NULL, size + GUARD_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    Allocation *allocation = malloc(sizeof *allocation);
    if (bytes == MAP_FAILED || !allocation)
        abort();
    *allocation = (Allocation){bytes, size};
    if (host)
        memcpy(bytes, host, size);
    memset(bytes + size, GUARD_VALUE, GUARD_BYTES);
    int64_t held = __atomic_add_fetch(&counters()->buffer_bytes, (int64_t)size, __ATOMIC_SEQ_CST);
    if (held > counters()->most_buffer_bytes)
        counters()->most_buffer_bytes = held;

    flags &= ~(cl_mem_flags)(CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR);
    cl_mem buffer = pocl.clCreateBuffer(context, flags | CL_MEM_USE_HOST_PTR, size + GUARD_BYTES,
                                        bytes, ret_error);
    if (buffer)
        pocl.clSetMemObjectDestructorCallback(buffer, free_allocation, allocation);
    else
        free_allocation(NULL, allocation);
    return buffer;
}

static cl_mem create_buffer(cl_context context, cl_mem_flags flags, size_t size, void *host,
                            cl_int *ret_error)
{
    cl_int error = fault_for("clCreateBuffer", NULL).error;
    if (error)
        return refuse(error, ret_error);
    if (json_is_true(setting("watch_buffers")) && size > 0 && !(flags & CL_MEM_USE_HOST_PTR))
        return create_guarded(context, flags, size, host, ret_error);
    return pocl.clCreateBuffer(context, flags, size, host, ret_error);
}

void overrun_buffer(cl_command_queue queue, cl_mem buffer)
{
    const uint8_t byte = 0;
    size_t size;
    pocl.clGetMemObjectInfo(buffer, CL_MEM_SIZE, sizeof size, &size, NULL);
    pocl.clEnqueueFillBuffer(queue, buffer, &byte, 1, size - GUARD_BYTES, 1, 0, NULL, NULL);
}

void override_buffer_calls(cl_icd_dispatch *table)
{
    table->clCreateBuffer = create_buffer;
}
