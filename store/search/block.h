/* Part of a set of jobs: which of 65,536 consecutive ids, or values of `seq`, are members. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define WORD_BITS 64
#define BLOCK_WORDS 1024
#define BLOCK_BITS 65536
#define BLOCK_BYTES 8192

typedef struct {
    uint64_t words[BLOCK_WORDS];
} Block;

/* A block is stored as its words, or, if it has few members, as their 16-bit offsets. Both are
 * little-endian, and the size tells which it is. A size of 0 is an empty block. */
void block_decode(Block *block, size_t size); /* in place: it starts with the stored bytes */
size_t block_encode(const Block *block, uint8_t ret_bytes[BLOCK_BYTES]);

void block_put(Block *block, int offset, bool is_member);

/* Keeps the members that `other` has too. False if none is left. */
bool block_intersect(Block *restrict block, const Block *restrict other);

/* The nearest member from `offset` on, going by a `step` of 1 or -1; or -1 if there is none. */
int block_find(const Block *block, int offset, int step);
