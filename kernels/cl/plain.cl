/* The baseline of every operator with weights: V outputs of one pixel per work-item. A matrix is an
 * image of one column, and a depthwise convolution has a group for each input channel. The weights
 * are counted as [kh, kw, channels of a group, filters]. */
#include "finish.cl"

/* The input row or column that a tap reads for an output, or -1. */
INLINE int source_of(int output, int reach, int stride, int size)
{
#if TRANSPOSED
    int source = (output - reach) / stride;
    return output >= reach && source * stride == output - reach && source < size ? source : -1;
#else
    return output * stride + reach < size ? output * stride + reach : -1;
#endif
}

__kernel void conv_plain(Window w, FINISH_PARAMETERS)
{
    Position at = tile_position(w, 1, 1);
    if (!at.exists)
        return;
    int depth = w.in_c / w.groups, first = at.c / (w.out_c / w.groups) * depth;
    Values sum = 0;
    for (int ky = 0; ky < w.kernel_h; ky++) {
        int y = source_of(at.y, ky * w.dilation_h - w.pad_top, w.stride_h, w.in_h);
        for (int kx = 0; y >= 0 && kx < w.kernel_w; kx++) {
            int x = source_of(at.x, kx * w.dilation_w - w.pad_left, w.stride_w, w.in_w);
            for (int c = 0; x >= 0 && c < depth; c++)
                sum += (load_input(at.n, y, x, first + c, 1) - w.in_zero) *
                       (load_weights(ky, kx, c, at.c, V) - (Value)w.weight_zero);
        }
    }
    finish_at(sum, at.n, at.y, at.x, at.c, V, FINISH_ARGUMENTS);
}
