/* Stands in front of every kernel. One of F32, F16, U8, I8, I32 and I64 is defined.
 *
 * Stored is an element in memory. Value is what arithmetic uses: float, also for f16, or int.
 * Values is V of them, and `load` and `store` need an index that is a multiple of V. */
#include "arguments.h"

#if HALF_MATH
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#endif

#define JOIN_NOW(a, b) a##b
#define JOIN(a, b) JOIN_NOW(a, b)
#define SUFFIX_1(name) name
#define SUFFIX_2(name) name##2
#define SUFFIX_4(name) name##4
#define SUFFIX_8(name) name##8
#define SUFFIX_16(name) name##16
#define WIDE(name, width) JOIN(SUFFIX_, width)(name)
#define CONVERT_WIDE(type, width, x) WIDE(JOIN(convert_, type), width)(x)
#define CONVERT(type, x) CONVERT_WIDE(type, V, x)
#define DIV_UP(value, step) (((value) + (step)-1) / (step))
#define UNROLL _Pragma("unroll")
#define INLINE __attribute__((always_inline))

#ifndef V
#define V 1
#endif
#ifndef NCHW
#define NCHW 0
#endif

#if F32
#define STORED float
#elif F16
#define STORED half
#elif U8
#define STORED uchar
#elif I8
#define STORED char
#elif I32
#define STORED int
#else
#define STORED long
#endif

#if U8 || I8
#define QUANTIZED 1
#else
#define QUANTIZED 0
#endif

#if F32 || F16
#define VALUE float
#elif I64
#define VALUE long
#else
#define VALUE int
#endif

typedef STORED Stored;
typedef VALUE Value;
typedef WIDE(VALUE, V) Values;
typedef WIDE(int, V) Ints;
typedef WIDE(long, V) Longs;
typedef union {
    Values all;
    Value lane[V];
} Lanes;

#define INPUT(name) __global const Stored *restrict name
#define OUTPUT(name) __global Stored *restrict name

/* A cast tells the compiler the alignment, which vloadn does not. */
#if F16
#define LOAD_HALF_1 vload_half
#define LOAD_HALF_2 vloada_half2
#define LOAD_HALF_4 vloada_half4
#define LOAD_HALF_8 vloada_half8
#define LOAD_HALF_16 vloada_half16
#define STORE_HALF_1 vstore_half
#define STORE_HALF_2 vstorea_half2
#define STORE_HALF_4 vstorea_half4
#define STORE_HALF_8 vstorea_half8
#define STORE_HALF_16 vstorea_half16
#define LOAD_WIDE(width, pointer) JOIN(LOAD_HALF_, width)(0, pointer)
#define STORE_WIDE(width, x, pointer) JOIN(STORE_HALF_, width)(x, 0, pointer)
#else
#define LOAD_WIDE(width, pointer)                                                                  \
    CONVERT_WIDE(VALUE, width, *(__global const WIDE(STORED, width) *)(pointer))
#define STORE_WIDE(width, x, pointer)                                                              \
    (*(__global WIDE(STORED, width) *)(pointer) = CONVERT_WIDE(STORED, width, x))
#endif
#define load(pointer, index) LOAD_WIDE(V, (pointer) + (index))
#define store(pointer, index, x) STORE_WIDE(V, x, (pointer) + (index))
#define load_one(pointer, index) LOAD_WIDE(1, (pointer) + (index))
#define store_one(pointer, index, x) STORE_WIDE(1, x, (pointer) + (index))

/* Chooses between packed words, which costs a quarter of choosing between codes. */
#if QUANTIZED && V >= 4
#define PACKED_4 uint
#define PACKED_8 uint2
#define PACKED_16 uint4
typedef JOIN(PACKED_, V) Packed;
#define load_or(pointer, index, wanted, otherwise)                                                 \
    unpack((wanted) ? *(__global const Packed *)(pointer + index)                                  \
                    : (Packed)((otherwise & 255) * 0x01010101u))

INLINE Ints unpack(Packed packed)
{
#if PTX && U8
    /* One instruction for each code, where NVIDIA's compiler takes a shift and a mask. */
    union {
        Packed all;
        uint word[V / 4];
    } words = {packed};
    Lanes codes;
    UNROLL for (int i = 0; i < V; i++)
        asm("prmt.b32 %0, %1, 0, %2;" : "=r"(codes.lane[i]) : "r"(words.word[i / 4]), "r"(0x4440 + i % 4));
    return codes.all;
#else
    return CONVERT(int, WIDE(JOIN(as_, STORED), V)(packed));
#endif
}
#else
#define load_or(pointer, index, wanted, otherwise)                                                 \
    ((wanted) ? load(pointer, index) : (Values)(otherwise))
#endif

/* get_group_id ignores the global offset of a launch that was split. */
#define group_index(dimension) ((int)get_global_id(dimension) / (int)get_local_size(dimension))

INLINE int image_index(int n, int y, int x, int c, int height, int width, int channels)
{
    return NCHW ? ((n * channels + c) * height + y) * width + x
                : ((n * height + y) * width + x) * channels + c;
}

#define input_index(w, n, y, x, c) image_index(n, y, x, c, (w).in_h, (w).in_w, (w).in_c)
#define output_index(w, n, y, x, c) image_index(n, y, x, c, (w).out_h, (w).out_w, (w).out_c)
#define is_inside(w, y, x) ((uint)(y) < (uint)(w).in_h && (uint)(x) < (uint)(w).in_w)

typedef struct {
    int n, y, x, c;
    int exists; /* Mesa's Midgard compiler cannot make a bool in a struct */
} Position;

/* The first output of this work-item's tile, for a launch that launch_over_tiles laid out. */
INLINE Position tile_position(Window w, int tile_h, int tile_w)
{
    int along = get_global_id(0), across = get_global_id(1), outer = get_global_id(2);
    Position at;
#if NCHW
    at.x = along * tile_w;
    at.y = across * tile_h;
    at.n = (uint)outer / (uint)w.out_c;
    at.c = outer - at.n * w.out_c;
#else
    int tile_rows = DIV_UP(w.out_h, tile_h);
    at.c = along * V;
    at.x = across * tile_w;
    at.n = (uint)outer / (uint)tile_rows;
    at.y = (outer - at.n * tile_rows) * tile_h;
#endif
    at.exists = at.n < w.batch && at.y < w.out_h && at.x < w.out_w && at.c < w.out_c;
    return at;
}

#if QUANTIZED
/* NVIDIA's compiler loses sight of a * b having 32-bit factors, and then takes three times as long. */
INLINE Longs multiply_add_wide(Ints a, Ints b, Longs c)
{
#if PTX
    Lanes first = {a}, second = {b};
    union {
        Longs all;
        long lane[V];
    } sum = {c};
    UNROLL for (int i = 0; i < V; i++)
        asm("mad.wide.s32 %0, %1, %2, %0;" : "+l"(sum.lane[i]) : "r"(first.lane[i]), "r"(second.lane[i]));
    return sum.all;
#else
    return CONVERT(long, a) * CONVERT(long, b) + c;
#endif
}

/* TensorFlow Lite's fixed-point steps, as in ops/quant.h. */
INLINE Ints high_multiply(Ints a, Ints b)
{
    return CONVERT(int, multiply_add_wide(a, b, 1L << 30) >> 31);
}

INLINE Ints rounding_shift(Ints x, Ints bits)
{
    typedef WIDE(uint, V) Unsigned;
    Unsigned shift = CONVERT(uint, bits);
    Ints size = CONVERT(int, (abs(x) + ((Unsigned)1 << shift >> 1)) >> shift);
    return x < 0 ? -size : size;
}

/* For an exponent of at most 0. */
INLINE Ints scale_down(Ints x, Ints fraction, Ints exponent)
{
    return rounding_shift(high_multiply(x, fraction), -exponent);
}

INLINE Ints rescale(Ints x, Ints fraction, Ints exponent)
{
    Ints left = max(exponent, (Ints)0), limit = (Ints)(1 << 30) >> left;
    Ints raised = left > 0 ? clamp(x, -limit, limit) << left : x;
    return scale_down(raised, fraction, min(exponent, (Ints)0));
}

/* From steps away from the zero point to a code. */
INLINE Ints to_code(Ints steps, Bounds bounds)
{
    return clamp(steps, (Ints)(bounds.low_code - bounds.zero), (Ints)(bounds.high_code - bounds.zero)) +
           bounds.zero;
}

INLINE Values activate(Values codes, Bounds bounds)
{
    return clamp(codes, (Ints)bounds.low_code, (Ints)bounds.high_code);
}
#elif F32 || F16
/* Unlike clamp, it lets NaN through, so that a poisoned or broken input shows. */
INLINE Values activate(Values x, Bounds bounds)
{
    x = x < bounds.low ? (Values)bounds.low : x;
    return x > bounds.high ? (Values)bounds.high : x;
}
#endif
