/* A plan's device memory. Inputs and constants are uploaded when a launch first needs them, so
 * weights that are only read repacked never are. */
#pragma once

#include "kernels/program/buffers.h"
#include "kernels/runtime/context.h"

typedef struct {
    cl_mem buffer;
    uint64_t bytes;
    void *mapping; /* where a large constant's host data has moved into the buffer */
    Image2d image; /* where `buffer` is one */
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

/* Shares the buffers out anew, while no step is bound; see buffers_of. It must follow any
 * change to the program's images, as must storage_release_extras. */
void storage_hold_until(Storage *storage, const int *horizons);

uint64_t storage_bytes(const Storage *storage); /* with the graph's own data */

bool storage_tensor(Storage *storage, int home, cl_mem *ret, Error *error);
bool storage_constant(Storage *storage, const Site *site, const Argument *argument, cl_mem *ret,
                      Error *error);
bool storage_table(Storage *storage, const Argument *argument, cl_mem *ret, Error *error);
bool storage_scratch(Storage *storage, int slot, uint64_t bytes, cl_mem *ret, Error *error);

/* Frees what only bound steps use: constants, scratch and uploads. */
void storage_release_extras(Storage *storage);

/* Between a home and its bytes as they are stored. */
bool storage_upload(Storage *storage, int home, const void *data, Error *error);
bool storage_download(Storage *storage, int home, void *ret_data, Error *error);

/* Between a tensor on the device and its elements in logical order. */
bool storage_read(void *storage, int tensor, void *ret_data, Error *error);
bool storage_write(Storage *storage, int tensor, const void *data, Error *error);
bool storage_poison(Storage *storage, uint8_t byte, Error *error);
bool storage_poison_tensor(Storage *storage, int tensor, uint8_t byte, Error *error);

/* Where memory is unified, a constant this large is kept once, in its buffer. */
#define SINGLE_COPY_BYTES (8u << 20)

/* Uploads an input again, after its data in the graph has changed. */
bool storage_refresh(Storage *storage, int input, Error *error);
