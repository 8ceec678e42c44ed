/* The product from registers and global memory alone, which is what Mali wants.
 * With SPLIT, the work-items along the third dimension share each sum. */
#include "tile.cl"

/* Neighbouring work-items should touch neighbouring memory. */
#define COLUMN_DIMENSION PLANAR
#define ROW_DIMENSION (1 - PLANAR)

/* Chunks that are summed in half before they join the float sums. */
#define HALF_RUN (16 / DEPTH)

INLINE void add_chunk(Tile *tile, WEIGHTS_PARAMETER, int tap_word, const Row *rows,
                      const int *columns, int dy, int dx, int chunk, Window w, Extent extent,
                      OPERAND_PARAMETERS)
{
    Chunk a[ROWS];
    UNROLL for (int i = 0; i < ROWS; i++)
        a[i].all = load_chunk(rows[i], dy, dx, chunk, w, extent, OPERAND_ARGUMENTS);
    UNROLL for (int k = 0; k < DEPTH; k++)
    {
        Words b[VECTORS];
        UNROLL for (int j = 0; j < VECTORS; j++)
            b[j] = weight_words(weights, columns[j], tap_word + chunk * DEPTH + k);
        UNROLL for (int i = 0; i < ROWS; i++)
            tile_add(tile, i, a[i].word[k], b);
    }
}

__kernel void product_direct(PRODUCT_PARAMETERS
#if SPLIT
                             ,
                             __local Values *exchange
#endif
)
{
    Extent extent = extent_of(w, group_channels, group_columns);
    int lanes = SPLIT ? get_local_size(2) : 1, lane = SPLIT ? get_local_id(2) : 0;
    Spot spot;
    spot.group = SPLIT ? group_index(2) : get_global_id(2);
    spot.column = get_global_id(COLUMN_DIMENSION) * (VECTORS * V);
    spot.column_step = V;
    spot.row = get_global_id(ROW_DIMENSION) * ROWS;
    spot.row_step = 1;
#if PLANAR
    spot.row -= get_local_id(ROW_DIMENSION) * (ROWS - 1);
    spot.row_step = get_local_size(ROW_DIMENSION);
#endif
#if !SPLIT
    if (spot.row >= extent.rows || spot.column >= extent.columns || spot.group >= w.groups)
        return;
#endif

    Row rows[ROWS];
    UNROLL for (int i = 0; i < ROWS; i++)
        rows[i] = row_at(spot.row + i * spot.row_step, spot.group, w, extent);
    int columns[VECTORS];
    UNROLL for (int j = 0; j < VECTORS; j++)
        columns[j] = weight_index(spot.column + j * V, spot.group, extent);

    Tile tile;
    tile_clear(&tile);
    int tap_word = 0;
    for (int ky = 0; ky < (POINTWISE ? 1 : w.kernel_h); ky++) {
        for (int kx = 0; kx < (POINTWISE ? 1 : w.kernel_w); kx++) {
#if UNROLLED
#pragma unroll 2
#else
#pragma unroll 1
#endif
            for (int chunk = lane; chunk < extent.chunks_per_tap; chunk += lanes) {
                add_chunk(&tile, weights, tap_word, rows, columns, ky * w.dilation_h,
                          kx * w.dilation_w, chunk, w, extent, OPERAND_ARGUMENTS);
                if (chunk % HALF_RUN == HALF_RUN - 1)
                    tile_gather_recent(&tile);
            }
            tile_gather_recent(&tile);
            tap_word += extent.chunks_per_tap * DEPTH;
        }
    }
    tile_close(&tile, w);
#if SPLIT
    tile_store_shared(&tile, spot, exchange, get_local_id(1) * get_local_size(0) + get_local_id(0),
                      get_local_size(0) * get_local_size(1), lane, lanes, extent, FINISH_ARGUMENTS);
#else
    tile_store(&tile, spot, extent, FINISH_ARGUMENTS);
#endif
}
