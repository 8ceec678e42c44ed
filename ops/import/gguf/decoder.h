/* A GGUF language model as one graph of two stages, which share its weights and its cache.
 *
 * Prefill reads a chunk of tokens, DECODER_PROMPT, from the position DECODER_START on. Decode reads
 * the token that the stage before it chose, at the next position. Each leaves its own greedy choice
 * in DECODER_TOKEN, so decoding needs nothing from the host. Prefill's logits are the graph's
 * output, and decode's are in DECODER_LOGITS. */
#pragma once

#include "ops/import/gguf/reader.h"

enum { STAGE_PREFILL, STAGE_DECODE };

#define DECODER_PROMPT "prompt"
#define DECODER_START "start"
#define DECODER_TOKEN "token"
#define DECODER_LOGITS "decode_logits"

typedef struct {
    int32_t depth, prompt, generate; /* in tokens */
    bool mapped;                     /* see gguf_add_packed */
    bool shapes_only;
} DecoderOptions;

/* The graph borrows the file's bytes. Its inputs have no data. */
bool decoder_build(const Gguf *file, const DecoderOptions *options, Graph **ret, Error *error);

int32_t decoder_vocabulary(const Graph *graph);
int32_t decoder_chunk(const Graph *graph); /* the tokens that one run of prefill reads */
