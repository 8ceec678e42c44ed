/* Reads GGUF blocks, whose contents ops/packed_type.c describes. One PACKED_ type is defined, and
 * its block has BLOCK_WEIGHTS weights in BLOCK_BYTES. For aligned loads, a matrix holds all the
 * blocks' bodies, each a multiple of 16 bytes, and then the few bytes that each has left over.
 *
 * A row consists of groups of 32 weights, and each half of a group is called a side. Most types
 * pack weights i and i + 16 into one byte, so the unit of work, a piece, is RUN consecutive weights
 * from the first side and the matching RUN from the second.
 *
 * Results go through pointers because, without optimizing, Oclgrind cannot run an inlined function
 * that returns a struct. */
#if RUN == 4
#define WORDS 1
#elif RUN == 8
#define WORDS 2
#else
#define WORDS 4
#endif
#define PIECES_IN_GROUP (16 / RUN)
#define HAS_CODES !(PACKED_F32 || PACKED_F16 || PACKED_BF16)
#define HAS_OFFSET (PACKED_Q4_1 || PACKED_Q4_K || PACKED_Q5_K)
#define REST_BYTES (BLOCK_BYTES % 16)
#define BODY_BYTES (BLOCK_BYTES - REST_BYTES)

typedef WIDE(float, RUN) Run;
typedef WIDE(uint, WORDS) Words;
typedef __global const uchar *Bytes;

/* Where a piece's first run starts in its row. */
#define piece_start(piece) ((uint)(piece) / PIECES_IN_GROUP * 32 + (uint)(piece) % PIECES_IN_GROUP * RUN)

/* A piece as it was loaded. Unpacking it is a separate step, so that a kernel can do other work
 * while the loads are under way. */
typedef struct {
#if HAS_CODES
    Words low, second_low, high, second_high; /* the codes' bits, as far as the type has them */
    uint4 head;                               /* the scales */
#else
    Run first, second;
#endif
} Piece;

#define words_at(bytes) (*(__global const Words *)(bytes))
#define short_at(bytes) (*(__global const ushort *)(bytes))

/* The matrix has `rows` rows of `depth` weights. */
INLINE void fetch_piece(Bytes matrix, uint rows, uint depth, uint row, uint start, Piece *ret)
{
    uint blocks = depth / BLOCK_WEIGHTS, block = row * blocks + start / BLOCK_WEIGHTS;
    uint in_side = start % 16, group = start / 32 % 8;
    Bytes body = matrix + block * BODY_BYTES;
    Bytes rest = matrix + (rows * blocks * BODY_BYTES + block * REST_BYTES);
#if PACKED_F32
    ret->first = *(__global const Run *)(body + 4 * in_side);
    ret->second = *(__global const Run *)(body + 4 * in_side + 64);
#elif PACKED_F16
    ret->first = LOAD(half, RUN, (__global const half *)body + in_side);
    ret->second = LOAD(half, RUN, (__global const half *)body + in_side + 16);
#elif PACKED_BF16
    __global const WIDE(ushort, RUN) *runs = (__global const WIDE(ushort, RUN) *)(body + 2 * in_side);
    ret->first = WIDE(as_float, RUN)(CONVERT_WIDE(uint, RUN, runs[0]) << 16);
    ret->second = WIDE(as_float, RUN)(CONVERT_WIDE(uint, RUN, runs[16 / RUN]) << 16);
#elif PACKED_Q8_0
    ret->low = words_at(body + in_side);
    ret->second_low = words_at(body + in_side + 16);
    ret->head.x = short_at(rest);
#elif PACKED_Q4_0
    ret->low = words_at(body + in_side);
    ret->head.x = short_at(rest);
#elif PACKED_Q4_1
    ret->low = words_at(body + in_side);
    ret->head.x = *(__global const uint *)rest;
#elif PACKED_Q5_0
    ret->low = words_at(body + in_side);
    ret->head = (uint4)(short_at(rest), short_at(rest + 2), short_at(rest + 4), 0);
#elif PACKED_Q4_K || PACKED_Q5_K
    Bytes low = body + BLOCK_BYTES - 128 + group / 2 * 32 + in_side;
    ret->low = words_at(low);
    ret->second_low = words_at(low + 16);
#if PACKED_Q5_K
    ret->high = words_at(body + in_side + 16);
    ret->second_high = words_at(body + in_side + 32);
#endif
    ret->head = *(__global const uint4 *)body;
#else
    Bytes low = body + group / 4 * 64 + group % 2 * 32 + in_side;
    Bytes high = body + 128 + group / 4 * 32 + in_side;
    ret->low = words_at(low);
    ret->second_low = words_at(low + 16);
    ret->high = words_at(high);
    ret->second_high = words_at(high + 16);
    ret->head = (uint4)(short_at(rest), short_at(body + 192 + 2 * group), 0, 0);
#endif
}

#if HAS_CODES
/* A weight is its signed byte of `codes` times `scale`, plus `offset`. */
typedef struct {
    Words codes;
    float scale, offset;
} Side;

#define each_byte(value) (0x01010101u * (value))
#define nibbles(words, high) ((words) >> (uint)(4 * (high)) & each_byte(15))
#define less_zero(codes, zero) (((codes) + each_byte(128 - (zero))) ^ each_byte(128))
#define own(member) (second ? piece->second_##member : piece->member)

/* `second` should be a compile-time constant. */
INLINE void unpack_side(const Piece *piece, uint start, int second, Side *ret)
{
    uint group = start / 32 % 8;
    float scale = widen_half(piece->head.x);
#if PACKED_Q8_0
    *ret = (Side){own(low), scale, 0};
#elif PACKED_Q4_0
    /* In the high half of its byte, a code needs only its top bit flipped to be signed. */
    Words raised = second ? piece->low : piece->low << 4;
    *ret = (Side){(raised ^ each_byte(128)) & each_byte(240), scale * 0.0625f, 0};
#elif PACKED_Q4_1
    *ret = (Side){nibbles(piece->low, second), scale, widen_half(piece->head.x >> 16)};
#elif PACKED_Q5_0
    uint bits = (second ? piece->head.z : piece->head.y) >> start % 16;
#if WORDS == 1
    Words fours = bits;
#elif WORDS == 2
    Words fours = (Words)(bits, bits >> 4);
#else
    Words fours = (Words)(bits, bits >> 4, bits >> 8, bits >> 12);
#endif
    /* The multiplication moves each of the four bits to bit 4 of its own byte. */
    Words fifths = (fours & 15u) * 0x02040810u & each_byte(16);
    *ret = (Side){less_zero(nibbles(piece->low, second) | fifths, 16), scale, 0};
#elif PACKED_Q4_K || PACKED_Q5_K
    uint4 six = piece->head >> 8 * (group % 4);
    uint steps = group < 4 ? six.y & 63 : (six.w & 15) | (six.y >> 2 & 48);
    uint drop = group < 4 ? six.z & 63 : (six.w >> 4 & 15) | (six.z >> 2 & 48);
    Words codes = nibbles(own(low), group % 2);
#if PACKED_Q5_K
    codes |= (own(high) >> group & each_byte(1)) << 4;
#endif
    *ret = (Side){codes, scale * steps, -widen_half(piece->head.x >> 16) * drop};
#else
    Words high = own(high) >> group % 4 * 2 & each_byte(3);
    *ret = (Side){less_zero(nibbles(own(low), group / 2 % 2) | high << 4, 32),
                  scale * (char)(piece->head.y >> 8 * second), 0};
#endif
}
#endif

INLINE Run weights_of(const Piece *piece, uint start, int second)
{
#if HAS_CODES
    Side side;
    unpack_side(piece, start, second, &side);
    Run codes = CONVERT_WIDE(float, RUN, WIDE(as_char, RUN)(side.codes));
#if HAS_OFFSET
    return codes * side.scale + side.offset;
#else
    return codes * side.scale;
#endif
#else
    return second ? piece->second : piece->first;
#endif
}
