/* V output channels of one pixel per work-item, from the inputs whose taps land on it. The weights
 * are as given when V is 1, and otherwise [kh,kw,c/groups,filters]. */
#include "epilogue.cl"

#if QUANTIZED
#define BIAS __global const int *restrict bias
#define load_bias(index) (*(__global const Ints *)(bias + (index)))
#else
#define BIAS INPUT(bias)
#define load_bias(index) load(bias, index)
#endif

/* The input row or column whose tap lands `reach` past the first one's start, or -1. */
INLINE int source_of(int reach, int stride, int size)
{
    int source = reach / stride;
    return reach >= 0 && source * stride == reach && source < size ? source : -1;
}

__kernel void transpose_conv(INPUT(input), INPUT(weights), BIAS, int has_bias, Window w,
                             int filter_stride, int term_stride, EPILOGUE_PARAMETERS)
{
    Position at = tile_position(w, 1, 1);
    if (!at.exists)
        return;
    int depth = w.in_c / w.groups, first = at.c / (w.out_c / w.groups) * depth;
    Values sum = 0;
    if (has_bias)
        sum = load_bias(at.c);
    for (int ky = 0; ky < w.kernel_h; ky++) {
        int y = source_of(at.y + w.pad_top - ky * w.dilation_h, w.stride_h, w.in_h);
        for (int kx = 0; y >= 0 && kx < w.kernel_w; kx++) {
            int x = source_of(at.x + w.pad_left - kx * w.dilation_w, w.stride_w, w.in_w);
            int term = (ky * w.kernel_w + kx) * depth;
            for (int c = 0; x >= 0 && c < depth; c++)
                sum += (load_one(input, input_index(w, at.n, y, x, first + c)) - w.in_zero) *
                       (load(weights, at.c * filter_stride + (term + c) * term_stride) -
                        (Value)w.weight_zero);
        }
    }
    finish_at(sum, at, w, EPILOGUE_ARGUMENTS);
}
