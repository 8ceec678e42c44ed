/* Kernels that measure a device's peak rates. `stream` only copies memory, and `peak` only does
 * arithmetic, in enough independent chains to fill the pipelines. */
#if KERNEL_stream
__kernel void stream(__global const uint4 *restrict from, __global uint4 *restrict to, int count)
{
    int item = get_global_id(0);
    if (item < count)
        to[item] = from[item];
}
#elif KERNEL_ballast
/* Keeps the device busy. The store never happens, but the compiler cannot tell, and so keeps the
 * loop. */
__kernel void ballast(__global float *nowhere, int rounds)
{
    float x = rounds;
#pragma unroll 4
    for (int i = 0; i < rounds; i++)
        x = fma(x, 0.5f, 1.0f);
    if (x == 0)
        *nowhere = x;
}
#else
#if QUANTIZED
#include "dot.cl"
#endif

#define CHAINS 8

__kernel void peak(__global Values *output, int items, int rounds, int seed)
{
    int item = get_global_id(0);
    if (item >= items)
        return;
    /* Each lane starts from a different value, or the compiler would compute only one. */
    Lanes chains[CHAINS];
    UNROLL for (int i = 0; i < CHAINS * V; i++)
        chains[i / V].lane[i % V] = item + i * seed;
#pragma unroll 4
    for (int round = 0; round < rounds; round++) {
        UNROLL for (int i = 0; i < CHAINS; i++)
#if QUANTIZED
            chains[i].all = dot_words(seed, chains[i].all, chains[i].all);
#else
            chains[i].all = chains[i].all * (1.0f / seed) + 1.0f;
#endif
    }
    UNROLL for (int i = 1; i < CHAINS; i++)
        chains[0].all += chains[i].all;
    output[item] = chains[0].all;
}
#endif
