/* What TFLite's layers with weights share: checks, and the ways to multiply floats by codes.
 *
 * In dynamic-range quantization the weights are symmetric codes, and the input is a float tensor
 * that is turned into int8 by its own range each time that the layer runs. */
#pragma once

#include "ops/import/tflite/reader.h"

/* Checks the types, and that scales by channel lie along `channel_axis`. */
bool tflite_check_weights(const TfliteLayer *layer, const Value *x, int rank, int channel_axis);

/* Settles an optional input as a list. `*ret` is NULL where the layer has none. */
bool tflite_bias(TfliteLayer *layer, int index, const Value *x, const Value **ret);

bool tflite_is_dynamic(const TfliteLayer *layer, const Value *x);

/* Gives a layer float weights if the job is to choose 8-bit scales of its own for every tensor. */
bool tflite_float_weights_for_8_bits(TfliteLayer *layer, const Value *x);

typedef struct {
    unsigned axes;  /* those of the input over which one scale holds */
    bool symmetric; /* or else each scale has a zero point */
    /* The least input whose sums, where it is all ones, broadcast to those of the whole input. */
    Shape probe;
    SumEmitter *emit;
    void *context;
} DynamicProduct;

/* `weights` is a view of the layer's; the output's channels are its last axis. */
Value tflite_dynamic_product(Formula *f, const TfliteLayer *layer, Value x, Value weights,
                             const DynamicProduct *product);

bool tflite_stays_packed(const TfliteTensor *stored);

/* Such a matrix as floats that a product or a gather can read while `ret_blocks` lives. */
Value tflite_packed_matrix(Formula *f, const TfliteTensor *stored, BlockWeights *ret_blocks);

/* Of rows [n,k] with the layer's packed weights [units,k]. */
Value tflite_packed_product(Formula *f, const TfliteLayer *layer, Value rows, bool symmetric);

/* Adds a float bias, which may be NULL, and the activation. */
Value tflite_finished(Formula *f, Value x, const Value *bias, Activation activation);
