/* TensorFlow Lite's reference 8-bit arithmetic. The reference and the kernels take their
 * constants from here, which is why a quantized job has one checksum everywhere. */
#pragma once

#include "ops/graph.h"

/* The real number fraction * 2^(exponent - 31). */
typedef struct {
    int32_t fraction, exponent;
} Multiplier;

Multiplier multiplier_from(double real);
int32_t rescale(int32_t value, Multiplier multiplier);

typedef struct {
    int32_t low, high;
} CodeRange;

typedef struct {
    float low, high; /* infinite where there is no bound */
} RealRange;

CodeRange activation_codes(Activation activation, DType dtype, Quant output);
RealRange activation_bounds(Activation activation);

/* What the accumulator of a convolution or fully_connected node is requantized to: its output's
 * quantization, or `before_add` where a residual add was fused into it. */
Quant accumulator_target(const Graph *graph, const Node *node);
Multiplier accumulator_multiplier(const Graph *graph, const Node *node, int32_t channel);

/* y = zero_point + rescale(rescale(a' << 20, first) + rescale(b' << 20, second), sum), where a'
 * and b' have had their zero points taken off. */
#define ADD_HEADROOM_BITS 20
typedef struct {
    Multiplier first, second, sum;
} AddScaling;

AddScaling add_scaling(Quant first, Quant second, Quant output);

/* The fixed-point exponential of a code that lies 0 to 255 below its row's largest. */
void softmax_exp_table(float beta, float input_scale, int32_t ret_table[256]);
