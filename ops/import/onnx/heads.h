/* What the attention layers share. Attention is written out as exporters write it, and the pass
 * that recognises theirs then makes it one layer. */
#pragma once

#include "ops/import/onnx/reader.h"

/* From [batch, length, heads * size] to [batch, heads, length, size], which stays; and back. */
Value split_heads(Formula *f, Value x, int64_t heads);
Value merge_heads(Formula *f, Value x);

typedef struct {
    Value queries, keys, values; /* by head; several query heads may share a key head */
    Value bias;                  /* added to the scores, if it has a name */
    bool may_hide_all;           /* a query that sees no key gives zeros */
    float scale;                 /* 0 for one over the root of a head's size */
    float cap;                   /* if above 0, tanh holds the scores below it */
} Attention;

/* The scores on their way, in the order of qk_matmul_output_mode. */
enum { STAGE_PRODUCT, STAGE_CAPPED, STAGE_MASKED, STAGE_SHARES, STAGE_COUNT };

void add_bias(Formula *f, Attention *attention, Value bias);
void hide_keys(Formula *f, Attention *attention, Value visible);

/* Query i is at the key `offset` + i, and sees so many keys on either side; all, if negative. */
void hide_outside_window(Formula *f, Attention *attention, Value offset, int64_t left,
                         int64_t right);

/* The result by head. `ret_stages` may be NULL. */
Value attend(Formula *f, const Attention *attention, Value ret_stages[STAGE_COUNT]);

/* Turns the first pairs of each head by angles [batch, length, pairs]. */
Value rotate_pairs(Formula *f, Value x, Value cosines, Value sines, bool interleaved);
