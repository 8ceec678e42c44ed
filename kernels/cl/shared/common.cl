/* Stands in front of every kernel. One of F32, F16, U8, I8, I32, I64 and BOOL is defined.
 *
 * Stored is an element in memory. Value is what arithmetic uses: float, also for f16, or int.
 * Values is V of them. With PLANAR, neighbouring work-items take neighbouring pixels, not channels. */
#include "arguments.h"

#ifdef cl_khr_fp16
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

/* REPEAT runs step(0) to step(count - 1). Mesa ignores UNROLL on a loop with a long body, and then
 * keeps every private array in memory, so for a Mali the first eight iterations are written out. */
#define REPEAT_FROM(first, count, step) UNROLL for (int turn = first; turn < (count); turn++) step(turn);
#if MALI
#define TURN(turn, count, step) if (turn < (count)) step(turn);
#define REPEAT(count, step)                                                                        \
    TURN(0, count, step) TURN(1, count, step) TURN(2, count, step) TURN(3, count, step)            \
    TURN(4, count, step) TURN(5, count, step) TURN(6, count, step) TURN(7, count, step)            \
    if (8 < (count)) REPEAT_FROM(8, count, step)
#else
#define REPEAT(count, step) REPEAT_FROM(0, count, step)
#endif

#ifndef V
#define V 1
#endif
#ifndef PLANAR
#define PLANAR 0
#endif

#if F32
#define STORED float
#elif F16
#define STORED half
#elif U8 || BOOL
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

#include "access.cl"
#include "codes.cl"
#if IMAGES
#include "images.cl"
#endif

/* Use this instead of get_group_id, which ignores the global offset of a launch that was split. */
#define group_index(dimension) ((int)get_global_id(dimension) / (int)get_local_size(dimension))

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
#if PLANAR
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

/* A clamp that, unlike OpenCL's, passes NaN through, so that a poisoned or broken input shows. */
#define held(T, x, low, high) ((x) < (T)(low) ? (T)(low) : (x) > (T)(high) ? (T)(high) : (x))

/* Helpers for the expressions in ops/operators/elementwise/table.h. */
#define whole_quotient(x, y) ((y) == 0 ? 0 : (y) == -1 ? -(x) : (x) / (y))
#define whole_remainder(x, y) ((y) == 0 || (y) == -1 ? 0 : (x) % (y))
#define floored(T, rest, y) ((rest) != (T)0 && ((rest) < (T)0) != ((y) < (T)0) ? (rest) + (y) : (rest))
#define soft_plus(T, x) (((x) < (T)0 ? (T)0 : (x)) + log1p(exp(-fabs(x))))

#if QUANTIZED
#define activate(codes, bounds) clamp(codes, (Ints)((bounds).low_code), (Ints)((bounds).high_code))
#else
INLINE Values activate(Values x, Bounds bounds)
{
    return held(Values, x, bounds.low, bounds.high);
}
#endif

/* The sum of a vector's `width` lanes. */
#define SUM_LANES(sum, width, vector)                                                              \
    {                                                                                              \
        LANES_OF(VALUE, width) summed = {vector};                                                  \
        UNROLL for (int lane_index = 0; lane_index < width; lane_index++)                          \
            sum += summed.lane[lane_index];                                                        \
    }
