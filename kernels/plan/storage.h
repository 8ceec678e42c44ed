/* A plan's device memory. Inputs and constants are uploaded when a launch first needs them, so
 * weights that are only read repacked never are. */
#pragma once

#include "kernels/plan/placement.h"
#include "kernels/runtime/context.h"

typedef struct {
    cl_mem buffer;
    uint64_t bytes;
    void *mapping; /* where a large constant's host data has moved into the buffer */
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
    Placement placement;
    Allocation *shared;   /* by the placement's buffers */
    Allocation *uploaded; /* by tensor */
    Constant *constants;
    int constant_count;
    Allocation *scratch[SCRATCH_SLOTS]; /* a slot's last is its largest */
    int scratch_count[SCRATCH_SLOTS];
    double upload_ms;
} Storage;

/* Borrows the graph, which must not be used after storage_done. */
Storage storage_for(Device *device, Graph *graph);
void storage_done(Storage *storage);

/* Takes over another placement of the same graph, while no step is bound. */
void storage_replace(Storage *storage, Placement placement);

uint64_t storage_bytes(const Storage *storage); /* with the graph's own data */

bool storage_tensor(Storage *storage, int tensor, cl_mem *ret, Error *error);
bool storage_constant(Storage *storage, const Site *site, const Argument *argument, cl_mem *ret,
                      Error *error);
bool storage_table(Storage *storage, const Argument *argument, cl_mem *ret, Error *error);
bool storage_scratch(Storage *storage, int slot, uint64_t bytes, cl_mem *ret, Error *error);

/* Frees what only bound steps use: constants, scratch and uploads. */
void storage_release_extras(Storage *storage);

/* Between a tensor on the device and its elements in logical order. */
bool storage_read(Storage *storage, int tensor, void *ret_data, Error *error);
bool storage_write(Storage *storage, int tensor, const void *data, Error *error);
bool storage_poison(Storage *storage, uint8_t byte, Error *error);
bool storage_poison_tensor(Storage *storage, int tensor, uint8_t byte, Error *error);

/* Where memory is unified, a constant this large is kept once, in its buffer. */
#define SINGLE_COPY_BYTES (8u << 20)
