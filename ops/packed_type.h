/* The forms in which GGUF files store weights. A row is a run of blocks, each with its own scales.
 * A tensor of such weights is their bytes: qasymm8, of shape [rows, bytes of a row]. */
#pragma once

#include "ops/tensor.h"

typedef enum {
    PACKED_F32,
    PACKED_F16,
    PACKED_BF16,
    PACKED_Q8_0,
    PACKED_Q4_0,
    PACKED_Q4_1,
    PACKED_Q5_0,
    PACKED_Q4_K,
    PACKED_Q5_K,
    PACKED_Q6_K,
    PACKED_TYPE_COUNT,
} PackedType;

/* Operators take rows in groups of so many weights, whatever their type. */
#define PACKED_GROUP 32
#define LARGEST_PACKED_BLOCK 256

typedef struct {
    const char *name;             /* as GGUF spells it: "Q4_K" */
    uint32_t gguf_id;             /* its number in a file */
    int32_t weights, bytes;       /* of one block */
    int32_t scale_at, minimum_at; /* where a block has these halves, or -1 */
    float spread;                 /* of the weights of random codes, in scales */
    void (*unpack)(const uint8_t *block, float *ret);
} PackedTraits;

extern const PackedTraits PACKED_TYPES[PACKED_TYPE_COUNT];
extern const Choice PACKED_TYPE_CHOICES[];

static inline bool packed_is_quantized(PackedType type)
{
    return PACKED_TYPES[type].weights > 1;
}

/* These take whole blocks. The bytes need no alignment. */
int64_t packed_bytes(PackedType type, int64_t weights);
void packed_unpack(PackedType type, const void *bytes, int64_t weights, float *ret);

/* Turns random bytes into finite weights of about this root mean square. */
void packed_tame(PackedType type, void *bytes, int64_t weights, float size);
