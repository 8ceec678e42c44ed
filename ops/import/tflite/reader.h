/* What the converters of TFLite's layers share. */
#pragma once

#include "ops/import/tflite/tensors.h"

typedef struct TfliteRule TfliteRule;

/* One of the file's operators, while it is converted. */
typedef struct {
    Importer *importer;
    const TfliteRule *rule;
    FlatTable options;
    FlatVector custom_options;
    Value *inputs; /* an optional one that is left out has no name */
    int input_count;
    TfliteTensor *weights; /* the input that the rule names, as it is stored */
    Value declared;        /* the first output, as the file states it */
    Value *outputs;
    int output_count;
} TfliteLayer;

typedef bool TfliteConverter(TfliteLayer *layer);

/* The scales and zero points of a layer on codes. */
typedef struct {
    Quant x, y, output;
} CodeScales;

/* What a layer makes of its operands' codes less their zero points: the output's likewise, which
 * is clamped afterwards, or a truth value. */
typedef int64_t CodeFunction(const TfliteRule *rule, const CodeScales *scales, int32_t x,
                             int32_t y);

#define ANY_NUMBER MAX_LAYER_OPERANDS

/* Which input may have scales by channel. */
typedef enum {
    WEIGHTS_NONE,
    WEIGHTS_FIRST,
    WEIGHTS_SECOND,
    WEIGHTS_PACKED, /* the second; it is not unpacked, and may have scales by block */
} WeightsInput;

struct TfliteRule {
    const char *name;
    TfliteConverter *convert;
    int min_inputs, max_inputs;
    int options_type; /* its member of the schema's BuiltinOptions union; 0 if none is read */
    WeightsInput weights;
    bool several_outputs;
    const Operator *op;  /* for converters that serve several */
    CodeFunction *codes; /* its 8-bit form, where `op` has none or another than TFLite's */
};

/* Each list ends with a NULL name. */
extern const TfliteRule TFLITE_CONSTANT_RULES[], TFLITE_ELEMENT_RULES[], TFLITE_IMAGE_RULES[],
    TFLITE_INDEX_RULES[], TFLITE_PRODUCT_RULES[], TFLITE_REDUCTION_RULES[], TFLITE_SHAPE_RULES[],
    TFLITE_SLICE_RULES[];

const TfliteRule *tflite_find_rule(const char *name); /* or NULL */

/* The schema's name for a built-in operator, or NULL. */
const char *tflite_operator_name(int64_t code);

/* NULL where the layer has no such input. */
const Value *tflite_input(const TfliteLayer *layer, int index);

int64_t tflite_option(const TfliteLayer *layer, int field, int32_t fallback); /* of 32 bits */
int tflite_byte_option(const TfliteLayer *layer, int field);
bool tflite_activation(const TfliteLayer *layer, int field, Activation *ret);

/* Reads a constant input that names one of x's axes. */
bool tflite_axis(const TfliteLayer *layer, int index, const Value *x, int *ret);
/* Reads a constant input that lists sizes. */
bool tflite_shape(const TfliteLayer *layer, int index, Shape *ret);

/* A fused activation as layers of its own, on floats or integers. */
Value tflite_activated(Formula *f, Value x, Activation activation);

/* 8-bit codes as i32, whatever they stand for. Other types stay. */
Value tflite_plain(Formula *f, Value x);

/* Where a window starts along an axis, held between 0 and `last`, as a list of one i64. */
Value tflite_window_start(Formula *f, Value starts, int axis, int32_t last);

/* Runs the rule's `codes` as a table with an entry for each code, or each pair of them. */
bool tflite_look_up(TfliteLayer *layer);
CodeFunction abs_codes, comparison_codes, div_codes, exp_codes, log_codes, rsqrt_codes, sqrt_codes,
    squared_difference_codes;
