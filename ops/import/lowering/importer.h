/* Builds a graph from values, for the readers of model files. Everything here that returns false
 * has described the cause in the importer's `error`. */
#pragma once

#include "ops/import/import.h"
#include "ops/import/lowering/value.h"
#include "ops/operator.h"

/* Of a file's own layers; many of them fold away, so this is more than MAX_NODES. */
#define MAX_MODEL_LAYERS 32768
#define MAX_LAYER_OPERANDS 256
#define MAX_MODEL_INPUTS 256 /* and as many outputs */
/* Of kernels, strides, dilations and their padding. */
#define MAX_WINDOW 32768

typedef struct {
    Graph *graph;
    ImportOptions options;
    Error *error;

    const char *layer; /* names what is being added */
    Quant layer_quant; /* of the layer's 8-bit results; a scale of 0 leaves it to the operator */

    /* Where the job changes the model's fixed batch size: from and to. Otherwise both are 0. */
    int32_t own_batch, new_batch;
    int32_t *batch_places; /* by tensor; see batch.h */
    int batch_place_count;
    bool reads_shapes; /* so a constant shape may have the job's batch in it already */

    bool plain_codes; /* 8-bit tensors hold plain integers, unless a layer is given their scale */

    void **blocks;
    int block_count;
    uint64_t allocated_bytes;
    int64_t fold_macs_left;
} Importer;

void importer_done(Importer *importer);

/* A few bytes of a file can describe any amount of constants, so they are counted. */
bool importer_has_room(Importer *importer, uint64_t bytes);

/* Zeroed memory that lives as long as the importer, and counts as constants. */
void *importer_allocate(Importer *importer, uint64_t bytes);

/* A file's text as a name: printable UTF-8 of a bounded length. */
const char *importer_name(Importer *importer, const char *text, size_t length);

/* Checks a file's dimensions. They may be 0, as a constant's can. */
bool importer_shape(Importer *importer, const int64_t *dims, size_t rank, Shape *ret);

/* Checks a file's axis, which may count from the end. */
bool importer_axis(Importer *importer, int64_t axis, int rank, int *ret);

/* Checks a kernel size, a stride or the like against `min` and MAX_WINDOW. */
bool importer_window(Importer *importer, const char *what, int64_t number, int min, int32_t *ret);

/* Applies the job's `batch`, `input` and `inputs` to the shape of the next input. Bit i of
 * `symbolic` says that the model leaves axis i open; such an axis has the model's suggestion as its
 * size, or 0. */
bool importer_input_shape(Importer *importer, const char *name, unsigned symbolic, Shape *shape);

/* What `inputs` gives one of them, if anything. */
bool importer_given_shape(Importer *importer, const char *name, bool *ret_given, Shape *ret);

/* Refuses a name in `inputs` that is not a key of `names`. */
bool importer_check_input_names(Importer *importer, json_t *names);

/* An input with no elements becomes a constant. */
bool importer_add_input(Importer *importer, const char *name, DType dtype, const Shape *shape,
                        Quant quant, Value *ret);

/* A new constant of zeros, to be filled through `ret_data`. */
bool importer_constant(Importer *importer, DType dtype, const Shape *shape, Value *ret,
                       void **ret_data);

/* Gives the graph a tensor with the value's elements, shape and order. */
bool importer_store(Importer *importer, const Value *value, int *ret_tensor);

/* Adds a node, or computes it if its inputs are constants. A NULL input is an optional one that is
 * left out. */
bool importer_emit(Importer *importer, const Operator *op, const Params *params,
                   const Value *const *inputs, int count, Value *ret);
bool importer_emit_one(Importer *importer, const Operator *op, const Params *params,
                       const Value *input, Value *ret);

/* A value in a tensor of its own. */
bool importer_copy(Importer *importer, const Value *value, Value *ret);

Quant importer_quant(const Importer *importer, const Value *value);

/* `own_leading` is the first dimension that the file states for the output, or 0. */
bool importer_add_output(Importer *importer, const Value *value, const char *name,
                         int64_t own_leading);

/* For this folder: adds a node on stored tensors, under a name that is still free. */
bool importer_add_node(Importer *importer, Node *node, const char *name, int *ret_tensor);
void importer_settle_quant(const Importer *importer, Tensor *output, Quant of_input);
/* Computes a node on constants, with the reference. */
bool importer_fold(Importer *importer, const Node *node, const Value *const *inputs, Value *ret);
bool importer_add_constant(Importer *importer, const Value *value, int *ret_tensor);
