/* Order statistics of a series of timings. Every series has at least one value, and no NaN. */
#pragma once

#include <stddef.h>

typedef struct {
    double low, high;
} Interval;

typedef struct {
    double median, min, mean, p90, p99, max, stddev;
    Interval ci95; /* of the median */
} Summary;

/* `fraction` runs from 0 to 1; between two values it interpolates, as NumPy does. */
double quantile_of(const double *values, size_t count, double fraction);
double median_of(const double *values, size_t count);

/* The values must be in the order in which they were taken, since the interval allows for
 * neighbours being alike. With fewer than six values it is their whole range. */
Summary summarize(const double *values, size_t count);

/* Half the interval's width, over the median. */
double relative_precision(const Summary *summary);
