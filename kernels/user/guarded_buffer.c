#include "kernels/user/guarded_buffer.h"

#include <string.h>

/* A guard is as long as its tensor, since a wrong stride can reach that far, but within these
 * limits. The lower limit is also a multiple of any alignment that a device requires of a
 * sub-buffer. */
#define SHORTEST_GUARD (UINT64_C(64) << 10)
#define LONGEST_GUARD (UINT64_C(1) << 20)

static size_t guard_size(uint64_t bytes)
{
    return (size_t)ROUND_UP(CLAMP(bytes, SHORTEST_GUARD, LONGEST_GUARD), SHORTEST_GUARD);
}

uint64_t guarded_buffer_size(uint64_t bytes)
{
    return bytes + 2 * (uint64_t)guard_size(bytes);
}

bool guarded_buffer_create(Device *device, uint64_t bytes, const void *contents, uint32_t seed,
                           GuardedBuffer *ret, Error *error)
{
    *ret = (GuardedBuffer){device, .bytes = (size_t)bytes, .guard_bytes = guard_size(bytes),
                           .contents = contents, .seed = seed};
    if (!buffer_create(device, guarded_buffer_size(bytes), &ret->whole, error))
        return false;
    cl_int status;
    cl_buffer_region region = {ret->guard_bytes, ret->bytes};
    ret->inner = device->cl.CreateSubBuffer(ret->whole, CL_MEM_READ_WRITE,
                                            CL_BUFFER_CREATE_TYPE_REGION, &region, &status);
    return device_check(device, status, "clCreateSubBuffer", error);
}

void guarded_buffer_done(GuardedBuffer *buffer)
{
    buffer_release(buffer->device, buffer->inner);
    buffer_release(buffer->device, buffer->whole);
    *buffer = (GuardedBuffer){0};
}

/* The byte that belongs at `offset` in a guard. It is pseudo-random by buffer and offset: otherwise
 * a kernel that overruns both its input and its output would copy one guard onto the other
 * unnoticed. */
static uint8_t guard_byte(const GuardedBuffer *buffer, size_t offset)
{
    uint32_t mixed = ((uint32_t)offset + buffer->seed * 0x632be5abU) * 0x9e3779b1U;
    mixed = (mixed ^ mixed >> 15) * 0x85ebca6bU;
    return (uint8_t)(mixed >> 24 ^ (buffer->inverted ? 0xff : 0));
}

static void fill(const void *context, void *data, size_t size)
{
    const GuardedBuffer *buffer = context;
    uint8_t *bytes = data;
    for (size_t i = 0; i < buffer->guard_bytes; i++) {
        bytes[i] = guard_byte(buffer, i);
        bytes[size - 1 - i] = guard_byte(buffer, size - 1 - i);
    }
    if (buffer->contents)
        memcpy(bytes + buffer->guard_bytes, buffer->contents, buffer->bytes);
}

bool guarded_buffer_reset(GuardedBuffer *buffer, Error *error)
{
    buffer->inverted = !buffer->inverted;
    return buffer_fill(buffer->device, buffer->whole, (size_t)guarded_buffer_size(buffer->bytes),
                       fill, buffer, error);
}

static bool check_bytes(const GuardedBuffer *buffer, const uint8_t *bytes, const char *name,
                        Error *error)
{
    size_t start = buffer->guard_bytes, end = start + buffer->bytes;
    for (size_t i = buffer->guard_bytes; i > 0; i--) {
        if (bytes[end + i - 1] != guard_byte(buffer, end + i - 1))
            return fail(error, ERROR_WRONG_OUTPUT,
                        "the kernel wrote past the end of %s, which has %zu bytes: guard bytes "
                        "changed as far as %zu after it",
                        name, buffer->bytes, i);
        if (bytes[start - i] != guard_byte(buffer, start - i))
            return fail(error, ERROR_WRONG_OUTPUT,
                        "the kernel wrote before the start of %s: guard bytes changed as far as "
                        "%zu before it",
                        name, i);
    }
    const uint8_t *contents = buffer->contents;
    for (size_t i = 0; contents && i < buffer->bytes; i++)
        if (bytes[start + i] != contents[i])
            return fail(error, ERROR_WRONG_OUTPUT,
                        "the kernel wrote into %s, which it may only read, first at byte %zu", name,
                        i);
    return true;
}

bool guarded_buffer_check(const GuardedBuffer *buffer, const char *name, Error *error)
{
    void *mapped;
    if (!buffer_map(buffer->device, buffer->whole, (size_t)guarded_buffer_size(buffer->bytes),
                    &mapped, error))
        return false;
    bool intact = check_bytes(buffer, mapped, name, error);
    buffer_unmap(buffer->device, buffer->whole, mapped);
    return intact;
}
