#include "ops/operators/support/product.h"

#include <string.h>

#include "base/parallel.h"

/* Below this, starting threads costs more than it saves. */
#define MIN_PARALLEL_MACS 500000

/* Loads `lines` runs, from `first` on, and zeroes what block_product reads past their ends. */
static void load_lines(const Product *product, RunLoader *load, Run first, int32_t lines,
                       float (*ret)[SPAN])
{
    for (int32_t i = 0; i < lines; i++, first.index++) {
        load(product->context, first, ret[i]);
        for (int32_t k = first.count; k % LANES != 0; k++)
            ret[i][k] = 0;
    }
}

static void compute_block(const Product *product, int32_t batch, int32_t row, int32_t column,
                          Block *block)
{
    int32_t rows = MIN(product->rows - row, BLOCK_SIDE);
    int32_t columns = MIN(product->columns - column, BLOCK_SIDE);
    memset(block->sums, 0, rows * sizeof block->sums[0]);

    for (int32_t k = 0; k < product->depth; k += SPAN) {
        int32_t depth = MIN(product->depth - k, SPAN);
        load_lines(product, product->load_row, (Run){batch, row, k, depth}, rows, block->rows);
        load_lines(product, product->load_column, (Run){batch, column, k, depth}, columns,
                   block->columns);
        block_product(block, rows, columns, depth);
    }
    for (int32_t i = 0; i < rows; i++)
        product->store(product->context, (Run){batch, row + i, column, columns}, block->sums[i]);
}

static void compute_blocks(void *context, int64_t begin, int64_t end)
{
    const Product *product = context;
    int32_t down = DIV_UP(product->rows, BLOCK_SIDE), across = DIV_UP(product->columns, BLOCK_SIDE);
    CLEANUP(free) Block *block = must_calloc(1, sizeof *block);
    for (int32_t i = (int32_t)begin; i < end; i++)
        compute_block(product, i / across / down, i / across % down * BLOCK_SIDE,
                      i % across * BLOCK_SIDE, block);
}

void product_run(const Product *product, int threads)
{
    Product shared = *product;
    int64_t macs = (int64_t)product->batches * product->rows * product->columns * product->depth;
    int64_t blocks = (int64_t)product->batches * DIV_UP(product->rows, BLOCK_SIDE) *
                     DIV_UP(product->columns, BLOCK_SIDE);
    parallel_for(macs < MIN_PARALLEL_MACS ? 1 : threads, blocks, compute_blocks, &shared);
}
