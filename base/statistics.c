#include "base/statistics.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"

#define NORMAL_95 1.96

/* Windows of a fifth of the series give a variance with about six degrees of freedom. Shorter
 * ones would give more, but would miss the slow swings that matter most on a board. */
#define WINDOWS_PER_SERIES 5
#define STUDENT_95_WINDOWS 2.45

static int compare_doubles(const void *a, const void *b)
{
    double first = *(const double *)a, second = *(const double *)b;
    return (first > second) - (first < second);
}

static double *sorted_copy(const double *values, size_t count)
{
    double *sorted = must_calloc(count, sizeof *sorted);
    memcpy(sorted, values, count * sizeof *sorted);
    qsort(sorted, count, sizeof *sorted, compare_doubles);
    return sorted;
}

static double sorted_quantile(const double *sorted, size_t count, double fraction)
{
    double position = CLAMP(fraction, 0, 1) * (double)(count - 1);
    size_t below = (size_t)position, above = MIN(below + 1, count - 1);
    return sorted[below] + (sorted[above] - sorted[below]) * (position - (double)below);
}

double quantile_of(const double *values, size_t count, double fraction)
{
    CLEANUP(free) double *sorted = sorted_copy(values, count);
    return sorted_quantile(sorted, count, fraction);
}

double median_of(const double *values, size_t count)
{
    return quantile_of(values, count, 0.5);
}

static double share_below(double value, double median)
{
    return value < median ? 1 : value > median ? 0 : 0.5;
}

/* The standard error of the share of values below the median, by overlapping batch means. The
 * share depends on no distribution, and an outlier moves it no more than any other value. */
static double share_error(const double *values, size_t count, double median)
{
    size_t length = count / WINDOWS_PER_SERIES, windows = count - length + 1;
    double overall = 0, in_window = 0, squares = 0;
    for (size_t i = 0; i < count; i++)
        overall += share_below(values[i], median) / (double)count;
    for (size_t i = 0; i < count; i++) {
        in_window += share_below(values[i], median);
        if (i >= length)
            in_window -= share_below(values[i - length], median);
        if (i + 1 >= length)
            squares += pow(in_window / (double)length - overall, 2);
    }
    return sqrt(squares / (double)windows * (double)length / (double)(count - length));
}

static Interval median_interval(const double *values, const double *sorted, size_t count)
{
    if (count <= WINDOWS_PER_SERIES)
        return (Interval){sorted[0], sorted[count - 1]};
    double median = sorted_quantile(sorted, count, 0.5);
    double if_independent = NORMAL_95 * 0.5 / sqrt((double)count);
    double reach = MAX(if_independent, STUDENT_95_WINDOWS * share_error(values, count, median));
    return (Interval){sorted_quantile(sorted, count, 0.5 - reach),
                      sorted_quantile(sorted, count, 0.5 + reach)};
}

Summary summarize(const double *values, size_t count)
{
    CLEANUP(free) double *sorted = sorted_copy(values, count);
    double sum = 0, squares = 0;
    for (size_t i = 0; i < count; i++)
        sum += sorted[i];
    double mean = CLAMP(sum / (double)count, sorted[0], sorted[count - 1]);
    for (size_t i = 0; i < count; i++)
        squares += (sorted[i] - mean) * (sorted[i] - mean);
    return (Summary){
        .median = sorted_quantile(sorted, count, 0.5),
        .min = sorted[0],
        .mean = mean,
        .p90 = sorted_quantile(sorted, count, 0.9),
        .p99 = sorted_quantile(sorted, count, 0.99),
        .max = sorted[count - 1],
        .stddev = count > 1 ? sqrt(squares / (double)(count - 1)) : 0,
        .ci95 = median_interval(values, sorted, count),
    };
}

double relative_precision(const Summary *summary)
{
    return (summary->ci95.high - summary->ci95.low) / 2 / summary->median;
}
