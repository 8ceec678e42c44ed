/* Maps each element by itself, V per work-item. */
#include "walk.cl"

#pragma OPENCL FP_CONTRACT OFF

typedef WIDE(uchar, V) Bytes;
typedef union {
    Bytes all;
    uchar lane[V];
} ByteLanes;

#if KERNEL_unary
INLINE Values map(Values x, Bounds bounds, float alpha, float beta)
{
    switch (OPERATION) {
    case UNARY_LEAKY_RELU:
        return x >= 0.0f ? x : alpha * x;
    case UNARY_LOGISTIC:
        return 1.0f / (1.0f + exp(-x));
    case UNARY_EXP:
        return exp(x);
    case UNARY_TANH:
        return tanh(x);
    case UNARY_HARD_SIGMOID:
        return activate(alpha * x + beta, bounds);
    case UNARY_HARD_SWISH:
        return x * (activate(x + 3.0f, bounds) * (1.0f / 6));
    default:
        return activate(x, bounds);
    }
}

__kernel void unary(INPUT(input), OUTPUT(output), Walk walk, Bounds bounds, float alpha, float beta)
{
    int position = get_global_id(0) * V;
    if (position < walk.count)
        store(output, position,
              map(load(input, walk_offsets(walk, RANK, position).x), bounds, alpha, beta));
}
#endif

#if KERNEL_look_up
/* From one 8-bit type to either. */
__kernel void look_up(__global const Bytes *restrict input, __global Bytes *restrict output,
                      Walk walk, __global const uchar *restrict table)
{
    int position = get_global_id(0) * V;
    if (position >= walk.count)
        return;
    ByteLanes bytes;
    bytes.all = input[walk_offsets(walk, RANK, position).x / V];
    UNROLL for (int i = 0; i < V; i++) bytes.lane[i] = table[bytes.lane[i]];
    output[position / V] = bytes.all;
}
#endif

#if KERNEL_quantize
/* OpenCL's division is not rounded exactly, so the code is searched for among `thresholds`, the
 * least float of each. */
__kernel void quantize(INPUT(input), __global Bytes *restrict output, Walk walk,
                       __global const float *restrict thresholds, int lowest_code)
{
    int position = get_global_id(0) * V;
    if (position >= walk.count)
        return;
    Lanes reals;
    ByteLanes codes;
    reals.all = load(input, walk_offsets(walk, RANK, position).x);
    UNROLL for (int i = 0; i < V; i++)
    {
        float x = isnan(reals.lane[i]) ? 0.0f : reals.lane[i];
        int index = 0;
        UNROLL for (int step = 128; step > 0; step /= 2) index +=
            x >= thresholds[index + step] ? step : 0;
        codes.lane[i] = (uchar)(lowest_code + index);
    }
    output[position / V] = codes.all;
}
#endif

#if KERNEL_dequantize
/* Flipping the top bit of a signed code gives the unsigned one 128 above it. */
__kernel void dequantize(__global const Bytes *restrict input, OUTPUT(output), Walk walk, int flip,
                         int zero_point, float scale)
{
    int position = get_global_id(0) * V;
    if (position >= walk.count)
        return;
    Ints codes = CONVERT(int, input[walk_offsets(walk, RANK, position).x / V]) ^ flip;
    store(output, position, CONVERT(float, codes - (zero_point + flip)) * scale);
}
#endif
