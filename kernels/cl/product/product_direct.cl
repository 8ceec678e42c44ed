/* A tiled matrix product that uses only registers and global memory, as suits a Mali. With SPLIT,
 * the work-items along the third dimension share each sum. */
#include "tile.cl"

/* Neighbouring work-items should touch neighbouring memory. */
#define COLUMN_DIMENSION PLANAR
#define ROW_DIMENSION (1 - PLANAR)

/* How many chunks are summed in half precision before being added to the float sums. */
#define HALF_RUN (16 / DEPTH)

/* A Mali takes about ten instructions to turn an index into an address, so there the loop steps
 * byte offsets instead. They fit 32 bits, since packed weights take under 2 GiB. DENSE_CHANNELS
 * says that a pixel's channels are adjacent in memory. */
#define WALKS_INPUT (MALI && RAW_input && DENSE_CHANNELS)
#define WALKS_WEIGHTS (MALI && !SPLIT && !WEIGHT_IMAGE)
#define WORD_BYTES ((uint)sizeof(PackedWord))
#define bytes_past(pointer, bytes)                                                                 \
    ((__global const PackedWord *)((__global const char *)(pointer) + (uint)(bytes)))

/* One place in the window. */
typedef struct {
    int dy, dx, first_word;
#if WALKS_INPUT
    __global const Stored *inputs[ROWS];
#endif
} Tap;

INLINE void add_word(Tile *tile, const Chunk *a, int k, WEIGHTS_PARAMETER, const int *columns,
                     int first_word)
{
    Words b[VECTORS];
    UNROLL for (int j = 0; j < VECTORS; j++)
#if WALKS_WEIGHTS
        b[j] = load_words(V, bytes_past(weights, columns[j] + k * WEIGHT_BLOCK * WORD_BYTES));
#else
        b[j] = weight_words(weights, columns[j], first_word + k);
#endif
    UNROLL for (int i = 0; i < ROWS; i++)
        tile_add(tile, i, a[i].word[k], b);
}

INLINE void add_chunk(Tile *tile, WEIGHTS_PARAMETER, const Row *rows, int *columns, const Tap *tap,
                      int chunk, Window w, Extent extent, OPERAND_PARAMETERS)
{
    Chunk a[ROWS];
    UNROLL for (int i = 0; i < ROWS; i++)
#if WALKS_INPUT
    {
        bool inside = POINTWISE || is_inside(w, rows[i].y + tap->dy, rows[i].x + tap->dx);
        a[i].all = inside ? load_words(DEPTH, bytes_past(tap->inputs[i], chunk * DEPTH * WORD_BYTES))
                          : (ChunkWords)padding_word(w);
    }
#else
        a[i].all = load_chunk(rows[i], tap->dy, tap->dx, chunk, w, extent, OPERAND_ARGUMENTS);
#endif
#define ADD_WORD(k) add_word(tile, a, k, weights, columns, tap->first_word + chunk * DEPTH)
    REPEAT(DEPTH, ADD_WORD)
#if WALKS_WEIGHTS
    UNROLL for (int j = 0; j < VECTORS; j++)
        columns[j] += DEPTH * WEIGHT_BLOCK * WORD_BYTES;
#endif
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
#if WALKS_WEIGHTS
    UNROLL for (int j = 0; j < VECTORS; j++)
        columns[j] *= WORD_BYTES;
#endif

    Tile tile;
    tile_clear(&tile);
    Tap tap;
    tap.first_word = 0;
    for (int ky = 0; ky < (POINTWISE ? 1 : w.kernel_h); ky++) {
        for (int kx = 0; kx < (POINTWISE ? 1 : w.kernel_w); kx++) {
            tap.dy = ky * w.dilation_h;
            tap.dx = kx * w.dilation_w;
#if WALKS_INPUT
            UNROLL for (int i = 0; i < ROWS; i++)
                tap.inputs[i] = input_at(0, 0, rows[i].z + tap.dy * w.in_w + tap.dx, rows[i].w);
#endif
#if MALI && HALF_MATH
            /* Two nested loops, because Mesa would compile an `if` in a single loop into select
             * instructions that run for every chunk. */
            for (int chunk = 0; chunk < extent.chunks_per_tap;) {
                EACH_SUM(i, j) tile.recent[i][j] = 0;
                do
                    add_chunk(&tile, weights, rows, columns, &tap, chunk, w, extent, OPERAND_ARGUMENTS);
                while ((++chunk % (uint)HALF_RUN != 0) & (chunk < extent.chunks_per_tap));
                tile_gather_recent(&tile);
            }
#else
#if UNROLLED
#pragma unroll 2
#else
#pragma unroll 1
#endif
            for (int chunk = lane; chunk < extent.chunks_per_tap; chunk += lanes) {
                add_chunk(&tile, weights, rows, columns, &tap, chunk, w, extent, OPERAND_ARGUMENTS);
                if (chunk % HALF_RUN == HALF_RUN - 1)
                    tile_gather_recent(&tile);
            }
            tile_gather_recent(&tile);
#endif
            tap.first_word += extent.chunks_per_tap * DEPTH;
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
