/* The numbers that ck-nntest draws from glibc's rand(), on any C library. */
#pragma once

#include <stdint.h>

#define CK_RANDOM_LAG 31

typedef struct {
    uint32_t recent[CK_RANDOM_LAG];
    int oldest;
} CkRandom;

/* The seed is from 0 to INT32_MAX. */
CkRandom ck_random_seeded(int32_t seed);
int32_t ck_random_next(CkRandom *random);

float ck_random_float(CkRandom *random);                /* from -1 to 1 */
uint8_t ck_random_code(CkRandom *random, int32_t high); /* from 0 to high, which is rare */
