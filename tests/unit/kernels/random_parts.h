/* What random jobs are made of. The macros draw from a `random` in scope. */
#pragma once

#include "tests/unit/kernels/random_jobs.h"

#define PICK(type, ...)                                                                            \
    (((type[]){__VA_ARGS__})[random_between(random, 0, COUNT_OF(((type[]){__VA_ARGS__})) - 1)])
#define ANY(low, high) random_between(random, low, high)

/* Kernels take different paths for counts that their vectors divide. */
static inline int channel_count(uint64_t *random)
{
    int multiple = PICK(int, 1, 1, 4, 8, 16, 16);
    return multiple * ANY(1, multiple == 1 ? 21 : 80 / multiple);
}

static inline ShapeText image(uint64_t *random, bool nchw, int smallest, int channels)
{
    Shape shape = {4, {1, 1, 1, channels}};
    shape.dims[AXIS_N] = ANY(1, 2);
    shape.dims[AXIS_H] = ANY(smallest, smallest + 7);
    shape.dims[AXIS_W] = ANY(smallest, smallest + 7);
    shape = shape_in_layout(&shape, nchw ? LAYOUT_NCHW : LAYOUT_NHWC);
    return shape_text(&shape);
}

static inline const char *activation(uint64_t *random)
{
    return PICK(const char *, "none", "none", "relu", "relu6");
}

static inline char *operator_job(const char *op, ShapeText input, char *params)
{
    char *text = must_format("'op':'%s','input':%s,'params':{%s}", op, input.text, params);
    free(params);
    return text;
}

/* Makes the operator the root of a step, with any head and tail, and maybe a part of a concat. */
static inline char *fused_job(uint64_t *random, const char *op, ShapeText input, char *params)
{
    const char *head = PICK(const char *, "", "", "{'op':'leaky_relu','params':{'alpha':0.5}},",
                            "{'name':'m','op':'mul','inputs':['x','k']},{'op':'add','inputs':['m','"
                            "k']},{'op':'relu'},");
    const char *tail =
        PICK(const char *, "", ",{'op':'relu6'}",
             ",{'name':'s','op':'logistic'},{'op':'mul','inputs':['r','s']}",
             ",{'name':'s','op':'hard_swish'},{'op':'sub','inputs':['s','k']},{'op':'quantize'}");
    char *text = must_format(
        "'graph':{'inputs':[{'name':'x','shape':%s},{'name':'k','shape':[1]}],'layers':["
        "%s{'name':'r','op':'%s','params':{%s}}%s,{'name':'t','op':'clip','params':{'low':-3,'high'"
        ":4}},"
        "{'name':'y','op':'concat','inputs':%s},{'name':'z','op':'relu','inputs':['k']}],"
        "'outputs':['y','z']}",
        input.text, head, op, params, tail, PICK(const char *, "['t']", "['t','t']"));
    free(params);
    return text;
}
