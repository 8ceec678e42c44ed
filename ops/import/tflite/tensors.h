/* A TFLite file's tensors: what it declares of them, and the elements of its constants. */
#pragma once

#include "ops/import/lowering/formula.h"
#include "ops/import/tflite/flatbuffer.h"

/* Where a subgraph's tensors are described. */
typedef struct {
    FlatVector tensors, buffers;
} TfliteTensors;

/* Codes of 2 or 4 bits have the type of 8-bit ones in `value`. */
typedef struct {
    Value value;       /* with `data` if the file holds its elements */
    int channel_axis;  /* of per-channel scales */
    unsigned symbolic; /* the axes that may be resized, as bits */

    int packed_bits;    /* 2 or 4 if `data` has several codes in a byte, the first one lowest */
    int32_t block;      /* how many codes in a row share a scale; 0 if scales are not by block */
    Value block_scales; /* [rows, blocks] */
} TfliteTensor;

/* `index` is that of a tensor. A declaration has no elements. */
const char *tflite_tensor_name(Importer *importer, const TfliteTensors *source, int64_t index);
bool tflite_declaration(Importer *importer, const TfliteTensors *source, int64_t index,
                        TfliteTensor *ret);
bool tflite_constant(Importer *importer, const TfliteTensors *source, int64_t index,
                     TfliteTensor *ret);

/* Gives each code a byte of its own, if it has none. */
bool tflite_unpack(Importer *importer, TfliteTensor *tensor);

/* Of a constant, by row-major index, whether or not it is packed. */
int32_t tflite_code(const TfliteTensor *tensor, int64_t index);

/* The scales of 8-bit codes, shaped to broadcast against `rank` axes with the channels at `axis`.
 */
Value tflite_scales(Formula *f, const Value *codes, int axis, int rank);

/* Where a buffer's bytes are: in the flatbuffer or, in a large model, after it. */
const void *tflite_buffer(const FlatTable *buffer, uint64_t *ret_size);

/* `value` has the `stored_count` elements that a sparse tensor lists, and gets all of them. */
bool tflite_densify(Importer *importer, const FlatTable *sparsity, int64_t stored_count,
                    Value *value);
