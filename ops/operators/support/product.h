/* The matrix product behind the convolutions, fully_connected, gemm, matmul and lstm.
 *
 * It gathers small blocks of both operands as it goes, so nothing large is ever copied. Each span
 * of terms is summed in float and the spans in double. That keeps long float sums accurate, and
 * 8-bit sums exact: 256 products of two codes stay below 2^24. The order of the terms is fixed,
 * whatever the number of threads. */
#pragma once

#include "ops/operators/support/span.h"

/* Some elements along one row or column of one matrix in a batch. */
typedef struct {
    int32_t batch, index, begin, count;
} Stretch;

typedef void StretchLoader(const void *context, Stretch run, float *ret);

typedef struct {
    int32_t batches, rows, columns, depth;
    StretchLoader *load_row, *load_column;                               /* along the depth */
    void (*store)(const void *context, Stretch run, const double *sums); /* along a result's row */
    const void *context;
} Product;

void product_run(const Product *product, int threads);

#define BLOCK_ROWS 128
#define BLOCK_COLUMNS 64

typedef struct {
    float rows[BLOCK_ROWS][SPAN], columns[BLOCK_COLUMNS][SPAN];
    float panel[SPAN][BLOCK_COLUMNS]; /* the columns, transposed */
    double sums[BLOCK_ROWS][BLOCK_COLUMNS];
} Block;

/* Adds to `sums`, and may spoil those beyond `rows` and `columns`. */
void block_product(Block *block, int rows, int columns, int depth);
