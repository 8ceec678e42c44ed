/* One time step of an LSTM or a GRU. SPLIT work-items share a unit's four sums, and load WIDTH
 * weights at a time. The state is float: [cell, hidden of even steps, of odd ones][batch][units].
 */
typedef WIDE(float, WIDTH) Terms;

INLINE float sigmoid(float x)
{
    return 1 / (1 + exp(-x));
}

#ifndef HAS_first
#define HAS_first 0
#define load_first(i0, item, is_cell, unit, count) (Terms)0
#define load_own_first(i0, item, is_cell, unit, count) 0.0f
#endif

#define EACH_GATE(gate) UNROLL for (int gate = 0; gate < (GRU ? 3 : 4); gate++)

__kernel void recurrent_step(__global float *state, int batch, int features, int units, int step,
                             OPERAND_PARAMETERS)
{
    int lane = SPLIT > 1 ? get_local_id(0) : 0, unit = get_global_id(SPLIT > 1);
    int item = get_global_id(2), size = batch * units, place = item * units + unit;
    if (SPLIT == 1 && (unit >= units || item >= batch))
        return;
    __global const float *previous = state + (2 - step % 2) * size + item * units;

    Terms sums[4] = {0, 0, 0, 0};
    for (int k = lane * WIDTH; k < features; k += SPLIT * WIDTH) {
        Terms x = load_input(0, step, item, k, WIDTH);
        EACH_GATE(gate) sums[gate] += x * load_weights(0, gate, unit, k, WIDTH);
    }
    for (int k = lane * WIDTH; k < units && (step > 0 || HAS_first); k += SPLIT * WIDTH) {
        Terms h =
            step > 0 ? *(__global const Terms *)(previous + k) : load_first(0, item, 0, k, WIDTH);
        EACH_GATE(gate)
        sums[GRU && gate == 2 ? 3 : gate] += h * load_recurrent(0, gate, unit, k, WIDTH);
    }
    LANES_OF(float, 4) totals = {0};
    UNROLL for (int i = 0; i < 4; i++) SUM_LANES(totals.lane[i], WIDTH, sums[i]) float4 gates =
        totals.all;
#if SPLIT > 1
    __local float4 exchange[SPLIT];
    exchange[lane] = gates;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lane > 0)
        return;
    for (int other = 1; other < SPLIT; other++)
        gates += exchange[other];
#endif
#if HAS_bias
    gates += load_bias(0, 0, unit, 0, 4);
#endif

#if GRU
    float candidate = tanh(gates.s2 + sigmoid(gates.s0) * gates.s3);
    float before = step > 0 ? previous[unit] : load_own_first(0, item, 0, unit, 1);
    float hidden = candidate + sigmoid(gates.s1) * (before - candidate);
#else
    float before = step > 0 ? state[place] : load_own_first(0, item, 1, unit, 1);
    float cell = sigmoid(gates.s0) * tanh(gates.s2) + sigmoid(gates.s1) * before;
    float hidden = sigmoid(gates.s3) * tanh(cell);
    state[place] = cell;
    if (WITH_CELLS)
        store_output(cell, 0, step, item, units + unit, 1);
#endif
    state[(1 + step % 2) * size + place] = hidden;
    store_output(hidden, 0, step, item, unit, 1);
}
