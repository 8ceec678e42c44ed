/* A work-item's ROWS x (VECTORS * V) sums, in registers, and how they reach memory.
 *
 * The 8-bit sum of (x - in_zero)(w - weight_zero) is taken apart: in_zero's share is in the bias
 * already, and WEIGHT_ZERO says whether weight_zero's needs each row's total of x. */
#include "epilogue.cl"
#include "operands.cl"
#if QUANTIZED
#include "dot.cl"
#endif

#define PRODUCT_PARAMETERS                                                                         \
    INPUT(input), __global const PackedWord *restrict weights,                                     \
        __global const Value *restrict bias, Window w, int group_channels, int group_columns,      \
        EPILOGUE_PARAMETERS

#define EACH_SUM(i, j) UNROLL for (int i = 0; i < ROWS; i++) UNROLL for (int j = 0; j < VECTORS; j++)

typedef struct {
    Values sums[ROWS][VECTORS];
#if HALF_MATH
    Words recent[ROWS][VECTORS]; /* a few terms at a time: a half sum soon loses its low bits */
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

/* Wide vectors are a CPU's, which indexes lanes at no cost and compiles slowly. */
#if V <= 4
#define EACH_LANE(i, count) UNROLL for (int i = 0; i < V; i++) if (i < (count))
#else
#define EACH_LANE(i, count) _Pragma("nounroll") for (int i = 0; i < min(count, V); i++)
#endif

/* SCATTER: the V columns are not one aligned run. */
INLINE void store_sums(Values sums, int row, int column, int group, __global const Value *bias,
                       Window w, Extent extent, EPILOGUE_PARAMETERS)
{
    if (row >= extent.rows || column >= extent.columns)
        return;
    int entry = group * extent.padded_columns + column, channel = group * extent.columns + column;
    sums += *(__global const Values *)(bias + entry);
#if NCHW
    int step = w.out_h * w.out_w, n = (uint)row / (uint)step, pixel = row - n * step;
    int from = (n * w.out_c + channel) * step + pixel;
    int to = (n * epilogue.total_channels + epilogue.first_channel + channel) * step + pixel;
#else
    int step = 1, from = row * w.out_c + channel;
    int to = row * epilogue.total_channels + epilogue.first_channel + channel;
#endif
    Scaling scaling = scaling_at(factors, entry, epilogue);
    Lanes lanes = {0};
#if SCATTER
#if ADDEND
    EACH_LANE(i, extent.columns - column)
    lanes.lane[i] = load_one(addend, from + i * step);
#endif
    lanes.all = finish(sums, lanes.all, scaling, epilogue);
    EACH_LANE(i, extent.columns - column)
    store_one(output, to + i * step, lanes.lane[i]);
#else
#if ADDEND
    lanes.all = load(addend, from);
#endif
    store(output, to, finish(sums, lanes.all, scaling, epilogue));
#endif
}

/* A work-item's sums are at rows row + i * row_step and columns column + j * column_step. */
typedef struct {
    int row, row_step, column, column_step, group;
} Spot;

INLINE void tile_store(const Tile *tile, Spot spot, __global const Value *bias, Window w,
                       Extent extent, EPILOGUE_PARAMETERS)
{
    EACH_SUM(i, j)
    {
        store_sums(tile->sums[i][j], spot.row + i * spot.row_step,
                   spot.column + j * spot.column_step, spot.group, bias, w, extent,
                   EPILOGUE_ARGUMENTS);
    }
}

/* Adds up the tiles of `lanes` work-items that shared a sum; each then stores a part. `seat` tells
 * apart the `seats` tiles of a work-group. */
INLINE void tile_store_shared(const Tile *tile, Spot spot, __local Values *exchange, int seat,
                              int seats, int lane, int lanes, __global const Value *bias, Window w,
                              Extent extent, EPILOGUE_PARAMETERS)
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
                   spot.column + part % VECTORS * spot.column_step, spot.group, bias, w, extent,
                   EPILOGUE_ARGUMENTS);
    }
}
