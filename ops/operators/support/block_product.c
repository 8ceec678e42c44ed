#include <string.h>

#include "ops/operators/support/product.h"

typedef float Lanes __attribute__((vector_size(LANES * sizeof(float))));

static inline Lanes load_lanes(const float *values)
{
    Lanes lanes;
    memcpy(&lanes, values, sizeof lanes);
    return lanes;
}

/* Few enough sums to stay in registers. */
static inline void micro_product(Block *block, int row, int column, int depth)
{
    Lanes sums[MICRO_ROWS][MICRO_COLUMNS] = {0};
    for (int k = 0; k < depth; k += LANES)
        for (int i = 0; i < MICRO_ROWS; i++)
            for (int j = 0; j < MICRO_COLUMNS; j++)
                sums[i][j] += load_lanes(&block->rows[row + i][k]) *
                              load_lanes(&block->columns[column + j][k]);

    for (int i = 0; i < MICRO_ROWS; i++)
        for (int j = 0; j < MICRO_COLUMNS; j++) {
            Lanes sum = sums[i][j];
            block->sums[row + i][column + j] += (sum[0] + sum[2]) + (sum[1] + sum[3]);
        }
}

void block_product(Block *block, int rows, int columns, int depth)
{
    for (int row = 0; row < rows; row += MICRO_ROWS)
        for (int column = 0; column < columns; column += MICRO_COLUMNS)
            micro_product(block, row, column, depth);
}
