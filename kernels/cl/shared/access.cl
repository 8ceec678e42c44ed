/* The loads and stores that preludes are made of. `stored` names an element's type in memory, and
 * `at` is a macro that gives an element's pointer. */
#define VALUE_float float
#define VALUE_half float
#define VALUE_uchar int
#define VALUE_char int
#define VALUE_int int
#define VALUE_long long
#define VALUES(stored, width) WIDE(JOIN(VALUE_, stored), width)
#define LANES_OF(type, width)                                                                      \
    union {                                                                                        \
        WIDE(type, width) all;                                                                     \
        type lane[width];                                                                          \
    }

/* Vectors are accessed through a cast, which tells the compiler their alignment; vloadn does
 * not. */
#define LOAD_CAST(stored, width, pointer)                                                          \
    CONVERT_WIDE(JOIN(VALUE_, stored), width, *(__global const WIDE(stored, width) *)(pointer))
#define STORE_CAST(stored, width, x, pointer)                                                      \
    (*(__global WIDE(stored, width) *)(pointer) = CONVERT_WIDE(stored, width, x))
#define LOAD_HALF(stored, width, pointer) JOIN(LOAD_HALF_, width)(0, pointer)
#define STORE_HALF(stored, width, x, pointer) JOIN(STORE_HALF_, width)(x, 0, pointer)
#define LOAD_HALF_1 vload_half
#define LOAD_HALF_2 vloada_half2
#define LOAD_HALF_4 vloada_half4
#define LOAD_HALF_8 vloada_half8
#define LOAD_HALF_16 vloada_half16
#define STORE_HALF_1 vstore_half_rte
#define STORE_HALF_2 vstorea_half2_rte
#define STORE_HALF_4 vstorea_half4_rte
#define STORE_HALF_8 vstorea_half8_rte
#define STORE_HALF_16 vstorea_half16_rte

#define BY_float CAST
#define BY_half HALF
#define BY_uchar CAST
#define BY_char CAST
#define BY_int CAST
#define BY_long CAST
#define LOAD(stored, width, pointer) JOIN(LOAD_, JOIN(BY_, stored))(stored, width, pointer)
#define STORE(stored, width, x, pointer) JOIN(STORE_, JOIN(BY_, stored))(stored, width, x, pointer)

/* A loop over a vector's first `count` lanes. It stays rolled for wide vectors on a CPU, where
 * indexing lanes is free and unrolled code compiles slowly. */
#if CPU && V > 4
#define EACH_LANE(i, width, count)                                                                 \
    _Pragma("nounroll") for (int i = 0; i < min(count, width); i++)
#else
#define EACH_LANE(i, width, count) UNROLL for (int i = 0; i < width; i++) if (i < (count))
#endif

#define READ_VECTOR(name, stored, width, at, count)                                                \
    VALUES(stored, width) name = LOAD(stored, width, at(i0, i1, i2, i3));
#define READ_SPLAT(name, stored, width, at, count)                                                 \
    VALUES(stored, width) name = LOAD(stored, 1, at(i0, i1, i2, i3));
#define READ_LANES(name, stored, width, at, count)                                                 \
    LANES_OF(JOIN(VALUE_, stored), width) name##_lanes = {0};                                      \
    EACH_LANE(i, width, count) name##_lanes.lane[i] = LOAD(stored, 1, at(i0, i1, i2, i3 + i));     \
    VALUES(stored, width) name = name##_lanes.all;
#define WRITE_VECTOR(name, stored, width, at, count) STORE(stored, width, name, at(i0, i1, i2, i3));
#define WRITE_LANES(name, stored, width, at, count)                                                \
    LANES_OF(JOIN(VALUE_, stored), width) written = {name};                                        \
    EACH_LANE(i, width, count) STORE(stored, 1, written.lane[i], at(i0, i1, i2, i3 + i));

/* x / divisor for x under 2^31, by a multiplier and a shift that the host computed from the
 * divisor. */
#define quotient(x, factor, shift) (mul_hi((uint)(x), (uint)(factor)) >> (shift))

#define ROUND_TO_HALF(width, x)                                                                    \
    {                                                                                              \
        WIDE(ushort, width) bits;                                                                  \
        STORE(half, width, x, (half *)&bits);                                                      \
        x = LOAD(half, width, (const half *)&bits);                                                \
    }

/* The half in a word's low 16 bits. */
INLINE float widen_half(uint word)
{
    ushort bits = word;
#if PTX
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
#else
    return vload_half(0, (const half *)&bits);
#endif
}
