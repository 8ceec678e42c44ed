#include "store/search/block.h"

#include <endian.h>
#include <string.h>

/* More would still be smaller than the words, but slower to read. */
#define MAX_LISTED 1024

void block_decode(Block *block, size_t size)
{
    if (size == BLOCK_BYTES) {
        for (int i = 0; i < BLOCK_WORDS; i++)
            block->words[i] = le64toh(block->words[i]);
        return;
    }
    uint8_t bytes[BLOCK_BYTES];
    memcpy(bytes, block, size);
    memset(block, 0, sizeof *block);
    for (size_t i = 0; i + 1 < size; i += 2)
        block_put(block, bytes[i] | bytes[i + 1] << 8, true);
}

static size_t encode_words(const Block *block, uint8_t *bytes)
{
    for (int i = 0; i < BLOCK_WORDS; i++) {
        uint64_t word = htole64(block->words[i]);
        memcpy(bytes + i * sizeof word, &word, sizeof word);
    }
    return BLOCK_BYTES;
}

size_t block_encode(const Block *block, uint8_t ret_bytes[BLOCK_BYTES])
{
    size_t size = 0;
    for (int i = 0; i < BLOCK_WORDS; i++) {
        for (uint64_t word = block->words[i]; word; word &= word - 1) {
            if (size / 2 == MAX_LISTED)
                return encode_words(block, ret_bytes);
            int offset = i * WORD_BITS + __builtin_ctzll(word);
            ret_bytes[size++] = offset & 0xff;
            ret_bytes[size++] = offset >> 8;
        }
    }
    return size;
}

void block_put(Block *block, int offset, bool is_member)
{
    uint64_t *word = &block->words[offset / WORD_BITS], bit = UINT64_C(1) << offset % WORD_BITS;
    *word = is_member ? *word | bit : *word & ~bit;
}

bool block_intersect(Block *restrict block, const Block *restrict other)
{
    uint64_t any = 0;
    for (int i = 0; i < BLOCK_WORDS; i++) {
        block->words[i] &= other->words[i];
        any |= block->words[i];
    }
    return any != 0;
}

int block_find(const Block *block, int offset, int step)
{
    while (offset >= 0 && offset < BLOCK_BITS) {
        uint64_t word = block->words[offset / WORD_BITS];
        int bit = offset % WORD_BITS;
        if (word >> bit & 1)
            return offset;
        offset += word ? step : (step > 0 ? WORD_BITS - bit : -1 - bit);
    }
    return -1;
}
