#include "ops/operators/support/window.h"

#include <inttypes.h>

WindowAxis window_axis(const Sliding *sliding, int axis)
{
    if (axis == AXIS_H)
        return (WindowAxis){sliding->kernel.h, sliding->stride.h, sliding->dilation.h,
                            sliding->pad.top, sliding->pad.bottom};
    return (WindowAxis){sliding->kernel.w, sliding->stride.w, sliding->dilation.w,
                        sliding->pad.left, sliding->pad.right};
}

int64_t window_extent(const WindowAxis *window)
{
    return (int64_t)(window->kernel - 1) * window->dilation + 1;
}

static bool expect_extent(int64_t value, int32_t min, const char *name, Error *error)
{
    if (value < min || value > MAX_EXTENT)
        return fail_param(error, name, "%s is %" PRId64 ", and must be from %d to %d", name, value,
                          min, MAX_EXTENT);
    return true;
}

bool window_check_ranges(const Sliding *sliding, Error *error)
{
    for (int axis = AXIS_H; axis <= AXIS_W; axis++) {
        WindowAxis window = window_axis(sliding, axis);
        if (!expect_extent(window.kernel, 1, "kernel", error) ||
            !expect_extent(window.stride, 1, "stride", error) ||
            !expect_extent(window.dilation, 1, "dilation", error) ||
            !expect_extent(window.before, 0, "pad", error) ||
            !expect_extent(window.after, 0, "pad", error))
            return false;
        if (window_extent(&window) > MAX_EXTENT)
            return fail_param(error, "dilation",
                              "a kernel of %d with dilation %d spans more than %d pixels",
                              window.kernel, window.dilation, MAX_EXTENT);
    }
    return true;
}

void window_split_padding(Sliding *sliding, int axis, int64_t total)
{
    Padding *pad = &sliding->pad;
    total = CLAMP(total, 0, INT32_MAX);
    *(axis == AXIS_H ? &pad->top : &pad->left) = (int32_t)(total / 2);
    *(axis == AXIS_H ? &pad->bottom : &pad->right) = (int32_t)(total - total / 2);
}

static bool infer_axis(Sliding *sliding, int axis, int64_t size, Tensor *output, Error *error)
{
    WindowAxis window = window_axis(sliding, axis);
    int64_t extent = window_extent(&window);
    if (sliding->pad.mode != PAD_EXPLICIT) {
        int64_t needed = (DIV_UP(size, window.stride) - 1) * window.stride + extent - size;
        window_split_padding(sliding, axis, sliding->pad.mode == PAD_SAME ? needed : 0);
        window = window_axis(sliding, axis);
    }

    const char *name = axis == AXIS_H ? "height" : "width";
    int64_t padded = size + window.before + window.after;
    if (padded + window.stride + window.dilation > INT32_MAX)
        return fail_at(error, ERROR_TOO_LARGE, "/params/pad",
                       "the padded input's %s of %" PRId64 " is too large", name, padded);

    /* Rounding up lets the last window hang over the end, but not start past the image. */
    int64_t room = padded - extent + (sliding->ceil ? window.stride - 1 : 0);
    if (room < 0)
        return fail_param(error, "kernel",
                          "the kernel is larger than the padded input: its %s is %" PRId64
                          "%s, and the input's is %" PRId64,
                          name, extent, window.dilation > 1 ? " with dilation" : "", padded);
    int64_t last = room / window.stride;
    if (sliding->ceil && last * window.stride >= size + window.before)
        last--;
    return set_dimension(output, axis, last + 1, error);
}

bool window_infer(Sliding *sliding, const Shape *input, Tensor *output, Error *error)
{
    if (!window_check_ranges(sliding, error) ||
        !infer_axis(sliding, AXIS_H, input->dims[AXIS_H], output, error) ||
        !infer_axis(sliding, AXIS_W, input->dims[AXIS_W], output, error))
        return false;
    sliding->pad.mode = PAD_EXPLICIT;
    return true;
}

Taps window_taps(const Sliding *sliding, int axis, int32_t input_size, int32_t output_index)
{
    WindowAxis window = window_axis(sliding, axis);
    int32_t origin = output_index * window.stride - window.before;
    int32_t end = DIV_UP(MAX(input_size - origin, 0), window.dilation);
    return (Taps){origin, DIV_UP(MAX(-origin, 0), window.dilation), MIN(end, window.kernel)};
}
