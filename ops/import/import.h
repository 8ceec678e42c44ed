/* Reads an uploaded model file into a graph. The file is untrusted. */
#pragma once

#include "ops/graph.h"

/* Finds the file that holds a model's external data, by a name with no folder in it. Its bytes must
 * last until the import ends. */
typedef bool DataFileOpener(void *context, const char *name, const void **ret_bytes,
                            size_t *ret_size, Error *error);

typedef struct {
    int32_t batch; /* 0 keeps the model's own, or 1 where that is symbolic */
    Shape input;   /* of the first input, in the model's order of axes; rank 0 keeps its own */
    const json_t *inputs;           /* {name: [sizes]}, likewise; may be NULL. A size may be 0 */
    DataFileOpener *open_data_file; /* NULL refuses external data */
    void *context;
    json_t *warnings; /* may be NULL */
    bool for_8_bits;  /* the graph will be converted to an 8-bit type */
    /* Of weights and folded constants together. 0 allows half of the usable memory, since a plan
     * makes a copy. */
    uint64_t max_constant_bytes;
    bool shapes_only; /* the graph will not be run, so a large constant may be left as zeros */
} ImportOptions;

/* Tells TFLite from ONNX by content. The graph's layout is LAYOUT_NHWC, its inputs and outputs
 * have the model's own names and order of axes, and its inputs have no data. It keeps no pointer
 * into `bytes`. One error lists every unsupported operator with its layer. */
bool import_model(const void *bytes, size_t size, const ImportOptions *options, Graph **ret,
                  Error *error);
