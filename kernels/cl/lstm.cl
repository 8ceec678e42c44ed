/* One time step of an LSTM layer. SPLIT work-items share a unit's four gates, and load V weights at
 * a time. The state is float: [cell, hidden of even steps, hidden of odd steps][batch][units]. */
INLINE float sum_of(Values values)
{
    Lanes lanes = {values};
    float sum = 0;
    UNROLL for (int i = 0; i < V; i++)
        sum += lanes.lane[i];
    return sum;
}

INLINE float sigmoid(float x)
{
    return 1 / (1 + exp(-x));
}

#define EACH_GATE(gate) UNROLL for (int gate = 0; gate < 4; gate++)

__kernel void lstm_step(INPUT(input), INPUT(weights), INPUT(bias), INPUT(recurrent), OUTPUT(output),
                        __global float *state, int has_bias, int batch, int features, int units,
                        int step)
{
    int lane = SPLIT > 1 ? get_local_id(0) : 0, unit = get_global_id(SPLIT > 1);
    int item = get_global_id(2), size = batch * units, place = item * units + unit;
    if (SPLIT == 1 && (unit >= units || item >= batch))
        return;
    __global const float *previous = state + (2 - step % 2) * size + item * units;
    input += (step * batch + item) * features;

    Values sums[4] = {0, 0, 0, 0};
    for (int k = lane * V; k < features; k += SPLIT * V) {
        Values x = load(input, k);
        EACH_GATE(gate) sums[gate] += x * load(weights, (gate * units + unit) * features + k);
    }
    for (int k = lane * V; k < units && step > 0; k += SPLIT * V) {
        Values h = *(__global const Values *)(previous + k);
        EACH_GATE(gate) sums[gate] += h * load(recurrent, (gate * units + unit) * units + k);
    }
    float4 gates = (float4)(sum_of(sums[0]), sum_of(sums[1]), sum_of(sums[2]), sum_of(sums[3]));
#if SPLIT > 1
    __local float4 exchange[SPLIT];
    exchange[lane] = gates;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lane > 0)
        return;
    for (int other = 1; other < SPLIT; other++)
        gates += exchange[other];
#endif
    if (has_bias)
        gates += (float4)(load_one(bias, unit), load_one(bias, units + unit),
                          load_one(bias, 2 * units + unit), load_one(bias, 3 * units + unit));

    float cell = sigmoid(gates.s0) * tanh(gates.s2);
    if (step > 0)
        cell += sigmoid(gates.s1) * state[place];
    float hidden = sigmoid(gates.s3) * tanh(cell);
    state[place] = cell;
    state[(1 + step % 2) * size + place] = hidden;
    store_one(output, step * size + place, hidden);
}
