/* The memory plan: which buffer holds each computed tensor that is a home. Those whose lives do not
 * overlap share one. An image counts as a buffer here, and is shared by tensors of its width. */
#pragma once

#include "kernels/program/program.h"

#define NO_BUFFER (-1)

typedef struct {
    int *of_home; /* by tensor; NO_BUFFER for inputs and constants */
    uint64_t *bytes;
    Image2d *images;
    int count;
} Buffers;

/* `horizons`, unless NULL, gives for each step the one until which its inputs are held: a chain
 * still reads its first step's input while it writes its last one's output. */
Buffers buffers_of(const Program *program, const int *horizons);
void buffers_done(Buffers *buffers);
uint64_t buffers_bytes(const Buffers *buffers);
