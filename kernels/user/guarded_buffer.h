/* A tensor's buffer with guard regions of known bytes on both sides, to detect a kernel's
 * out-of-bounds writes. */
#pragma once

#include "kernels/runtime/context.h"

typedef struct {
    Device *device;
    cl_mem whole, inner; /* a kernel is given `inner`, a sub-buffer between the guards */
    size_t bytes, guard_bytes;
    const void *contents; /* borrowed: what an input must hold. NULL for the output */
    uint32_t seed;        /* of the guards' bytes */
    bool inverted;
} GuardedBuffer;

uint64_t guarded_buffer_size(uint64_t bytes); /* with its guards */

/* Call guarded_buffer_done even after a failure. */
bool guarded_buffer_create(Device *device, uint64_t bytes, const void *contents, uint32_t seed,
                           GuardedBuffer *ret, Error *error);
void guarded_buffer_done(GuardedBuffer *buffer);

/* Writes the guards and an input's contents afresh. Each call inverts the guards' bits, so a stray
 * value that happens to equal them once is seen the next time. */
bool guarded_buffer_reset(GuardedBuffer *buffer, Error *error);

/* Fails with ERROR_WRONG_OUTPUT if a guard or an input has changed since the reset. */
bool guarded_buffer_check(const GuardedBuffer *buffer, const char *name, Error *error);
