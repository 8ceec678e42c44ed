/* A plan's device memory. Inputs and constants are uploaded when a launch first needs them, so
 * weights that kernels read only in repacked form are never uploaded in their original form. */
#pragma once

#include "kernels/program/buffers.h"
#include "kernels/runtime/context.h"

typedef struct {
    cl_mem buffer;
    uint64_t bytes;
    void *mapping; /* the mapped buffer, if it has replaced a large constant's host copy */
    Image2d image; /* the shape, if `buffer` is an image */
} Allocation;

typedef struct {
    Allocation allocation;
    const Node *node;
    ConstantFill *fill;
    int setting;
} Constant;

typedef struct {
    Device *device;
    Graph *graph;
    Program *program;
    Buffers buffers;
    Allocation *shared;   /* by buffer */
    Allocation *uploaded; /* by tensor */
    Constant *constants;
    int constant_count;
    Allocation *scratch[SCRATCH_SLOTS]; /* a slot's last is its largest */
    int scratch_count[SCRATCH_SLOTS];
    double upload_ms;
} Storage;

/* Borrows the graph and its program. The graph must not be used after storage_done. */
Storage storage_for(Device *device, Graph *graph, Program *program);
void storage_done(Storage *storage);

/* Reassigns tensors to buffers for new `horizons` (see buffers_of). No step may be bound. After any
 * change to the program's images, call both this and storage_release_extras. */
void storage_hold_until(Storage *storage, const int *horizons);

uint64_t storage_bytes(const Storage *storage); /* with the graph's own data */

bool storage_tensor(Storage *storage, int home, cl_mem *ret, Error *error);
bool storage_constant(Storage *storage, const Site *site, const Argument *argument, cl_mem *ret,
                      Error *error);
bool storage_table(Storage *storage, const Argument *argument, cl_mem *ret, Error *error);
bool storage_scratch(Storage *storage, int slot, uint64_t bytes, cl_mem *ret, Error *error);

/* Frees what only bound steps use: constants, scratch and uploads. */
void storage_release_extras(Storage *storage);

/* Copy a home tensor's raw bytes, in their stored layout, to or from the device. */
bool storage_upload(Storage *storage, int home, const void *data, Error *error);
bool storage_download(Storage *storage, int home, void *ret_data, Error *error);

/* Copy a tensor's elements, in logical order, from or to the device. */
bool storage_read(void *storage, int tensor, void *ret_data, Error *error);
bool storage_write(Storage *storage, int tensor, const void *data, Error *error);
bool storage_poison(Storage *storage, uint8_t byte, Error *error);
bool storage_poison_tensor(Storage *storage, int tensor, uint8_t byte, Error *error);

/* Where memory is unified, a constant this large is kept once, in its buffer. */
#define SINGLE_COPY_BYTES (8u << 20)

/* Uploads an input again, after its data in the graph has changed. */
bool storage_refresh(Storage *storage, int input, Error *error);
