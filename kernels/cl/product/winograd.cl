/* Winograd's two transforms around a grouped product. A SPAN x SPAN patch of input gives a
 * TILE x TILE patch of output; the points are 0, 1, -1, then 2 and -2 if SPAN is 6, and infinity.
 * Transformed data is float, as [tile][point][channel]. */
#define EACH(i, count) UNROLL for (int i = 0; i < (count); i++)

INLINE int first_point(Window w, Position at, int channels)
{
    int tile = (at.n * DIV_UP(w.out_h, TILE) + at.y / TILE) * DIV_UP(w.out_w, TILE) + at.x / TILE;
    return tile * SPAN * SPAN * channels + at.c;
}

#if KERNEL_winograd_input
INLINE void transform(Values *d, int step)
{
    Values d0 = d[0], d1 = d[step], d2 = d[2 * step], d3 = d[3 * step];
#if SPAN == 4
    d[0] = d0 - d2;
    d[step] = d1 + d2;
    d[2 * step] = d2 - d1;
    d[3 * step] = d3 - d1;
#else
    Values d4 = d[4 * step], d5 = d[5 * step];
    Values even_1 = d4 - 4 * d2, odd_1 = d3 - 4 * d1, even_2 = d4 - d2, odd_2 = 2 * (d3 - d1);
    d[0] = 4 * d0 - 5 * d2 + d4;
    d[step] = even_1 + odd_1;
    d[2 * step] = even_1 - odd_1;
    d[3 * step] = even_2 + odd_2;
    d[4 * step] = even_2 - odd_2;
    d[5 * step] = 4 * d1 - 5 * d3 + d5;
#endif
}

/* Its window has the input's channels as `out_c` too. */
__kernel void winograd_input(Window w, __global float *restrict points, OPERAND_PARAMETERS)
{
    Position at = tile_position(w, TILE, TILE);
    if (!at.exists)
        return;
    Values patch[SPAN * SPAN];
    EACH(i, SPAN * SPAN)
    {
        int y = at.y - w.pad_top + i / SPAN, x = at.x - w.pad_left + i % SPAN;
        patch[i] = is_inside(w, y, x) ? load_input(at.n, y, x, at.c, V) : (Values)0;
    }
    EACH(i, SPAN) transform(patch + i, SPAN);
    EACH(i, SPAN) transform(patch + i * SPAN, 1);
    points += first_point(w, at, w.in_c);
    EACH(i, SPAN * SPAN) * (__global Values *)(points + i * w.in_c) = patch[i];
}
#endif

#if KERNEL_winograd_output
#include "finish.cl"

INLINE void transform(Values *m, int step)
{
    Values even = m[step] + m[2 * step], odd = m[step] - m[2 * step], last = m[(SPAN - 1) * step];
#if SPAN == 4
    m[0] += even;
    m[step] = odd + last;
#else
    Values even_2 = m[3 * step] + m[4 * step], odd_2 = m[3 * step] - m[4 * step];
    m[0] += even + even_2;
    m[step] = odd + 2 * odd_2;
    m[2 * step] = even + 4 * even_2;
    m[3 * step] = odd + 8 * odd_2;
    m[(TILE - 1) * step] += last;
#endif
}

__kernel void winograd_output(__global const float *restrict points, Window w, FINISH_PARAMETERS)
{
    Position at = tile_position(w, TILE, TILE);
    if (!at.exists)
        return;
    Values patch[SPAN * SPAN];
    points += first_point(w, at, w.out_c);
    EACH(i, SPAN * SPAN) patch[i] = *(__global const Values *)(points + i * w.out_c);
    EACH(i, SPAN) transform(patch + i, SPAN);
    EACH(i, TILE) transform(patch + i * SPAN, 1);
    Channels own = channels_at(at.c, V, FINISH_ARGUMENTS);
    EACH(i, TILE * TILE)
    {
        int y = at.y + i / TILE, x = at.x + i % TILE;
        if (y < w.out_h && x < w.out_w)
            store_output(finish(patch[i / TILE * SPAN + i % TILE] + own.bias, 0, own, finishing), at.n,
                         y, x, at.c, V);
    }
}
#endif
