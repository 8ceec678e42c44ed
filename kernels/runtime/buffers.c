#include <inttypes.h>
#include <string.h>

#include "kernels/runtime/context.h"

bool buffer_create(Device *device, uint64_t bytes, cl_mem *ret, Error *error)
{
    if (bytes > device->traits.max_allocation || bytes > SIZE_MAX)
        return fail(error, ERROR_TOO_LARGE,
                    "a buffer needs %" PRIu64 " bytes, and the device allocates at most %" PRIu64,
                    bytes, device->traits.max_allocation);
    cl_mem_flags flags = CL_MEM_READ_WRITE;
    if (device->traits.unified_memory)
        flags |= CL_MEM_ALLOC_HOST_PTR;
    cl_int status;
    cl_mem buffer = device->cl.CreateBuffer(device->context, flags, bytes, NULL, &status);
    if (!device_check(device, status, "clCreateBuffer", error))
        return fail_within(error, "cannot allocate %" PRIu64 " bytes on the device", bytes);
    *ret = buffer;
    return true;
}

void buffer_release(Device *device, cl_mem buffer)
{
    if (buffer)
        device->cl.ReleaseMemObject(buffer);
}

bool buffer_write(Device *device, cl_mem buffer, const void *data, size_t bytes, Error *error)
{
    cl_int status = device->cl.EnqueueWriteBuffer(device->queue, buffer, CL_TRUE, 0, bytes, data, 0,
                                                  NULL, NULL);
    return device_check(device, status, "clEnqueueWriteBuffer", error);
}

bool buffer_read(Device *device, cl_mem buffer, void *ret_data, size_t bytes, Error *error)
{
    cl_int status = device->cl.EnqueueReadBuffer(device->queue, buffer, CL_TRUE, 0, bytes, ret_data,
                                                 0, NULL, NULL);
    return device_check(device, status, "clEnqueueReadBuffer", error);
}

static bool map_for(Device *device, cl_mem buffer, size_t bytes, cl_map_flags use, void **ret_data,
                    Error *error)
{
    cl_int status;
    *ret_data = device->cl.EnqueueMapBuffer(device->queue, buffer, CL_TRUE, use, 0, bytes, 0, NULL,
                                            NULL, &status);
    return device_check(device, status, "clEnqueueMapBuffer", error);
}

bool buffer_map(Device *device, cl_mem buffer, size_t bytes, void **ret_data, Error *error)
{
    return map_for(device, buffer, bytes, CL_MAP_READ, ret_data, error);
}

void buffer_unmap(Device *device, cl_mem buffer, void *data)
{
    device->cl.EnqueueUnmapMemObject(device->queue, buffer, data, 0, NULL, NULL);
    device->cl.Finish(device->queue);
}

bool buffer_fill(Device *device, cl_mem buffer, size_t bytes, BufferFill *fill, const void *context,
                 Error *error)
{
    if (device->traits.unified_memory) {
        void *mapped;
        if (!map_for(device, buffer, bytes, CL_MAP_WRITE, &mapped, error))
            return false;
        fill(context, mapped, bytes);
        buffer_unmap(device, buffer, mapped);
        return true;
    }
    CLEANUP(free) void *staged = checked_alloc(bytes, error);
    if (!staged)
        return false;
    fill(context, staged, bytes);
    return buffer_write(device, buffer, staged, bytes, error);
}

void fill_with_byte(const void *byte, void *data, size_t bytes)
{
    memset(data, *(const uint8_t *)byte, bytes);
}

bool buffer_set(Device *device, cl_mem buffer, size_t bytes, uint8_t byte, Error *error)
{
    return buffer_fill(device, buffer, bytes, fill_with_byte, &byte, error);
}
