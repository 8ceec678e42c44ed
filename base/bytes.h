/* Integers in file formats, at any alignment. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

static inline uint64_t load_unsigned(const uint8_t *bytes, int size, bool big_endian)
{
    uint64_t value = 0;
    for (int i = 0; i < size; i++)
        value = value << 8 | bytes[big_endian ? i : size - 1 - i];
    return value;
}

static inline uint64_t load_little(const uint8_t *bytes, int size)
{
    return load_unsigned(bytes, size, false);
}
