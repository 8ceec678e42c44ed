/* IEEE half precision, inline and without branches so that loops over it vectorise. */
#pragma once

#include <stdint.h>
#include <string.h>

#define HALF_REBIAS ((127U - 15) << 23) /* between the two exponents, as float bits */

static inline uint32_t bits_of_float(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float float_of_bits(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline uint32_t select_bits(int condition, uint32_t if_true, uint32_t if_false)
{
    uint32_t mask = -(uint32_t)condition;
    return (if_true & mask) | (if_false & ~mask);
}

static inline float half_widen(uint16_t half)
{
    int32_t magnitude = half & 0x7fff;
    uint32_t normal = ((uint32_t)magnitude << 13) + HALF_REBIAS;
    uint32_t subnormal = bits_of_float((float)magnitude * 0x1p-24F);
    uint32_t bits = select_bits(magnitude >= 0x7c00, normal + HALF_REBIAS, normal);
    bits = select_bits(magnitude < 0x400, subnormal, bits);
    return float_of_bits(bits | (uint32_t)(half & 0x8000) << 16);
}

static inline uint16_t half_narrow(float value)
{
    uint32_t magnitude = bits_of_float(value) & 0x7fffffff;
    uint32_t normal = (magnitude - HALF_REBIAS + 0xfff + (magnitude >> 13 & 1)) >> 13;
    /* Floats near 0.5 are 2^-24 apart, as subnormal halves are, so this addition rounds. */
    uint32_t subnormal = bits_of_float(float_of_bits(magnitude) + 0.5F) - bits_of_float(0.5F);
    uint32_t bits = select_bits(magnitude < bits_of_float(0x1p-14F), subnormal, normal);
    bits = select_bits(magnitude >= bits_of_float(65536), 0x7c00, bits);
    bits = select_bits(magnitude > 0x7f800000, 0x7e00, bits);
    return (uint16_t)(bits | (bits_of_float(value) >> 16 & 0x8000));
}
