/* A tiled matrix product through local memory, for GPUs where that is fast. ACROSS x DOWN
 * work-items cover a block of the output, and LANES such sets share its sums. The sums advance in
 * stages of STAGE words, and the next stage is fetched into registers while this one is multiplied.
 * A is the input and B the weights. V is 4. */

/* Whether each row's sum of inputs, which the weights' zero point needs, is computed once by the
 * work-items that fetch the row, rather than by all that use it. */
#define FETCHED_TOTALS (WEIGHT_ZERO && TRANSPOSED && DEPTH == 4)
#include "tile.cl"

#define SEATS (ACROSS * DOWN)
#define ITEMS (SEATS * LANES)
#define BLOCK_ROWS (DOWN * ROWS)
#define BLOCK_VECTORS (ACROSS * VECTORS)
#define STAGE_CHUNKS (STAGE / DEPTH)
#define A_LOADS DIV_UP(BLOCK_ROWS *STAGE_CHUNKS, ITEMS)
#define B_LOADS DIV_UP(BLOCK_VECTORS *STAGE, ITEMS)

/* The layout of A in local memory, counted in vectors; the odd pitch avoids bank conflicts. A
 * vector holds four words of one row or, if TRANSPOSED, one word from each of four of a work-item's
 * rows, which leaves more registers for large tiles. */
#if TRANSPOSED
#define A_PITCH (BLOCK_ROWS / 4 + 1)
#define A_SIZE (STAGE * A_PITCH)
#define row_in_block(place) ((place) / (4 * DOWN) * (4 * DOWN) + (place) % 4 * DOWN + (place) / 4 % DOWN)
#else
#define A_PITCH (STAGE / 4 + 1)
#define A_SIZE (BLOCK_ROWS * A_PITCH)
#define row_in_block(place) (place)
#endif
#define STAGE_SIZE (A_SIZE + STAGE * BLOCK_VECTORS)
#define EXCHANGE_SIZE (LANES > 1 ? ITEMS * ROWS * VECTORS : 0)

/* What one work-item fetches: a chunk of some rows, and some words of one vector of columns. */
typedef struct {
    Row rows[A_LOADS];
    int ky, kx, chunk;
    int weight_index, word;
    ChunkWords a[A_LOADS];
    Words b[B_LOADS];
    int totals[A_LOADS];
} Fetch;

#define a_row(item, load) ((item) / STAGE_CHUNKS + (load) * (ITEMS / STAGE_CHUNKS))
#define b_word(item, load) ((item) / BLOCK_VECTORS + (load) * (ITEMS / BLOCK_VECTORS))
#define has_a(item, load) (BLOCK_ROWS * STAGE_CHUNKS % ITEMS == 0 || a_row(item, load) < BLOCK_ROWS)
#define has_b(item, load) (BLOCK_VECTORS * STAGE % ITEMS == 0 || b_word(item, load) < STAGE)

INLINE void fetch_stage(Fetch *fetch, uint item, WEIGHTS_PARAMETER,
                        Window w, Extent extent, OPERAND_PARAMETERS)
{
#if POINTWISE
    bool more = fetch->chunk < extent.chunks_per_tap;
#else
    while (fetch->chunk >= extent.chunks_per_tap) {
        fetch->chunk -= extent.chunks_per_tap;
        if (++fetch->kx == w.kernel_w) {
            fetch->kx = 0;
            fetch->ky++;
        }
    }
    bool more = fetch->ky < w.kernel_h;
#endif
    UNROLL for (int i = 0; i < A_LOADS; i++)
        fetch->a[i] = more && has_a(item, i)
                          ? load_chunk(fetch->rows[i], fetch->ky * w.dilation_h,
                                       fetch->kx * w.dilation_w, fetch->chunk, w, extent,
                                       OPERAND_ARGUMENTS)
                          : (ChunkWords)0;
    UNROLL for (int i = 0; i < B_LOADS; i++)
    {
        int word = fetch->word + b_word(item, i);
        fetch->b[i] = word < extent.words && has_b(item, i)
                          ? weight_words(weights, fetch->weight_index, word)
                          : (Words)0;
    }
    fetch->chunk += STAGE_CHUNKS;
    fetch->word += STAGE;
}

INLINE void publish_stage(Fetch *fetch, uint item, __local Words *stage)
{
    UNROLL for (int i = 0; i < A_LOADS; i++)
    {
        if (!has_a(item, i))
            continue;
#if TRANSPOSED
        Chunk chunk = {fetch->a[i]};
        UNROLL for (int k = 0; k < DEPTH; k++)
            ((__local Word *)(stage + (item % STAGE_CHUNKS * DEPTH + k) * A_PITCH))[a_row(item, i)] =
                chunk.word[k];
#if FETCHED_TOTALS
        UNROLL for (int k = 0; k < DEPTH; k++)
            fetch->totals[i] = dot_word(chunk.word[k], 0x01010101, fetch->totals[i]);
#endif
#else
        ((__local ChunkWords *)(stage + a_row(item, i) * A_PITCH))[item % STAGE_CHUNKS] =
            fetch->a[i];
#endif
    }
    UNROLL for (int i = 0; i < B_LOADS; i++)
        if (has_b(item, i))
            stage[A_SIZE + item + i * ITEMS] = fetch->b[i];
}

#if TRANSPOSED
INLINE void multiply_stage(Tile *tile, __local const Words *a_rows, __local const Words *b_columns)
{
    UNROLL for (int k = 0; k < STAGE / LANES; k++)
    {
        Words b[VECTORS];
        UNROLL for (int j = 0; j < VECTORS; j++)
            b[j] = b_columns[k * BLOCK_VECTORS + j * ACROSS];
        UNROLL for (int i = 0; i < ROWS; i += 4)
        {
            Lanes a = {a_rows[k * A_PITCH + i / 4 * DOWN]};
            UNROLL for (int j = 0; j < 4; j++)
                tile_add(tile, i + j, a.lane[j], b);
        }
    }
}
#else
INLINE void multiply_stage(Tile *tile, __local const Words *a_rows, __local const Words *b_columns)
{
    UNROLL for (int step = 0; step < STAGE / 4 / LANES; step++)
    {
        Lanes a[ROWS];
        UNROLL for (int i = 0; i < ROWS; i++)
            a[i].all = a_rows[i * DOWN * A_PITCH + step];
        UNROLL for (int k = 0; k < 4; k++)
        {
            Words b[VECTORS];
            UNROLL for (int j = 0; j < VECTORS; j++)
                b[j] = b_columns[(4 * step + k) * BLOCK_VECTORS + j * ACROSS];
            UNROLL for (int i = 0; i < ROWS; i++)
                tile_add(tile, i, a[i].lane[k], b);
        }
    }
}
#endif

#if FETCHED_TOTALS
INLINE void share_totals(Tile *tile, const Fetch *fetch, uint item, int y, __local Words *memory)
{
    barrier(CLK_LOCAL_MEM_FENCE);
    UNROLL for (int i = 0; i < A_LOADS; i++)
        if (has_a(item, i))
            ((__local int *)(memory + item % STAGE_CHUNKS * A_PITCH))[a_row(item, i)] =
                fetch->totals[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    UNROLL for (int i = 0; i < ROWS; i += 4)
    {
        Lanes totals = {0};
        UNROLL for (int chunk = 0; chunk < STAGE_CHUNKS; chunk++)
            totals.all += memory[chunk * A_PITCH + i / 4 * DOWN + y];
        UNROLL for (int j = 0; j < 4; j++)
            tile->totals[i + j] = totals.lane[j];
    }
}
#endif

__kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1))) void product_staged(PRODUCT_PARAMETERS)
{
    __local Words memory[2 * STAGE_SIZE > EXCHANGE_SIZE ? 2 * STAGE_SIZE : EXCHANGE_SIZE];
    Extent extent = extent_of(w, group_channels, group_columns);
    uint item = get_local_id(0), seat = item % SEATS, lane = item / SEATS;
    int x = PLANAR ? seat / DOWN : seat % ACROSS, y = PLANAR ? seat % DOWN : seat / ACROSS;
#if TRANSPOSED && !PLANAR
    /* Every 32 consecutive work-items cover 8 x 4 tiles, so that they share most of their loads. */
    x = seat / 2 % 8 + seat / (8 * DOWN) * 8;
    y = seat % 2 + seat / 16 % (DOWN / 2) * 2;
#endif
    int first_column = get_global_id(0) / ITEMS * (BLOCK_VECTORS * V);
    int first_row = get_global_id(1) * BLOCK_ROWS;
    Spot spot = {first_row + y, DOWN, first_column + x * V, ACROSS * V, get_global_id(2)};

    Fetch fetch;
    UNROLL for (int i = 0; i < A_LOADS; i++)
    {
        fetch.rows[i] = row_at(first_row + row_in_block(a_row(item, i)), spot.group, w, extent);
        fetch.totals[i] = 0;
    }
    fetch.ky = fetch.kx = fetch.word = 0;
    fetch.chunk = item % STAGE_CHUNKS;
    fetch.weight_index = weight_index(first_column + item % BLOCK_VECTORS * V, spot.group, extent);
    fetch_stage(&fetch, item, weights, w, extent, OPERAND_ARGUMENTS);

    Tile tile;
    tile_clear(&tile);
    int a_place = TRANSPOSED ? lane * (STAGE / LANES) * A_PITCH + y
                             : y * A_PITCH + lane * (STAGE / 4 / LANES);
    int b_place = A_SIZE + lane * (STAGE / LANES) * BLOCK_VECTORS + x;
    for (int word = 0, half_in_use = 0; word < extent.words; word += STAGE) {
        __local Words *stage = memory + half_in_use;
        publish_stage(&fetch, item, stage);
        barrier(CLK_LOCAL_MEM_FENCE);
        fetch_stage(&fetch, item, weights, w, extent, OPERAND_ARGUMENTS);
        multiply_stage(&tile, stage + a_place, stage + b_place);
        half_in_use = STAGE_SIZE - half_in_use;
    }
#if FETCHED_TOTALS
    share_totals(&tile, &fetch, item, y, memory);
#endif
    tile_close(&tile, w);
#if LANES > 1
    barrier(CLK_LOCAL_MEM_FENCE);
    tile_store_shared(&tile, spot, memory, seat, SEATS, lane, LANES, extent, FINISH_ARGUMENTS);
#else
    tile_store(&tile, spot, extent, FINISH_ARGUMENTS);
#endif
}
