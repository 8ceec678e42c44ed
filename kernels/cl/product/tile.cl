/* A work-item's ROWS x (VECTORS * V) sums, in registers, and how they are stored.
 *
 * For 8-bit types, the sum of (x - in_zero)(w - weight_zero) is expanded. The in_zero terms are
 * already folded into the bias. If WEIGHT_ZERO is set, weight_zero is not 0, and weight_zero times
 * each row's sum of x is subtracted at the end. */
#include "finish.cl"
#include "rows.cl"
#if QUANTIZED
#include "dot.cl"
#endif

#define PRODUCT_PARAMETERS                                                                         \
    WEIGHTS_PARAMETER, Window w, int group_channels, int group_columns, FINISH_PARAMETERS

#define EACH_SUM(i, j) UNROLL for (int i = 0; i < ROWS; i++) UNROLL for (int j = 0; j < VECTORS; j++)

typedef struct {
    Values sums[ROWS][VECTORS];
#if HALF_MATH
    /* The last few terms only, since a long sum in half loses precision. */
    Words recent[ROWS][VECTORS];
#endif
#if WEIGHT_ZERO
    int totals[ROWS];
#endif
} Tile;

INLINE void tile_clear(Tile *tile)
{
    EACH_SUM(i, j)
    {
        tile->sums[i][j] = 0;
#if HALF_MATH
        tile->recent[i][j] = 0;
#endif
#if WEIGHT_ZERO
        tile->totals[i] = 0;
#endif
    }
}

INLINE void tile_add(Tile *tile, int i, Word a, const Words *b)
{
    UNROLL for (int j = 0; j < VECTORS; j++)
    {
#if QUANTIZED
        tile->sums[i][j] = dot_words(a, b[j], tile->sums[i][j]);
#elif HALF_MATH
        tile->recent[i][j] += a * b[j];
#else
        tile->sums[i][j] += a * b[j];
#endif
    }
#if WEIGHT_ZERO && !FETCHED_TOTALS
    tile->totals[i] = dot_word(a, 0x01010101, tile->totals[i]);
#endif
}

INLINE void tile_gather_recent(Tile *tile)
{
#if HALF_MATH
    EACH_SUM(i, j)
    {
        tile->sums[i][j] += CONVERT(float, tile->recent[i][j]);
        tile->recent[i][j] = 0;
    }
#endif
}

INLINE void tile_close(Tile *tile, Window w)
{
#if WEIGHT_ZERO
    EACH_SUM(i, j)
    {
        tile->sums[i][j] -= w.weight_zero * tile->totals[i];
    }
#endif
}

/* Stores one vector of sums. With BARE they get no bias, requantization or activation. */
INLINE void store_sums(Values sums, int row, int column, int group, Extent extent, FINISH_PARAMETERS)
{
    if (row >= extent.rows || column >= extent.columns)
        return;
    int channel = group * extent.columns + column, count = extent.columns - column;
#if BARE
    store_output(sums, 0, 0, row, channel, count);
#else
    finish_at(sums, 0, 0, row, channel, count, FINISH_ARGUMENTS);
#endif
}

/* A work-item's sums are at rows row + i * row_step and columns column + j * column_step. */
typedef struct {
    int row, row_step, column, column_step, group;
} Spot;

INLINE void tile_store(const Tile *tile, Spot spot, Extent extent, FINISH_PARAMETERS)
{
#define STORE_PART(part)                                                                           \
    store_sums(tile->sums[part / VECTORS][part % VECTORS], spot.row + part / VECTORS * spot.row_step, \
               spot.column + part % VECTORS * spot.column_step, spot.group, extent, FINISH_ARGUMENTS)
    REPEAT(ROWS * VECTORS, STORE_PART)
}

/* Adds up the tiles of the `lanes` work-items that shared a sum; each then stores a part. A
 * work-group computes `seats` distinct tiles, and `seat` is this one's index. */
INLINE void tile_store_shared(const Tile *tile, Spot spot, __local Values *exchange, int seat,
                              int seats, int lane, int lanes, Extent extent, FINISH_PARAMETERS)
{
    EACH_SUM(i, j)
    {
        exchange[((i * VECTORS + j) * lanes + lane) * seats + seat] = tile->sums[i][j];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int part = lane; part < ROWS * VECTORS; part += lanes) {
        Values sums = 0;
        _Pragma("unroll 4") for (int other = 0; other < lanes; other++)
            sums += exchange[(part * lanes + other) * seats + seat];
        store_sums(sums, spot.row + part / VECTORS * spot.row_step,
                   spot.column + part % VECTORS * spot.column_step, spot.group, extent, FINISH_ARGUMENTS);
    }
}
