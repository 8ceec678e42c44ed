/* 8-bit depthwise 3x3 by packed dot products: TILE_H x TILE_W pixels of four channels per work-item.
 * Four neighbouring pixels are regrouped by channel, so that one dot product takes a row of taps.
 * Weights are [row][channel], a word each with its last byte zero; the input's zero point is in the
 * bias. V is 4. */
#include "dot.cl"
#include "finish.cl"

#define SPAN_H ((TILE_H - 1) * STRIDE_H + 3)
#define SPAN_W ((TILE_W - 1) * STRIDE_W + 3)

#if PTX
INLINE int permute(int a, int b, int selector)
{
    int result;
    asm("prmt.b32 %0, %1, %2, %3;" : "=r"(result) : "r"(a), "r"(b), "r"(selector));
    return result;
}

INLINE Ints by_channel(int a, int b, int c, int d)
{
    int low_ab = permute(a, b, 0x5140), high_ab = permute(a, b, 0x7362);
    int low_cd = permute(c, d, 0x5140), high_cd = permute(c, d, 0x7362);
    return (Ints)(permute(low_ab, low_cd, 0x5410), permute(low_ab, low_cd, 0x7632),
                  permute(high_ab, high_cd, 0x5410), permute(high_ab, high_cd, 0x7632));
}
#else
INLINE Ints by_channel(int a, int b, int c, int d)
{
    return as_int4(as_uchar16((Ints)(a, b, c, d)).s048c159d26ae37bf);
}
#endif

INLINE Ints dot_lanes(Ints a, Ints b, Ints sums)
{
    return (Ints)(dot_word(a.x, b.x, sums.x), dot_word(a.y, b.y, sums.y),
                  dot_word(a.z, b.z, sums.z), dot_word(a.w, b.w, sums.w));
}

#if WEIGHT_IMAGE
#define WEIGHTS_PARAMETER __read_only image2d_t weights
#define tap_row(ky, c) FETCH(int, weights, (int2)((c) >> 2, ky))
#else
#define WEIGHTS_PARAMETER __global const Ints *restrict weights
#define tap_row(ky, c) weights[((ky) * w.out_c + (c)) >> 2]
#endif

#if IMAGE_input
#define input_word(n, y, x, c) pack_codes(1, load_input(n, y, x, c, 4))
#else
#define input_word(n, y, x, c) (*(__global const int *)input_at(n, y, x, c))
#endif

__kernel void depthwise_dot(WEIGHTS_PARAMETER, Window w, FINISH_PARAMETERS)
{
    Position at = tile_position(w, TILE_H, TILE_W);
    if (!at.exists)
        return;
    int padding = (w.in_zero & 255) * 0x01010101u, zero_taps = (w.weight_zero & 255) * 0x010101;
    Ints taps[3], sums[TILE_H][TILE_W];
    UNROLL for (int ky = 0; ky < 3; ky++)
        taps[ky] = tap_row(ky, at.c);
    UNROLL for (int i = 0; i < TILE_H * TILE_W; i++)
        sums[i / TILE_W][i % TILE_W] = channels_at(at.c, V, FINISH_ARGUMENTS).bias;

    int top = at.y * STRIDE_H - w.pad_top, left = at.x * STRIDE_W - w.pad_left;
    Ints shares[SPAN_H][TILE_W]; /* what the weights' zero point adds to each row's sums */
    UNROLL for (int y = 0; y < SPAN_H; y++)
    {
        int line[SPAN_W + 1];
        UNROLL for (int x = 0; x < SPAN_W; x++)
            line[x] = is_inside(w, top + y, left + x)
                          ? input_word(at.n, top + y, left + x, at.c)
                          : padding;
        line[SPAN_W] = 0;
        UNROLL for (int j = 0; j < TILE_W; j++)
        {
            /* At stride 1, the same four pixels serve two outputs. */
            int shift = STRIDE_W == 1 ? j % 2 : 0, x = j * STRIDE_W - shift;
            Ints codes = by_channel(line[x], line[x + 1], line[x + 2], line[x + 3]);
            if (WEIGHT_ZERO)
                shares[y][j] = dot_words(zero_taps << 8 * shift, codes, 0);
            UNROLL for (int i = 0; i < TILE_H; i++)
            {
                int ky = y - i * STRIDE_H;
                if (ky >= 0 && ky < 3)
                    sums[i][j] = dot_lanes(codes, taps[ky] << 8 * shift, sums[i][j]);
                if (WEIGHT_ZERO && ky == 2)
                    sums[i][j] -= shares[y - 2][j] + shares[y - 1][j] + shares[y][j];
            }
        }
    }

    Channels own = channels_at(at.c, V, FINISH_ARGUMENTS);
    UNROLL for (int i = 0; i < TILE_H; i++)
        UNROLL for (int j = 0; j < TILE_W; j++)
            if (at.y + i < w.out_h && at.x + j < w.out_w)
                store_output(finish(sums[i][j], 0, own, finishing), at.n, at.y + i, at.x + j, at.c, V);
}
