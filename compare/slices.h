/* A summary of bounded size that shows a change in a small part of an output. The output is cut
 * into slices along each of its axes in turn, and each slice has statistics of its own. So a
 * detector's scores are seen apart from its box coordinates, which are hundreds of times as large.
 *
 * A result holds it as {"not_finite", "axes": [{"axis", "size", "values"}]}, where `values` is
 * base64 of each slice's four statistics, as the top three bytes of a float. Stored summaries are
 * compared with new ones, so none of this can change. */
#pragma once

#include "base/json.h"

#define MAX_SLICES 128 /* of one output, over all of its axes */

/* The signature is the sum of the values with pseudo-random signs, divided by the square root of
 * their count. Rounding barely moves it, but unlike the other statistics it tells apart two tensors
 * drawn from one distribution. */
typedef enum { STAT_MIN, STAT_MAX, STAT_RMS, STAT_SIGNATURE, STAT_COUNT } Statistic;

typedef struct {
    double of[STAT_COUNT];
} Slice;

/* The sign that a signature gives the value at this position. */
static inline bool position_is_negative(int64_t index)
{
    uint64_t mixed = (uint64_t)(index + 1) * UINT64_C(0x9e3779b97f4a7c15);
    return ((mixed ^ mixed >> 32) * UINT64_C(0xd6e8feb86659fd93)) >> 63;
}

/* The first position of a slice, when `size` positions make `count` slices. */
static inline int64_t slice_start(int64_t slice, int64_t count, int64_t size)
{
    return (slice * size + count - 1) / count;
}

typedef struct {
    int rank;
    const int32_t *sizes;      /* in the order of the values, outermost first */
    const int32_t *shown_axes; /* the number of each axis in the shape that the result gives */
    double (*value_at)(const void *context, int64_t index);
    const void *context;
} SlicedValues;

/* Summarizes one of a result's `output_count` outputs. They share a limit on slices, so each gets
 * fewer when there are many. */
json_t *slices_summarize(const SlicedValues *values, int output_count);

/* Reads one entry of "axes". Gives the number of slices, or 0 if the entry is damaged. */
size_t slices_read(const json_t *axis, Slice ret[MAX_SLICES]);
