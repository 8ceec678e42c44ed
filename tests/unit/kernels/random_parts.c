#include "tests/unit/kernels/random_parts.h"

#include <string.h>

#include "ops/view.h"

int channel_count(const Draw *draw)
{
    int multiple = PICK(int, 1, 1, 4, 8, 16, 16);
    return multiple * ANY(1, multiple == 1 ? 21 : 80 / multiple);
}

const char *activation(const Draw *draw)
{
    return PICK(const char *, "none", "none", "relu", "relu6");
}

Shape any_shape(const Draw *draw, int least_rank)
{
    Shape shape = {ANY(0, 2) ? 4 : ANY(least_rank, 5)};
    for (int axis = 0; axis < shape.rank - 1; axis++)
        shape.dims[axis] = axis == 0 ? ANY(1, 2) : PICK(int, 1, 2, 3, 4, 4, 5);
    shape.dims[shape.rank - 1] = channel_count(draw);
    return shape;
}

Shape repeated(const Draw *draw, Shape shape, int axes)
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

ShapeText as_written(const Draw *draw, Shape shape)
{
    shape = shape_in_layout(&shape, draw->layout);
    return shape_text(&shape);
}

ShapeText image(const Draw *draw, int smallest, int channels)
{
    Shape shape = {4, {1, 1, 1, channels}};
    shape.dims[AXIS_N] = ANY(1, 2);
    shape.dims[AXIS_H] = ANY(smallest, smallest + 7);
    shape.dims[AXIS_W] = ANY(smallest, smallest + 7);
    return as_written(draw, shape);
}

/* Small integers tie and hit zero. Large ones wrap, and have more bits than a float. */
const char *typed(const Draw *draw, DType dtype)
{
    if (dtype == DTYPE_I32)
        return ANY(0, 1) ? ",'dtype':'i32','range':[-5,5]" : ",'dtype':'i32','range':[-2e9,2e9]";
    if (dtype == DTYPE_I64)
        return ANY(0, 1) ? ",'dtype':'i64','range':[-5,5]" : ",'dtype':'i64','range':[-2e9,2e9]";
    return dtype == DTYPE_BOOL ? ",'dtype':'bool','range':[0,1]" : "";
}

static void declare(const Draw *draw, Parts *parts, const char *name, ShapeText shape,
                    const char *more)
{
    buffer_format(&parts->inputs, "{'name':'%s','shape':%s%s},", name, shape.text,
                  *more ? more : typed(draw, draw->dtype));
}

static void declare_view(const Draw *draw, Parts *parts, const char *name, Shape shape,
                         const char *more)
{
    int last = shape.rank - 1, form = ANY(0, 5);
    if (form > 2 || last == 0) {
        declare(draw, parts, name, as_written(draw, shape), more);
        return;
    }
    CLEANUP(free) char *home = must_format("%s_home", name);
    Shape list = {shape.rank};
    buffer_format(&parts->layers, "{'name':'%s','inputs':['%s'],", name, home);
    if (form == 0) {
        list.dims[last] = PICK(int, 1, 4, 16);
        shape.dims[last] += list.dims[last];
        buffer_format(&parts->layers, "'op':'slice','params':{'begin':%s}},",
                      shape_text(&list).text);
    } else {
        /* Swaps rows with columns, or heads with rows. */
        int axis = MAX(last - form, 0);
        AxisList order = order_identity(shape.rank);
        order.values[axis] = axis + 1;
        order.values[axis + 1] = axis;
        shape = shape_permuted(&shape, &order);
        memcpy(list.dims, order.values, sizeof list.dims);
        buffer_format(&parts->layers, "'op':'permute','params':{'perm':%s}},",
                      shape_text(&list).text);
    }
    declare(draw, parts, home, as_written(draw, shape), more);
}

static void add_head(const Draw *draw, Parts *parts)
{
    int form = is_whole(draw->dtype) ? 0 : ANY(0, 3);
    if (form == 2)
        buffer_add_text(&parts->layers,
                        "{'name':'h','op':'leaky_relu','inputs':['x'],'params':{'alpha':0.5}},");
    if (form == 3)
        buffer_add_text(&parts->layers,
                        "{'name':'m','op':'mul','inputs':['x','k']},"
                        "{'op':'add','inputs':['m','k']},{'name':'h','op':'relu'},");
    buffer_add_text(&parts->operands, form < 2 ? "'x'" : "'h'");
}

void add_first(const Draw *draw, Parts *parts, Shape shape, const char *more)
{
    declare_view(draw, parts, "x", shape, more);
    add_head(draw, parts);
}

void add_operand(const Draw *draw, Parts *parts, const char *name, Shape shape, const char *more)
{
    declare_view(draw, parts, name, shape, more);
    buffer_format(&parts->operands, ",'%s'", name);
}

#define CLIP ",{'name':'t','op':'clip','params':{'low':-3,'high':4}}"

static const char *tail_for(const Draw *draw, DType dtype)
{
    if (dtype == DTYPE_BOOL)
        return PICK(const char *, ",{'name':'t','op':'not'}",
                    ",{'name':'t','op':'cast','params':{'to':'f16'}}");
    if (is_whole(dtype))
        return PICK(const char *, ",{'name':'t','op':'neg'}",
                    ",{'name':'s','op':'square'},{'name':'t','op':'xor','inputs':['r','s']}",
                    ",{'name':'t','op':'cast','params':{'to':'f32'}}");
    return PICK(
        const char *, CLIP, ",{'op':'relu6'}" CLIP,
        ",{'name':'s','op':'logistic'},{'op':'mul','inputs':['r','s']}" CLIP,
        ",{'name':'s','op':'hard_swish'},{'op':'sub','inputs':['s','k']},{'op':'quantize'}" CLIP);
}

char *finish_job(const Draw *draw, Parts *parts, const char *op, char *params, DType result)
{
    const char *tail = tail_for(draw, result);
    char *text = must_format(
        "'graph':{'inputs':[%s{'name':'k','shape':[1]}],'layers':["
        "%s{'name':'r','op':'%s','inputs':[%s],'params':{%s}}%s,"
        "{'name':'y','op':'concat','inputs':%s},{'name':'z','op':'relu','inputs':['k']}],"
        "'outputs':['y','z']}",
        parts->inputs.bytes, parts->layers.bytes ?: "", op, parts->operands.bytes, params, tail,
        PICK(const char *, "['t']", "['t','t']"));
    free(params);
    buffer_done(&parts->inputs);
    buffer_done(&parts->layers);
    buffer_done(&parts->operands);
    return text;
}

char *fused_job(const Draw *draw, const char *op, ShapeText input, char *params)
{
    Parts parts = {0};
    declare(draw, &parts, "x", input, "");
    add_head(draw, &parts);
    return finish_job(draw, &parts, op, params, draw->dtype);
}

char *operator_job(const char *op, ShapeText input, char *params)
{
    char *text = must_format("'op':'%s','input':%s,'params':{%s}", op, input.text, params);
    free(params);
    return text;
}
