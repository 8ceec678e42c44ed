/* Kinds of random job for the operators that transformers add. */
#pragma once

#include "ops/operator.h"
#include "tests/unit/kernels/random_jobs.h"

char *random_attention(const Draw *draw);
char *random_cached_attention(const Draw *draw);
char *random_cache_append(const Draw *draw);
char *random_block_matmul(const Draw *draw);
char *random_packed_matmul(const Draw *draw);
char *random_gated_matmul(const Draw *draw);
char *random_packed_gather(const Draw *draw);
char *random_sums(const Draw *draw);
char *random_norm(const Draw *draw);
char *random_reduce(const Draw *draw);
char *random_cumsum(const Draw *draw);
char *random_top_k(const Draw *draw);
char *random_gather(const Draw *draw);

/* The total of a few rows of the element-wise table. Successive turns go through all of them. */
char *random_rows(const Draw *draw);
bool row_takes(const Operator *op, DType dtype);

/* Turns a mask's lower values into minus infinity, which JSON cannot spell. */
void make_mask_infinite(Graph *graph);

/* Has the graph's one product give its 32-bit sums. */
void keep_sums(Graph *graph);
