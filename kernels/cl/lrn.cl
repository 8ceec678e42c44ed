/* Local response normalization over `channels` elements that lie `step` apart. */
__kernel void lrn(INPUT(input), OUTPUT(output), int count, int channels, int step, int window,
                  float alpha, float beta, float kappa, int in_zero, Bounds bounds,
                  __global const int2 *restrict table)
{
    int index = get_global_id(0);
    if (index >= count)
        return;
    int channel = index / step % channels;
    int first = max(-(window - 1) / 2, -channel), last = min(window / 2, channels - 1 - channel);
    Value sum = 0;
    for (int i = first; i <= last; i++) {
        Value neighbour = load_one(input, index + i * step) - in_zero;
        sum += neighbour * neighbour;
    }
    Value x = load_one(input, index) - in_zero;
#if QUANTIZED
    int dropped = max(22 - clz(sum), 0);
    int2 factor = table[(dropped << 9) + (sum >> dropped)];
    store_one(output, index, to_code(rescale(x, factor.s0, factor.s1), bounds));
#else
    store_one(output, index, x * powr(kappa + alpha * sum / window, -beta));
#endif
}
