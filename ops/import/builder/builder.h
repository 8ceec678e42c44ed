/* Builds a graph from values, for the readers of model files. Everything here that returns false
 * has described the cause in the builder's `error`. */
#pragma once

#include "ops/import/builder/value.h"
#include "ops/import/import.h"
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

    void **blocks;
    int block_count;
    uint64_t allocated_bytes;
} Builder;

void builder_done(Builder *builder);

/* Zeroed memory that lives as long as the builder, and counts as constants. */
void *builder_allocate(Builder *builder, uint64_t bytes);

/* A file's text as a name: printable UTF-8 of a bounded length. */
const char *builder_name(Builder *builder, const char *text, size_t length);

/* Checks a file's dimensions. They may be 0, as a constant's can. */
bool builder_shape(Builder *builder, const int64_t *dims, size_t rank, Shape *ret);

/* Checks a file's axis, which may count from the end. */
bool builder_axis(Builder *builder, int64_t axis, int rank, int *ret);

/* Checks a kernel size, a stride or the like against `min` and MAX_WINDOW. */
bool builder_window(Builder *builder, const char *what, int64_t number, int min, int32_t *ret);

/* Applies the job's `batch` and `input` to the shape of the next input. Bit i of `symbolic` says
 * that the model leaves axis i open; such an axis has the model's suggestion as its size, or 0. */
bool builder_input_shape(Builder *builder, unsigned symbolic, Shape *shape);
bool builder_add_input(Builder *builder, const char *name, DType dtype, const Shape *shape,
                       Quant quant, Value *ret);

/* A new constant of zeros, to be filled through `ret_data`. */
bool builder_constant(Builder *builder, DType dtype, const Shape *shape, Value *ret,
                      void **ret_data);

/* Gives the graph a tensor with the value's elements, shape and order. */
bool builder_store(Builder *builder, const Value *value, int *ret_tensor);

/* Adds a node. A NULL input is an optional one that is left out. */
bool builder_emit(Builder *builder, const Operator *op, const Params *params,
                  const Value *const *inputs, int count, Value *ret);
bool builder_emit_one(Builder *builder, const Operator *op, const Params *params,
                      const Value *input, Value *ret);

/* A value in a tensor of its own. */
bool builder_copy(Builder *builder, const Value *value, Value *ret);

Quant builder_quant(const Builder *builder, const Value *value);

/* `own_leading` is the first dimension that the file states for the output, or 0. */
bool builder_add_output(Builder *builder, const Value *value, const char *name,
                        int64_t own_leading);

/* For builder.c and store.c: adds a node on stored tensors, under a name that is still free. */
bool builder_add_node(Builder *builder, Node *node, const char *name, int *ret_tensor);
bool builder_add_constant(Builder *builder, const Value *value, int *ret_tensor);
