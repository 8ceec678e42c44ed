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
INLINE void transform(Values d[SPAN])
{
    Values d0 = d[0], d1 = d[1], d2 = d[2], d3 = d[3];
#if SPAN == 4
    d[0] = d0 - d2;
    d[1] = d1 + d2;
    d[2] = d2 - d1;
    d[3] = d3 - d1;
#else
    Values d4 = d[4], d5 = d[5];
    Values even_1 = d4 - 4 * d2, odd_1 = d3 - 4 * d1, even_2 = d4 - d2, odd_2 = 2 * (d3 - d1);
    d[0] = 4 * d0 - 5 * d2 + d4;
    d[1] = even_1 + odd_1;
    d[2] = even_1 - odd_1;
    d[3] = even_2 + odd_2;
    d[4] = even_2 - odd_2;
    d[5] = 4 * d1 - 5 * d3 + d5;
#endif
}

INLINE void load_column(Values patch[SPAN][SPAN], int j, Position at, Window w, OPERAND_PARAMETERS)
{
    Values column[SPAN];
    EACH(i, SPAN)
    {
        int y = at.y - w.pad_top + i, x = at.x - w.pad_left + j;
        column[i] = is_inside(w, y, x) ? load_input(at.n, y, x, at.c, V) : (Values)0;
    }
    transform(column);
    EACH(i, SPAN) patch[i][j] = column[i];
}

/* The host sets `w.out_c` to the input's channel count, so that tile_position ranges over the
 * input's channels. */
__kernel void winograd_input(Window w, __global float *restrict points, OPERAND_PARAMETERS)
{
    Position at = tile_position(w, TILE, TILE);
    if (!at.exists)
        return;
    Values patch[SPAN][SPAN];
#define LOAD_COLUMN(j) load_column(patch, j, at, w, OPERAND_ARGUMENTS)
    REPEAT(SPAN, LOAD_COLUMN)
    points += first_point(w, at, w.in_c);
    EACH(i, SPAN)
    {
        Values row[SPAN];
        EACH(j, SPAN) row[j] = patch[i][j];
        transform(row);
        EACH(j, SPAN) * (__global Values *)(points + (i * SPAN + j) * w.in_c) = row[j];
    }
}
#endif

#if KERNEL_winograd_output
#include "finish.cl"

/* The output transform of one row or column, in place: the results are m[0] to m[TILE - 1]. */
INLINE void transform(Values m[SPAN])
{
    Values even = m[1] + m[2], odd = m[1] - m[2], last = m[SPAN - 1];
#if SPAN == 4
    m[0] += even;
    m[1] = odd + last;
#else
    Values even_2 = m[3] + m[4], odd_2 = m[3] - m[4];
    m[0] += even + even_2;
    m[1] = odd + 2 * odd_2;
    m[2] = even + 4 * even_2;
    m[3] = odd + 8 * odd_2;
    m[TILE - 1] += last;
#endif
}

__kernel void winograd_output(__global const float *restrict points, Window w, FINISH_PARAMETERS)
{
    Position at = tile_position(w, TILE, TILE);
    if (!at.exists)
        return;
    Values patch[TILE][SPAN];
    points += first_point(w, at, w.out_c);
    EACH(j, SPAN)
    {
        Values column[SPAN];
        EACH(i, SPAN) column[i] = *(__global const Values *)(points + (i * SPAN + j) * w.out_c);
        transform(column);
        EACH(i, TILE) patch[i][j] = column[i];
    }
    Channels own = channels_at(at.c, V, FINISH_ARGUMENTS);
    EACH(i, TILE)
    {
        Values row[SPAN];
        EACH(j, SPAN) row[j] = patch[i][j];
        transform(row);
        EACH(j, TILE)
        {
            int y = at.y + i, x = at.x + j;
            if (y < w.out_h && x < w.out_w)
                store_output(finish(row[j] + own.bias, 0, own, finishing), at.n, y, x, at.c, V);
        }
    }
}
#endif
