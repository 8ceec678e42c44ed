/* What the parts of the TFLite reader share. */
#pragma once

#include "ops/import/lowering/lower.h"
#include "ops/import/tflite/flatbuffer.h"

/* A tensor as the file declares it. */
typedef struct {
    Value value;       /* with `data` if the file holds its elements */
    int channel_axis;  /* of per-channel scales */
    unsigned symbolic; /* the axes that may be resized, as bits */
} TfliteTensor;

bool tflite_tensor(Importer *importer, const FlatTable *tensor, const FlatVector *buffers,
                   TfliteTensor *ret);
const char *tflite_tensor_name(Importer *importer, const FlatTable *tensor);

/* Where a buffer's bytes are: in the flatbuffer or, in a large model, after it. */
const void *tflite_buffer(const FlatTable *buffer, uint64_t *ret_size);

typedef struct TfliteRule TfliteRule;

/* One of the file's operators, while it is converted. */
typedef struct {
    Importer *importer;
    const TfliteRule *rule;
    FlatTable options;
    Value *inputs; /* an optional one that is left out has no name */
    int input_count;
    int channel_axes[2]; /* of the first inputs' per-channel scales */
    Value declared;      /* the first output, as the file states it */
    Value *outputs;
    int output_count;
} TfliteLayer;

typedef bool TfliteConverter(TfliteLayer *layer);

#define ANY_NUMBER MAX_LAYER_OPERANDS

struct TfliteRule {
    const char *name;
    TfliteConverter *convert;
    int min_inputs, max_inputs;
    int options_type; /* its member of the schema's BuiltinOptions union; 0 if none is read */
    bool has_weights; /* it may read per-channel scales */
    bool several_outputs;
    const Operator *op; /* for converters that serve several */
};

/* Each list ends with a NULL name. */
extern const TfliteRule TFLITE_IMAGE_RULES[], TFLITE_ARITHMETIC_RULES[], TFLITE_SHAPE_RULES[];

/* The schema's name for a built-in operator, or NULL. */
const char *tflite_operator_name(int64_t code);

/* NULL where the layer has no such input. */
const Value *tflite_input(const TfliteLayer *layer, int index);

int64_t tflite_option(const TfliteLayer *layer, int field, int32_t fallback); /* of 32 bits */
int tflite_byte_option(const TfliteLayer *layer, int field);
bool tflite_activation(const TfliteLayer *layer, int field, Activation *ret);
