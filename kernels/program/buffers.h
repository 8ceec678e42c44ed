/* The memory plan: which buffer holds each computed tensor that owns its storage (a "home"; see
 * program.h). Tensors whose lifetimes do not overlap share a buffer. An image counts as a buffer
 * here, and is shared only by tensors that need the same width and type. */
#pragma once

#include "kernels/program/program.h"

#define NO_BUFFER (-1)

typedef struct {
    int *of_home; /* by tensor; NO_BUFFER for inputs and constants */
    uint64_t *bytes;
    Image2d *images;
    int count;
} Buffers;

/* `horizons[i]` is the step until which step i's inputs must stay alive; NULL means step i itself.
 * Chains need this, because a chain still reads its first step's input while it writes its last
 * step's output. */
Buffers buffers_of(const Program *program, const int *horizons);
void buffers_done(Buffers *buffers);
uint64_t buffers_bytes(const Buffers *buffers);
