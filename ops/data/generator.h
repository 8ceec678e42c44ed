/* The counter-based generator behind all synthetic data. docs/data.md gives the formula, which
 * stored checksums depend on: any change to it needs a new GENERATOR_VERSION. */
#pragma once

#include <stdint.h>

typedef struct {
    uint64_t key;
} Stream;

Stream stream_named(uint64_t seed, const char *name);

/* SplitMix64's output function. */
static inline uint64_t scramble(uint64_t bits)
{
    bits = (bits ^ (bits >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ (bits >> 27)) * UINT64_C(0x94d049bb133111eb);
    return bits ^ (bits >> 31);
}

/* Elements take the positions from 0 up, and a tensor's quantization those below 0. */
static inline uint32_t stream_bits(Stream stream, int64_t position)
{
    return (uint32_t)(scramble(stream.key + (uint64_t)position * UINT64_C(0x9e3779b97f4a7c15)) >>
                      32);
}

/* From 0 to count - 1, for a count of at most 2^32. */
static inline int64_t stream_below(Stream stream, int64_t position, int64_t count)
{
    return (int64_t)((stream_bits(stream, position) * (uint64_t)count) >> 32);
}
