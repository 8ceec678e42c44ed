#include "tests/unit/kernels/random_model_jobs.h"

#include "tests/unit/kernels/random_parts.h"

/* Mostly images. Planes suit vectors now and then, too. */
static Shape any_shape(uint64_t *random, int least_rank)
{
    Shape shape = {ANY(0, 2) ? 4 : ANY(least_rank, 5)};
    for (int axis = 0; axis < shape.rank - 1; axis++)
        shape.dims[axis] = axis == 0 ? ANY(1, 2) : PICK(int, 1, 2, 3, 4, 4, 5);
    shape.dims[shape.rank - 1] = channel_count(random);
    return shape;
}

static ShapeText as_written(Shape shape, bool nchw)
{
    shape = shape_in_layout(&shape, nchw ? LAYOUT_NCHW : LAYOUT_NHWC);
    return shape_text(&shape);
}

/* Shrinks some of the first `axes` axes to 1, and may drop the first. */
static Shape repeated(uint64_t *random, Shape shape, int axes)
{
    for (int axis = 0; axis < axes; axis++)
        if (ANY(0, 2) == 0)
            shape.dims[axis] = 1;
    if (axes > 1 && ANY(0, 2) == 0) {
        shape.rank--;
        for (int axis = 0; axis < shape.rank; axis++)
            shape.dims[axis] = shape.dims[axis + 1];
    }
    return shape;
}

static char *two_input_job(const char *op, Shape first, Shape second, bool nchw)
{
    return must_format("'graph':{'inputs':[{'name':'x','shape':%s},{'name':'y','shape':%s}],"
                       "'layers':[{'op':'%s','inputs':['x','y']}]}",
                       as_written(first, nchw).text, as_written(second, nchw).text, op);
}

static char *broadcast_job(uint64_t *random, const char *op, bool nchw)
{
    Shape whole = any_shape(random, 1),
          first = ANY(0, 2) ? whole : repeated(random, whole, whole.rank);
    return two_input_job(op, first, repeated(random, whole, whole.rank), nchw);
}

char *random_transpose_conv(uint64_t *random, bool nchw)
{
    int groups = PICK(int, 1, 1, 2), filters = groups * DIV_UP(channel_count(random), 2);
    ShapeText input = image(random, nchw, 3, groups * ANY(1, 9));
    int sizes[6];
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        sizes[i] = ANY(1, 3);
    const char *pad = PICK(const char *, "0", "[1,0,0,1]", "'same'");
    return fused_job(random, "transpose_conv2d", input,
                     must_format("'filters':%d,'groups':%d,'kernel':[%d,%d],'stride':[%d,%d],"
                                 "'dilation':[%d,%d],'pad':%s,'activation':'%s'",
                                 filters, groups, sizes[0], sizes[1], sizes[2], sizes[3], sizes[4],
                                 sizes[5], pad, activation(random)));
}

char *random_matmul(uint64_t *random, bool nchw)
{
    Shape first = any_shape(random, 2), second = first;
    second.dims[second.rank - 2] = first.dims[first.rank - 1];
    second.dims[second.rank - 1] = channel_count(random);
    first = repeated(random, first, first.rank - 2);
    return two_input_job("matmul", first, repeated(random, second, second.rank - 2), nchw);
}

char *random_binary(uint64_t *random, bool nchw)
{
    return broadcast_job(
        random, PICK(const char *, "add", "sub", "mul", "maximum", "minimum", "prelu"), nchw);
}

char *random_unary(uint64_t *random, bool nchw)
{
    const char *op = PICK(const char *, "relu", "relu6", "clip", "leaky_relu", "logistic", "tanh",
                          "hard_sigmoid", "hard_swish");
    return must_format("'op':'%s','input':%s", op, as_written(any_shape(random, 1), nchw).text);
}

char *random_float_only(uint64_t *random, bool nchw)
{
    Shape whole = any_shape(random, 1);
    return must_format("'graph':{'inputs':[{'name':'x','shape':%s},{'name':'y','shape':%s}],"
                       "'layers':[{'name':'e','op':'exp','inputs':['y']},"
                       "{'op':'div','inputs':['x','e']}]}",
                       as_written(whole, nchw).text,
                       as_written(repeated(random, whole, whole.rank), nchw).text);
}

char *random_conversion(uint64_t *random, bool nchw)
{
    ShapeText input = as_written(any_shape(random, 1), nchw);
    int choices = ANY(0, 7);
    return must_format("'graph':{'inputs':[{'name':'x','shape':%s}],'layers':["
                       "{'op':'quantize','params':{'to':'%s','ties_to_even':%d}},"
                       "{'op':'dequantize','params':{'to':'%s'}}]}",
                       input.text, choices & 1 ? "int8" : "uint8", choices >> 2,
                       choices & 2 ? "f16" : "f32");
}

char *random_mean(uint64_t *random, bool nchw)
{
    Shape shape = any_shape(random, 3);
    shape.dims[1] *= 4;
    const char *axes = PICK(const char *, "[1,2]", "[1,2]", "[-1]", "[0,1]", "[1,-1]");
    return fused_job(random, "mean", as_written(shape, nchw),
                     must_format("'axes':%s,'keep_dims':%d", axes, ANY(0, 1)));
}

char *random_arg_max(uint64_t *random, bool nchw)
{
    Shape shape = any_shape(random, 1);
    int choices = ANY(0, 7);
    return operator_job("arg_max", as_written(shape, nchw),
                        must_format("'axis':%d,'keep_dims':%d,'last_on_tie':%d,'to':'%s'",
                                    ANY(-1, shape.rank - 1), choices & 1, choices >> 2,
                                    choices & 2 ? "i64" : "i32"));
}

char *random_pad(uint64_t *random, bool nchw)
{
    Shape shape = any_shape(random, 1), before = {shape.rank}, after = {shape.rank};
    for (int axis = 0; axis < shape.rank; axis++) {
        int most = PICK(int, 0, 2);
        before.dims[axis] = ANY(0, most);
        after.dims[axis] = ANY(0, most);
    }
    return fused_job(
        random, "pad", as_written(shape, nchw),
        must_format("'before':%s,'after':%s,'fill':'%s','fill_value':0.25",
                    shape_text(&before).text, shape_text(&after).text,
                    PICK(const char *, "constant", "constant", "edge", "reflect", "wrap")));
}

char *random_nearest(uint64_t *random, bool nchw)
{
    ShapeText input = image(random, nchw, 1, channel_count(random));
    int height = PICK(int, 1, 4, 13), width = PICK(int, 1, 3, 8);
    return fused_job(random, "resize_nearest", input,
                     must_format("'size':[%d,%d],'sampling':'%s'", height, width,
                                 PICK(const char *, "half_pixel", "align_corners", "asymmetric")));
}

char *random_slice(uint64_t *random, bool nchw)
{
    Shape shape = any_shape(random, 1), begin = {shape.rank}, step = {shape.rank};
    for (int axis = 0; axis < shape.rank; axis++) {
        begin.dims[axis] = shape.dims[axis] * ANY(0, 2) / 4;
        step.dims[axis] = PICK(int, 1, 1, 1, 2, -1, -3);
    }
    return fused_job(
        random, "slice", as_written(shape, nchw),
        must_format("'begin':%s,'step':%s", shape_text(&begin).text, shape_text(&step).text));
}
