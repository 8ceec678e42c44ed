/* Local response normalization: one channel of one row per work-item. */
__kernel void lrn(int rows, int channels, int window, float alpha, float beta, float kappa,
                  int in_zero, Bounds bounds, __global const int2 *restrict table,
                  OPERAND_PARAMETERS)
{
    int channel = get_global_id(PLANAR), row = get_global_id(1 - PLANAR);
    if (channel >= channels || row >= rows)
        return;
    int first = max(-(window - 1) / 2, -channel), last = min(window / 2, channels - 1 - channel);
    Value sum = 0;
    for (int i = first; i <= last; i++) {
        Value neighbour = load_input(0, 0, row, channel + i, 1) - in_zero;
        sum += neighbour * neighbour;
    }
    Value x = load_input(0, 0, row, channel, 1) - in_zero;
#if QUANTIZED
    int dropped = max(22 - clz(sum), 0);
    int2 factor = table[(dropped << 9) + (sum >> dropped)];
    store_output(to_code(rescale(x, factor.s0, factor.s1), bounds), 0, 0, row, channel, 1);
#else
    store_output(x * powr(kappa + alpha * sum / window, -beta), 0, 0, row, channel, 1);
#endif
}
