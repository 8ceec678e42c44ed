#include <string.h>

#include "ops/operators/support/product.h"

#define MICRO_ROWS 4

/* Defines a product that holds MICRO_ROWS by two vectors of sums in registers. Each sum takes its
 * terms in order, so the width of the vectors cannot change a result. */
#define DEFINE_PRODUCT(name, lanes)                                                                \
    static void name(Block *block, int rows, int columns, int depth)                               \
    {                                                                                              \
        typedef float Vector __attribute__((vector_size((lanes) * sizeof(float))));                \
        for (int column = 0; column < columns; column += 2 * (lanes))                              \
            for (int row = 0; row < rows; row += MICRO_ROWS) {                                     \
                Vector sums[MICRO_ROWS][2] = {0};                                                  \
                for (int k = 0; k < depth; k++) {                                                  \
                    Vector left, right;                                                            \
                    memcpy(&left, &block->panel[k][column], sizeof left);                          \
                    memcpy(&right, &block->panel[k][column + (lanes)], sizeof right);              \
                    for (int i = 0; i < MICRO_ROWS; i++) {                                         \
                        sums[i][0] += block->rows[row + i][k] * left;                              \
                        sums[i][1] += block->rows[row + i][k] * right;                             \
                    }                                                                              \
                }                                                                                  \
                float results[MICRO_ROWS][2 * (lanes)];                                            \
                memcpy(results, sums, sizeof results);                                             \
                for (int i = 0; i < MICRO_ROWS; i++)                                               \
                    for (int j = 0; j < 2 * (lanes); j++)                                          \
                        block->sums[row + i][column + j] += results[i][j];                         \
            }                                                                                      \
    }

DEFINE_PRODUCT(narrow_product, 4)

#ifdef __x86_64__
__attribute__((target("avx2"))) DEFINE_PRODUCT(wide_product, 8)
#endif

    void block_product(Block *block, int rows, int columns, int depth)
{
    for (int column = 0; column < columns; column += 4)
        for (int k = 0; k < depth; k++)
            for (int j = 0; j < 4; j++)
                block->panel[k][column + j] = block->columns[column + j][k];

#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2")) {
        wide_product(block, rows, columns, depth);
        return;
    }
#endif
    narrow_product(block, rows, columns, depth);
}
