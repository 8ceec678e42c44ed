/* Reads GGUF blocks in the file's own layout, which ops/packed_type.c describes. One PACKED_ type
 * is defined, and its block has BLOCK_WEIGHTS weights in BLOCK_BYTES.
 *
 * A row consists of groups of 32 weights, and each half of a group is called a side. Most types
 * pack weights i and i + 16 into one byte, so the unit of work, a piece, is RUN consecutive weights
 * from the first side and the matching RUN from the second. */
#if RUN == 4
#define WORDS 1
#define SHORTS 2
#elif RUN == 8
#define WORDS 2
#define SHORTS 4
#else
#define WORDS 4
#define SHORTS 8
#endif
#define PIECES_IN_GROUP (16 / RUN)
#define HAS_CODES (BLOCK_WEIGHTS > 1)
#define HAS_OFFSET (PACKED_Q4_1 || PACKED_Q4_K || PACKED_Q5_K)

typedef WIDE(float, RUN) Run;
typedef WIDE(uint, WORDS) Words;
typedef __global const uchar *Bytes;

/* Where a piece's first run starts in its row. */
#define piece_start(piece) ((uint)(piece) / PIECES_IN_GROUP * 32 + (uint)(piece) % PIECES_IN_GROUP * RUN)

/* A weight is its signed byte of `codes` times `scale`, plus `offset`. */
typedef struct {
#if HAS_CODES
    Words codes;
    float scale, offset;
#else
    Run values;
#endif
} Side;

#if BLOCK_BYTES % 16 == 0
#define words_at(bytes) (*(__global const Words *)(bytes))
#elif BLOCK_BYTES % 4 == 0 && WORDS > 1
#define words_at(bytes) WIDE(vload, WORDS)(0, (__global const uint *)(bytes))
#else
#define words_at(bytes) WIDE(as_uint, WORDS)(WIDE(vload, SHORTS)(0, (__global const ushort *)(bytes)))
#endif
#define half_at(bytes) vload_half(0, (__global const half *)(bytes))
#define each_byte(value) (0x01010101u * (value))
#define nibbles(words, high) ((words) >> (uint)(4 * (high)) & each_byte(15))
#define less_zero(codes, zero) (((codes) + each_byte(128 - (zero))) ^ each_byte(128))

/* Reads one side of the piece at `start`. `second` should be a compile-time constant, so that the
 * two sides share their loads. The result goes through a pointer because, without optimizing,
 * Oclgrind cannot run an inlined function that returns a struct. */
INLINE void read_side(Bytes row, uint start, int second, Side *ret)
{
    Bytes block = row + start / BLOCK_WEIGHTS * BLOCK_BYTES;
    uint in_side = start % 16, in_group = in_side + 16 * second, group = start / 32 % 8;
    Side side;
#if PACKED_F32
    side.values = *(__global const Run *)(block + 64 * second);
#elif PACKED_F16
    side.values = LOAD(half, RUN, (__global const half *)(block + 32 * second));
#elif PACKED_BF16
    side.values = WIDE(as_float, RUN)(
        CONVERT_WIDE(uint, RUN, *(__global const WIDE(ushort, RUN) *)(block + 32 * second)) << 16);
#elif PACKED_Q8_0
    side = (Side){words_at(block + 2 + in_group), half_at(block), 0};
#elif PACKED_Q4_0
    side = (Side){less_zero(nibbles(words_at(block + 2 + in_side), second), 8), half_at(block), 0};
#elif PACKED_Q4_1
    side = (Side){nibbles(words_at(block + 4 + in_side), second), half_at(block), half_at(block + 2)};
#elif PACKED_Q5_0
    uint bits = *(__global const ushort *)(block + 2 + 2 * second) >> in_side;
#if WORDS == 1
    Words fours = bits;
#elif WORDS == 2
    Words fours = (Words)(bits, bits >> 4);
#else
    Words fours = (Words)(bits, bits >> 4, bits >> 8, bits >> 12);
#endif
    /* The multiplication moves each of the four bits to bit 4 of its own byte. */
    Words fifths = (fours & 15u) * 0x02040810u & each_byte(16);
    side = (Side){less_zero(nibbles(words_at(block + 6 + in_side), second) | fifths, 16),
                  half_at(block), 0};
#elif PACKED_Q4_K || PACKED_Q5_K
    uint4 head = *(__global const uint4 *)block;
    uint4 six = head >> 8 * (group % 4);
    uint steps = group < 4 ? six.y & 63 : (six.w & 15) | (six.y >> 2 & 48);
    uint drop = group < 4 ? six.z & 63 : (six.w >> 4 & 15) | (six.z >> 2 & 48);
    side.codes = nibbles(words_at(block + BLOCK_BYTES - 128 + group / 2 * 32 + in_group), group % 2);
#if PACKED_Q5_K
    side.codes |= (words_at(block + 16 + in_group) >> group & each_byte(1)) << 4;
#endif
    side.scale = half_at(block) * steps;
    side.offset = -half_at(block + 2) * drop;
#else
    Words low = nibbles(words_at(block + group / 4 * 64 + group % 2 * 32 + in_group), group / 2 % 2);
    Words high = words_at(block + 128 + group / 4 * 32 + in_group) >> group % 4 * 2 & each_byte(3);
    side = (Side){less_zero(low | high << 4, 32),
                  half_at(block + 208) * (char)block[192 + 2 * group + second], 0};
#endif
    *ret = side;
}

INLINE Run weights_at(Bytes row, uint start, int second)
{
    Side side;
    read_side(row, start, second, &side);
#if !HAS_CODES
    return side.values;
#elif HAS_OFFSET
    return CONVERT_WIDE(float, RUN, WIDE(as_char, RUN)(side.codes)) * side.scale + side.offset;
#else
    return CONVERT_WIDE(float, RUN, WIDE(as_char, RUN)(side.codes)) * side.scale;
#endif
}
