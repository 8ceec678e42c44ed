/* The baseline: one output per work-item, from the tensors as they are given. */
#include "epilogue.cl"

#if QUANTIZED
#define BIAS __global const int *restrict bias
#define load_bias(index) bias[index]
#else
#define BIAS INPUT(bias)
#define load_bias(index) load_one(bias, index)
#endif

#define PARAMETERS INPUT(input), INPUT(weights), BIAS, int has_bias, Window w, EPILOGUE_PARAMETERS
#define term(input_at, weight_at)                                                                  \
    ((load_one(input, input_at) - w.in_zero) * (load_one(weights, weight_at) - w.weight_zero))

#if KERNEL_conv_plain
/* A depthwise convolution has a group for each input channel, and its weights in another order. */
__kernel void conv_plain(PARAMETERS, int filter_stride, int tap_stride)
{
    Position at = tile_position(w, 1, 1);
    if (!at.exists)
        return;
    int depth = w.in_c / w.groups, first = at.c / (w.out_c / w.groups) * depth;
    Value sum = has_bias ? load_bias(at.c) : 0;
    for (int ky = 0; ky < w.kernel_h; ky++) {
        for (int kx = 0; kx < w.kernel_w; kx++) {
            int y = at.y * w.stride_h - w.pad_top + ky * w.dilation_h;
            int x = at.x * w.stride_w - w.pad_left + kx * w.dilation_w;
            if (!is_inside(w, y, x))
                continue;
            int tap = at.c * filter_stride + (ky * w.kernel_w + kx) * tap_stride;
            for (int c = 0; c < depth; c++)
                sum += term(input_index(w, at.n, y, x, first + c), tap + c);
        }
    }
    finish_at(sum, at, w, EPILOGUE_ARGUMENTS);
}
#endif

#if KERNEL_matrix_plain
/* The input's rows hold `pixels` pixels, more than 1 only for an NCHW image. */
__kernel void matrix_plain(PARAMETERS, int column_stride, int depth_stride, int pixels)
{
    Position at = tile_position(w, 1, 1);
    if (!at.exists)
        return;
    int channels = w.in_c / pixels, row = at.y * w.in_c;
    Value sum = has_bias ? load_bias(at.c) : 0;
    for (int pixel = 0; pixel < pixels; pixel++)
        for (int c = 0; c < channels; c++)
            sum += term(row + c * pixels + pixel,
                        at.c * column_stride + (pixel * channels + c) * depth_stride);
    finish_at(sum, at, w, EPILOGUE_ARGUMENTS);
}
#endif
