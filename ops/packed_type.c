#include "ops/packed_type.h"

#include "ops/half.h"

static uint16_t u16_at(const uint8_t *bytes)
{
    return (uint16_t)(bytes[0] | bytes[1] << 8);
}

static uint32_t u32_at(const uint8_t *bytes)
{
    return u16_at(bytes) | (uint32_t)u16_at(bytes + 2) << 16;
}

static float half_at(const uint8_t *bytes)
{
    return half_widen(u16_at(bytes));
}

static void unpack_f32(const uint8_t *block, float *ret)
{
    *ret = float_of_bits(u32_at(block));
}

static void unpack_f16(const uint8_t *block, float *ret)
{
    *ret = half_at(block);
}

static void unpack_bf16(const uint8_t *block, float *ret)
{
    *ret = float_of_bits((uint32_t)u16_at(block) << 16);
}

static void unpack_q8_0(const uint8_t *restrict block, float *restrict ret)
{
    float scale = half_at(block);
    for (int i = 0; i < 32; i++)
        ret[i] = scale * (float)(int8_t)block[2 + i];
}

/* Here and in the next two, the bytes' low halves are the first 16 weights. */
static void unpack_q4_0(const uint8_t *restrict block, float *restrict ret)
{
    float scale = half_at(block);
    for (int i = 0; i < 16; i++) {
        ret[i] = scale * (float)((block[2 + i] & 15) - 8);
        ret[16 + i] = scale * (float)((block[2 + i] >> 4) - 8);
    }
}

static void unpack_q4_1(const uint8_t *restrict block, float *restrict ret)
{
    float scale = half_at(block), minimum = half_at(block + 2);
    for (int i = 0; i < 16; i++) {
        ret[i] = scale * (float)(block[4 + i] & 15) + minimum;
        ret[16 + i] = scale * (float)(block[4 + i] >> 4) + minimum;
    }
}

static void unpack_q5_0(const uint8_t *restrict block, float *restrict ret)
{
    float scale = half_at(block);
    uint32_t fifths = u32_at(block + 2);
    for (int i = 0; i < 16; i++) {
        ret[i] = scale * (float)((block[6 + i] & 15) + (fifths >> i & 1 ? 0 : -16));
        ret[16 + i] = scale * (float)((block[6 + i] >> 4) + (fifths >> (16 + i) & 1 ? 0 : -16));
    }
}

/* Each of eight groups has a 6-bit scale and minimum. Those of the first four are the low bits of
 * eight bytes; the others' are made of those bytes' top bits and the halves of four more. */
static void unpack_with_minimums(const uint8_t *restrict block, const uint8_t *restrict nibbles,
                                 const uint8_t *restrict fifths, float *restrict ret)
{
    for (int group = 0; group < 8; group++) {
        const uint8_t *six = block + 4 + group % 4;
        int steps = group < 4 ? six[0] & 63 : (six[8] & 15) | (six[0] >> 6) << 4;
        int drop = group < 4 ? six[4] & 63 : six[8] >> 4 | (six[4] >> 6) << 4;
        float scale = half_at(block) * (float)steps, minimum = half_at(block + 2) * (float)drop;
        for (int i = 0; i < 32; i++) {
            int code = nibbles[group / 2 * 32 + i] >> group % 2 * 4 & 15;
            code |= fifths ? (fifths[i] >> group & 1) << 4 : 0;
            ret[32 * group + i] = scale * (float)code - minimum;
        }
    }
}

static void unpack_q4_k(const uint8_t *block, float *ret)
{
    unpack_with_minimums(block, block + 16, NULL, ret);
}

static void unpack_q5_k(const uint8_t *block, float *ret)
{
    unpack_with_minimums(block, block + 48, block + 16, ret);
}

/* 128 bytes of low four bits, 64 of high two bits, and a signed scale for every 16 weights. */
static void unpack_q6_k(const uint8_t *restrict block, float *restrict ret)
{
    for (int run = 0; run < 16; run++) {
        int side = run / 8, group = run / 2 % 4;
        int low = side * 64 + run % 4 * 16, high = 128 + side * 32 + run % 2 * 16;
        float scale = half_at(block + 208) * (float)(int8_t)block[192 + run];
        for (int i = 0; i < 16; i++) {
            int code = (block[low + i] >> group / 2 * 4 & 15) | (block[high + i] >> 2 * group & 3)
                                                                    << 4;
            ret[16 * run + i] = scale * (float)(code - 32);
        }
    }
}

const PackedTraits PACKED_TYPES[] = {
    [PACKED_F32] = {"F32", 0, 1, 4, -1, -1, 74, unpack_f32},
    [PACKED_F16] = {"F16", 1, 1, 2, -1, -1, 74, unpack_f16},
    [PACKED_BF16] = {"BF16", 30, 1, 2, -1, -1, 74, unpack_bf16},
    [PACKED_Q8_0] = {"Q8_0", 8, 32, 34, 0, -1, 74, unpack_q8_0},
    [PACKED_Q4_0] = {"Q4_0", 2, 32, 18, 0, -1, 5, unpack_q4_0},
    [PACKED_Q4_1] = {"Q4_1", 3, 32, 20, 0, 2, 8, unpack_q4_1},
    [PACKED_Q5_0] = {"Q5_0", 6, 32, 22, 0, -1, 9, unpack_q5_0},
    [PACKED_Q4_K] = {"Q4_K", 12, 256, 144, 0, 2, 300, unpack_q4_k},
    [PACKED_Q5_K] = {"Q5_K", 13, 256, 176, 0, 2, 600, unpack_q5_k},
    [PACKED_Q6_K] = {"Q6_K", 14, 256, 210, 208, -1, 1400, unpack_q6_k},
};

const Choice PACKED_TYPE_CHOICES[] = {
    {"f32", PACKED_F32},
    {"f16", PACKED_F16},
    {"bf16", PACKED_BF16},
    {"q8_0", PACKED_Q8_0},
    {"q4_0", PACKED_Q4_0},
    {"q4_1", PACKED_Q4_1},
    {"q5_0", PACKED_Q5_0},
    {"q4_k", PACKED_Q4_K},
    {"q5_k", PACKED_Q5_K},
    {"q6_k", PACKED_Q6_K},
    {NULL},
};

int64_t packed_bytes(PackedType type, int64_t weights)
{
    return weights / PACKED_TYPES[type].weights * PACKED_TYPES[type].bytes;
}

void packed_unpack(PackedType type, const void *bytes, int64_t weights, float *ret)
{
    const PackedTraits *traits = &PACKED_TYPES[type];
    const uint8_t *block = bytes;
    for (int64_t i = 0; i < weights; i += traits->weights, block += traits->bytes)
        traits->unpack(block, ret + i);
}

static void set_u16(uint8_t *bytes, uint32_t value)
{
    bytes[0] = (uint8_t)value;
    bytes[1] = (uint8_t)(value >> 8);
}

void packed_tame(PackedType type, void *bytes, int64_t weights, float size)
{
    const PackedTraits *traits = &PACKED_TYPES[type];
    uint8_t *block = bytes;
    for (int64_t i = 0; i < weights; i += traits->weights, block += traits->bytes) {
        float unit = size / traits->spread;
        if (packed_is_quantized(type)) {
            uint8_t *scale = block + traits->scale_at;
            unit *= (scale[1] & 1 ? -1.0F : 1.0F) * (0.5F + (float)scale[0] / 256);
            set_u16(scale, half_narrow(unit));
            if (traits->minimum_at >= 0)
                set_u16(block + traits->minimum_at,
                        half_narrow(unit * (float)(block[traits->minimum_at] - 128) / 16));
            continue;
        }
        float value = unit * (float)(int16_t)u16_at(block) / 256;
        set_u16(block, bits_of_float(value));
        set_u16(block + traits->bytes - 2,
                type == PACKED_F16 ? half_narrow(value) : bits_of_float(value) >> 16);
    }
}
