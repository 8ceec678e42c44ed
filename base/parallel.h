/* Splits a loop over threads. */
#pragma once

#include <stdint.h>

typedef void RangeFunction(void *context, int64_t begin, int64_t end);

/* Calls `body` on disjoint ranges that cover [0, count), and returns when all are done. */
void parallel_for(int threads, int64_t count, RangeFunction *body, void *context);

/* The number of cores that this process may run on. */
int usable_cores(void);
