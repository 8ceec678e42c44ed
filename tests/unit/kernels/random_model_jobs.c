#include "tests/unit/kernels/random_model_jobs.h"

#include "tests/unit/kernels/random_parts.h"

static char *two_input_job(const Draw *draw, const char *op, Shape first, Shape second)
{
    return must_format("'graph':{'inputs':[{'name':'x','shape':%s},{'name':'y','shape':%s}],"
                       "'layers':[{'op':'%s','inputs':['x','y']}]}",
                       as_written(draw, first).text, as_written(draw, second).text, op);
}

char *random_transpose_conv(const Draw *draw)
{
    int groups = PICK(int, 1, 1, 2), filters = groups * DIV_UP(channel_count(draw), 2);
    ShapeText input = image(draw, 3, groups * ANY(1, 9));
    int sizes[6];
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        sizes[i] = ANY(1, 3);
    const char *pad = PICK(const char *, "0", "[1,0,0,1]", "'same'");
    return fused_job(draw, "transpose_conv2d", input,
                     must_format("'filters':%d,'groups':%d,'kernel':[%d,%d],'stride':[%d,%d],"
                                 "'dilation':[%d,%d],'pad':%s,'activation':'%s'",
                                 filters, groups, sizes[0], sizes[1], sizes[2], sizes[3], sizes[4],
                                 sizes[5], pad, activation(draw)));
}

char *random_matmul(const Draw *draw)
{
    Shape first = any_shape(draw, 2);
    first.dims[first.rank - 2] = PICK(int, 1, 3, 8, 21);
    Shape second = first;
    second.dims[second.rank - 2] = first.dims[first.rank - 1];
    second.dims[second.rank - 1] = channel_count(draw);
    Parts parts = {0};
    add_first(draw, &parts, repeated(draw, first, first.rank - 2), "");
    add_operand(draw, &parts, "b", repeated(draw, second, second.rank - 2), "");
    return finish_job(draw, &parts, "matmul", must_strdup(""), draw->dtype);
}

char *random_binary(const Draw *draw)
{
    const char *op = PICK(const char *, "add", "sub", "mul", "maximum", "minimum", "prelu");
    Shape whole = any_shape(draw, 1), first = ANY(0, 2) ? whole : repeated(draw, whole, whole.rank);
    return two_input_job(draw, op, first, repeated(draw, whole, whole.rank));
}

char *random_unary(const Draw *draw)
{
    const char *op = PICK(const char *, "relu", "relu6", "clip", "leaky_relu", "logistic", "tanh",
                          "hard_sigmoid", "hard_swish");
    return must_format("'op':'%s','input':%s", op, as_written(draw, any_shape(draw, 1)).text);
}

char *random_conversion(const Draw *draw)
{
    ShapeText input = as_written(draw, any_shape(draw, 1));
    int choices = ANY(0, 7);
    return must_format("'graph':{'inputs':[{'name':'x','shape':%s}],'layers':["
                       "{'op':'quantize','params':{'to':'%s','ties_to_even':%d}},"
                       "{'op':'dequantize','params':{'to':'%s'}}]}",
                       input.text, choices & 1 ? "int8" : "uint8", choices >> 2,
                       choices & 2 ? "f16" : "f32");
}

char *random_mean(const Draw *draw)
{
    Shape shape = any_shape(draw, 3);
    shape.dims[1] *= 4;
    const char *axes = PICK(const char *, "[1,2]", "[1,2]", "[-1]", "[0,1]", "[1,-1]");
    return fused_job(draw, "mean", as_written(draw, shape),
                     must_format("'axes':%s,'keep_dims':%d", axes, ANY(0, 1)));
}

char *random_search(const Draw *draw)
{
    Shape shape = any_shape(draw, 1);
    int choices = ANY(0, 15), axis = ANY(-1, shape.rank - 1);
    DType to = choices & 2 ? DTYPE_I64 : DTYPE_I32;
    Parts parts = {0};
    add_first(draw, &parts, shape, "");
    return finish_job(draw, &parts, choices & 8 ? "arg_max" : "arg_min",
                      must_format("'axis':%d,'keep_dims':%d,'last_on_tie':%d,'to':'%s'", axis,
                                  choices & 1, choices >> 2 & 1, dtype_name(to)),
                      to);
}

char *random_pad(const Draw *draw)
{
    Shape shape = any_shape(draw, 1), before = {shape.rank}, after = {shape.rank};
    for (int axis = 0; axis < shape.rank; axis++) {
        int most = PICK(int, 0, 2);
        before.dims[axis] = ANY(0, most);
        after.dims[axis] = ANY(0, most);
    }
    return fused_job(
        draw, "pad", as_written(draw, shape),
        must_format("'before':%s,'after':%s,'fill':'%s','fill_value':%g", shape_text(&before).text,
                    shape_text(&after).text,
                    PICK(const char *, "constant", "constant", "edge", "reflect", "wrap"),
                    is_whole(draw->dtype) ? 1 : 0.25));
}

char *random_nearest(const Draw *draw)
{
    ShapeText input = image(draw, 1, channel_count(draw));
    int height = PICK(int, 1, 4, 13), width = PICK(int, 1, 3, 8);
    return fused_job(draw, "resize_nearest", input,
                     must_format("'size':[%d,%d],'sampling':'%s'", height, width,
                                 PICK(const char *, "half_pixel", "align_corners", "asymmetric")));
}

char *random_slice(const Draw *draw)
{
    Shape shape = any_shape(draw, 1), begin = {shape.rank}, step = {shape.rank};
    for (int axis = 0; axis < shape.rank; axis++) {
        begin.dims[axis] = shape.dims[axis] * ANY(0, 2) / 4;
        step.dims[axis] = PICK(int, 1, 1, 1, 2, -1, -3);
    }
    return fused_job(
        draw, "slice", as_written(draw, shape),
        must_format("'begin':%s,'step':%s", shape_text(&begin).text, shape_text(&step).text));
}

char *random_broadcast(const Draw *draw)
{
    Shape whole = any_shape(draw, 1);
    return fused_job(draw, "broadcast", as_written(draw, repeated(draw, whole, whole.rank)),
                     must_format("'shape':%s", shape_text(&whole).text));
}

char *random_bicubic(const Draw *draw)
{
    ShapeText input = image(draw, 1, channel_count(draw));
    int height = ANY(1, 14), width = ANY(1, 14), choices = ANY(0, 3);
    const char *sampling = PICK(const char *, "half_pixel", "align_corners", "asymmetric");
    return fused_job(draw, "resize_bicubic", input,
                     must_format("'size':[%d,%d],'sampling':'%s','cubic_a':%g,'exclude_outside':%d",
                                 height, width, sampling, choices & 1 ? -0.5 : -0.75,
                                 choices >> 1));
}

char *random_recurrent(const Draw *draw)
{
    Shape input = {3, {ANY(1, 4), 2}};
    input.dims[2] = channel_count(draw);
    int units = channel_count(draw), states = ANY(1, 2), bias = ANY(0, 3) > 0;
    Parts parts = {0};
    add_first(draw, &parts, input, "");
    if (ANY(0, 1)) {
        buffer_add_text(&parts.operands, ",null,null,null");
        add_operand(draw, &parts, "state", (Shape){3, {1, 2, states * units}}, "");
    }
    return finish_job(draw, &parts, states == 2 ? "lstm" : "gru",
                      must_format("'units':%d,'bias':%d", units, bias), draw->dtype);
}

char *random_lstm_alone(const Draw *draw)
{
    Shape input = {3, {ANY(1, 4), 2}};
    input.dims[2] = channel_count(draw);
    return operator_job("lstm", shape_text(&input), must_format("'units':%d", channel_count(draw)));
}

void keep_cells(Graph *graph)
{
    graph->nodes[0].params.matrix.with_cells = true;
    graph->tensors[graph->nodes[0].output].shape.dims[2] *= 2;
}
