#include "ops/operators/support/product.h"

#include <string.h>

#include "base/parallel.h"

/* Below this, starting threads costs more than it saves. */
#define MIN_PARALLEL_MACS 500000

static void compute_block(const Product *product, int32_t batch, int32_t row, int32_t column,
                          Block *block)
{
    int32_t rows = MIN(product->rows - row, BLOCK_ROWS);
    int32_t columns = MIN(product->columns - column, BLOCK_COLUMNS);
    memset(block->sums, 0, rows * sizeof block->sums[0]);

    for (int32_t k = 0; k < product->depth; k += SPAN) {
        int32_t depth = MIN(product->depth - k, SPAN);
        for (int32_t i = 0; i < rows; i++)
            product->load_row(product->context, (Stretch){batch, row + i, k, depth},
                              block->rows[i]);
        for (int32_t j = 0; j < columns; j++)
            product->load_column(product->context, (Stretch){batch, column + j, k, depth},
                                 block->columns[j]);
        block_product(block, rows, columns, depth);
    }
    for (int32_t i = 0; i < rows; i++)
        product->store(product->context, (Stretch){batch, row + i, column, columns},
                       block->sums[i]);
}

static void compute_blocks(void *context, int64_t begin, int64_t end)
{
    const Product *product = context;
    int32_t down = DIV_UP(product->rows, BLOCK_ROWS),
            across = DIV_UP(product->columns, BLOCK_COLUMNS);
    CLEANUP(free) Block *block = must_calloc(1, sizeof *block);
    for (int32_t i = (int32_t)begin; i < end; i++)
        compute_block(product, i / across / down, i / across % down * BLOCK_ROWS,
                      i % across * BLOCK_COLUMNS, block);
}

void product_run(const Product *product, int threads)
{
    Product shared = *product;
    int64_t macs = (int64_t)product->batches * product->rows * product->columns * product->depth;
    int64_t blocks = (int64_t)product->batches * DIV_UP(product->rows, BLOCK_ROWS) *
                     DIV_UP(product->columns, BLOCK_COLUMNS);
    parallel_for(macs < MIN_PARALLEL_MACS ? 1 : threads, blocks, compute_blocks, &shared);
}
