/* Seeded random numbers for the tests of statistics and tolerances. */
#pragma once

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#undef fail /* the name is base/error.h's */

/* Between 0 and 1, and never either. */
static inline double next_uniform(uint64_t *state)
{
    *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return ((double)(*state >> 12) + 0.5) * 0x1p-52;
}

static inline double next_normal(uint64_t *state)
{
    double radius = sqrt(-2 * log(next_uniform(state)));
    return radius * cos(2 * M_PI * next_uniform(state));
}

#define assert_near(actual, expected, margin)                                                      \
    do {                                                                                           \
        double actual_ = (actual);                                                                 \
        if (!(fabs(actual_ - (expected)) <= (margin))) {                                           \
            print_error("%s is %.9g\n", #actual, actual_);                                         \
            _fail(__FILE__, __LINE__);                                                             \
        }                                                                                          \
    } while (0)
