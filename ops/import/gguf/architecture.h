/* What a GGUF file's metadata says of its network. */
#pragma once

#include "ops/import/gguf/reader.h"

#define ROPE_FACTORS "rope_freqs.weight"

typedef struct {
    int32_t layers, heads, cache_heads;
    int32_t depth; /* of one head */
    float epsilon;
    bool norms_heads; /* queries and keys have an RMS norm of their own */

    bool interleaved; /* RoPE pairs neighbours, and not the two halves of a head */
    double rope_base, rope_stretch;
    const GgufTensor *rope_factors; /* Llama 3's: a divisor of each pair's frequency; or NULL */
} LanguageArchitecture;

/* Refuses, by name, an architecture or a feature that is not implemented. */
bool architecture_read(const Gguf *file, LanguageArchitecture *ret, Error *error);

/* Fills in the `rotations` of the operators on a cache: [context, 2, depth]. */
void architecture_rotations(const LanguageArchitecture *architecture, int32_t context, float *ret);
