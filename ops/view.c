#include "ops/view.h"

#include <string.h>

/* Adds an inner run. False if there is no room. */
static bool append(View *view, Run run)
{
    Run *last = &view->runs[MAX(view->count - 1, 0)];
    if (run.size == 1)
        return true;
    if (view->count > 0 && last->stride == (int64_t)run.size * run.stride) {
        *last = (Run){last->size * run.size, run.stride};
        return true;
    }
    if (view->count == MAX_VIEW_RUNS)
        return false;
    view->runs[view->count++] = run;
    return true;
}

/* Replaces the view's runs with those of some axes. */
static bool join(View *view, const View *axes, int rank)
{
    View joined = {.offset = view->offset};
    for (const View *axis = axes; axis < axes + rank; axis++)
        for (int i = 0; i < axis->count; i++)
            if (!append(&joined, axis->runs[i]))
                return false;
    *view = joined;
    return true;
}

View view_dense(int64_t elements)
{
    View view = {0};
    append(&view, (Run){(int32_t)elements, 1});
    return view;
}

View view_of_strides(const Shape *shape, const int32_t *strides, int32_t offset)
{
    View view = {.offset = offset};
    for (int axis = 0; axis < shape->rank; axis++)
        append(&view, (Run){shape->dims[axis], strides[axis]});
    return view;
}

View view_in_layout(const Shape *logical, Layout layout)
{
    View view = view_dense(shape_elements(logical));
    Shape stored = shape_in_layout(logical, layout);
    AxisList order = order_moving_last(4, 1);
    if (layout == LAYOUT_NCHW && logical->rank == 4)
        view_permute(&view, &stored, &order);
    return view;
}

int64_t view_elements(const View *view)
{
    int64_t elements = 1;
    for (int i = 0; i < view->count; i++)
        elements *= view->runs[i].size;
    return elements;
}

bool view_equal(const View *a, const View *b)
{
    return a->offset == b->offset && a->count == b->count &&
           memcmp(a->runs, b->runs, a->count * sizeof(Run)) == 0;
}

bool view_is_dense(const View *view)
{
    return view->count == 0 || (view->count == 1 && view->runs[0].stride == 1);
}

int64_t view_end(const View *view)
{
    int64_t end = view->offset + 1;
    for (const Run *run = view->runs; run < view->runs + view->count; run++)
        end += (int64_t)(run->size - 1) * MAX(run->stride, 0);
    return end;
}

int32_t view_offset(const View *view, int64_t position)
{
    int32_t offset = view->offset, rest = (int32_t)position;
    for (int i = view->count - 1; i > 0; i--) {
        offset += rest % view->runs[i].size * view->runs[i].stride;
        rest /= view->runs[i].size;
    }
    return view->count ? offset + rest * view->runs[0].stride : offset;
}

bool view_axes(const View *view, const Shape *shape, View ret_axes[MAX_RANK])
{
    Run rest = {1, 0};
    int next = 0;
    for (int axis = 0; axis < shape->rank; axis++) {
        ret_axes[axis] = (View){0};
        for (int32_t missing = shape->dims[axis]; missing > 1;) {
            if (rest.size == 1 && next < view->count)
                rest = view->runs[next++];
            int32_t size = MIN(missing, rest.size);
            if (size <= 1 || missing % size != 0 || rest.size % size != 0)
                return false;
            missing /= size;
            rest.size /= size;
            append(&ret_axes[axis], (Run){size, rest.stride * rest.size});
        }
    }
    return true;
}

bool view_strides(const View *view, const Shape *shape, int32_t ret_strides[MAX_RANK])
{
    View axes[MAX_RANK];
    bool single = view_axes(view, shape, axes);
    for (int axis = 0; axis < shape->rank && single; axis++) {
        single = axes[axis].count <= 1;
        ret_strides[axis] = axes[axis].runs[0].stride;
    }
    return single;
}

bool view_permute(View *view, const Shape *shape, const AxisList *order)
{
    View axes[MAX_RANK], permuted[MAX_RANK];
    if (!view_axes(view, shape, axes))
        return false;
    for (int axis = 0; axis < order->count; axis++)
        permuted[axis] = axes[order->values[axis]];
    return join(view, permuted, order->count);
}

/* An axis of several runs can only be cut between turns of its outermost. */
static bool slice_runs(View *axis, int32_t begin, int32_t step, int32_t count)
{
    int32_t inner = (int32_t)(view_elements(axis) / axis->runs[0].size);
    if (inner > 1 && begin / inner == (begin + (count - 1) * step) / inner) {
        memmove(axis->runs, axis->runs + 1, --axis->count * sizeof(Run));
        return slice_runs(axis, begin % inner, step, count);
    }
    if (inner > 1 && (step != 1 || begin % inner != 0 || count % inner != 0))
        return false;
    axis->runs[0] = (Run){count / inner, count > 1 ? axis->runs[0].stride * step : 0};
    return true;
}

bool view_slice(View *view, const Shape *shape, int axis, int32_t begin, int32_t step,
                int32_t count)
{
    View axes[MAX_RANK], sliced = *view;
    if (count == shape->dims[axis] && (step == 1 || count == 1))
        return true;
    if (!view_axes(view, shape, axes))
        return false;
    sliced.offset += view_offset(&axes[axis], begin);
    if (!slice_runs(&axes[axis], begin, step, count) || !join(&sliced, axes, shape->rank))
        return false;
    *view = sliced;
    return true;
}

bool view_broadcast(View *view, const Shape *shape, const Shape *wider)
{
    View axes[MAX_RANK], widened[MAX_RANK];
    if (shape_elements(shape) == shape_elements(wider))
        return true;
    if (!view_axes(view, shape, axes))
        return false;
    for (int axis = 0, own = shape->rank - wider->rank; axis < wider->rank; axis++, own++)
        widened[axis] =
            own >= 0 && shape->dims[own] != 1 ? axes[own] : (View){0, 1, {{wider->dims[axis], 0}}};
    return join(view, widened, wider->rank);
}

typedef struct {
    const char *from;
    char *to;
    ptrdiff_t from_step, to_step; /* in bytes */
} Copy;

/* Copies of a constant size compile to plain moves. */
static inline __attribute__((always_inline)) void copy_each(Copy copy, size_t size, int32_t count)
{
    for (int32_t i = 0; i < count; i++)
        memcpy(copy.to + i * copy.to_step, copy.from + i * copy.from_step, size);
}

static void copy_run(Copy copy, ptrdiff_t size, int32_t count)
{
    if (copy.from_step == size && copy.to_step == size)
        memcpy(copy.to, copy.from, (size_t)size * count);
    else if (size == 1)
        copy_each(copy, 1, count);
    else if (size == 2)
        copy_each(copy, 2, count);
    else if (size == 4)
        copy_each(copy, 4, count);
    else
        copy_each(copy, 8, count);
}

static void transfer(const View *view, DType dtype, bool gathers, const char *from, char *to)
{
    /* A transpose takes a little of each row at a time, so that its reads stay in the cache. */
    enum { STRIDED_AT_ONCE = 64 };
    ptrdiff_t size = (ptrdiff_t)dtype_size(dtype);
    Run inner = view->count ? view->runs[view->count - 1] : (Run){1, 1};
    int32_t at_once = inner.stride == 1 ? inner.size : STRIDED_AT_ONCE;
    int64_t elements = view_elements(view);
    for (int64_t begin = 0; begin < inner.size && elements > 0; begin += at_once) {
        for (int64_t position = begin; position < elements; position += inner.size) {
            ptrdiff_t viewed = view_offset(view, position) * size, dense = position * size;
            copy_run(gathers ? (Copy){from + viewed, to + dense, inner.stride * size, size}
                             : (Copy){from + dense, to + viewed, size, inner.stride * size},
                     size, (int32_t)MIN(at_once, inner.size - begin));
        }
    }
}

void view_gather(const View *view, DType dtype, const void *viewed, void *dense)
{
    transfer(view, dtype, true, viewed, dense);
}

void view_scatter(const View *view, DType dtype, const void *dense, void *viewed)
{
    transfer(view, dtype, false, dense, viewed);
}
