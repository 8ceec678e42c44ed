/* Where a tensor's elements lie in memory.
 *
 * A view is a nest of loops that visits the elements in row-major order, and says how far each loop
 * moves in memory. It does not know the tensor's shape, so a reshape leaves it as it is. A slice, a
 * transpose or a broadcast changes it, and moves no element. */
#pragma once

#include "ops/tensor.h"

/* One loop: `size` turns, `stride` elements apart. */
typedef struct {
    int32_t size, stride;
} Run;

#define MAX_VIEW_RUNS (2 * MAX_RANK)

/* Outermost run first. No run has size 1 or continues its neighbour, so equal views look alike. */
typedef struct {
    int32_t offset;
    int count;
    Run runs[MAX_VIEW_RUNS];
} View;

View view_dense(int64_t elements);
View view_of_strides(const Shape *shape, const int32_t *strides, int32_t offset);
View view_in_layout(const Shape *logical, Layout layout);

int64_t view_elements(const View *view);
bool view_equal(const View *a, const View *b);
bool view_is_dense(const View *view); /* row-major, from any offset */

/* One past the highest place that it visits. */
int64_t view_end(const View *view);

/* The place of the element at a row-major position. */
int32_t view_offset(const View *view, int64_t position);

/* The runs of each axis of `shape`, with offsets of 0. False if a run straddles two axes. */
bool view_axes(const View *view, const Shape *shape, View ret_axes[MAX_RANK]);

/* The step along each axis; false unless each is a single run. An axis of size 1 has 0. */
bool view_strides(const View *view, const Shape *shape, int32_t ret_strides[MAX_RANK]);

/* These change the view of a tensor of `shape`, or return false if no view can do it. */
bool view_permute(View *view, const Shape *shape, const AxisList *order);
bool view_slice(View *view, const Shape *shape, int axis, int32_t begin, int32_t step,
                int32_t count);
bool view_broadcast(View *view, const Shape *shape, const Shape *wider);

/* Copy between the memory that a view describes and a row-major array. Neither need be aligned. */
void view_gather(const View *view, DType dtype, const void *viewed, void *dense);
void view_scatter(const View *view, DType dtype, const void *dense, void *viewed);
