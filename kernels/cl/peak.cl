/* Nothing but arithmetic, in enough independent chains to fill the pipelines. */
#if QUANTIZED
#include "dot.cl"
#endif

#define CHAINS 8

__kernel void peak(__global Values *output, int items, int rounds, int seed)
{
    int item = get_global_id(0);
    if (item >= items)
        return;
    /* Every lane differs, or the compiler would compute only one. */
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
