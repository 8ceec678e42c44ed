#include "tests/unit/kernels/random_jobs.h"

#include <stdio.h>

#include "ops/passes/passes.h"
#include "tests/unit/job/job_support.h"
#include "tests/unit/kernels/random_model_jobs.h"
#include "tests/unit/kernels/random_parts.h"
#include "tests/unit/kernels/random_transformer_jobs.h"

int random_between(uint64_t *random, int low, int high)
{
    *random = *random * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return low + (int)((*random >> 33) % (uint64_t)(high - low + 1));
}

/* For images of at least 7x7. */
static char *window(const Draw *draw, bool dilated)
{
    int sizes[10];
    for (int axis = 0; axis < 2; axis++) {
        int kernel = sizes[axis] = ANY(1, 4);
        sizes[2 + axis] = ANY(1, 2);
        sizes[4 + 2 * axis] = ANY(0, kernel - 1);
        sizes[5 + 2 * axis] = ANY(0, kernel - 1);
        sizes[8 + axis] = PICK(int, 1, 1, 2);
    }
    CLEANUP(free) char *dilation = must_format(",'dilation':[%d,%d]", sizes[8], sizes[9]);
    return must_format("'kernel':[%d,%d],'stride':[%d,%d],'pad':[%d,%d,%d,%d],'activation':'%s'%s",
                       sizes[0], sizes[1], sizes[2], sizes[3], sizes[4], sizes[5], sizes[6],
                       sizes[7], activation(draw), dilated ? dilation : "");
}

static char *conv(const Draw *draw)
{
    int groups = PICK(int, 1, 1, 2, 3);
    ShapeText input = image(draw, 7, groups * DIV_UP(channel_count(draw), 2));
    CLEANUP(free) char *sliding = window(draw, true);
    return fused_job(draw, "conv2d", input,
                     must_format("'filters':%d,'groups':%d,%s",
                                 groups * DIV_UP(channel_count(draw), 2), groups, sliding));
}

static char *pointwise(const Draw *draw)
{
    ShapeText input = image(draw, 1, 2 * channel_count(draw));
    return fused_job(draw, "conv2d", input,
                     must_format("'filters':%d,'kernel':1", channel_count(draw)));
}

/* The last convolution takes the add, and the two before it write into the concat. */
static char *block(const Draw *draw)
{
    int left = DIV_UP(channel_count(draw), 4), right = DIV_UP(channel_count(draw), 4);
    ShapeText input = image(draw, 2, left + right);
    int kernel = PICK(int, 3, 3, 5);
    return must_format(
        "'graph':{'inputs':[{'name':'x','shape':%s}],'layers':["
        "{'name':'a','op':'conv2d','inputs':['x'],'params':{'filters':%d,'kernel':1}},"
        "{'name':'b','op':'conv2d','inputs':['x'],'params':{'filters':%d,'kernel':%d,'pad':'same'}}"
        ","
        "{'name':'c','op':'concat','inputs':['a','b']},"
        "{'name':'d','op':'conv2d','params':{'filters':%d,'kernel':3,'pad':1}},"
        "{'op':'add','inputs':['d','x'],'params':{'activation':'%s'}}]}",
        input.text, left, right, kernel, left + right, activation(draw));
}

static char *depthwise(const Draw *draw)
{
    ShapeText input = image(draw, 7, channel_count(draw));
    CLEANUP(free) char *sliding = window(draw, true);
    return fused_job(draw, "depthwise_conv2d", input,
                     must_format("'multiplier':%d,%s", PICK(int, 1, 1, 1, 1, 2), sliding));
}

/* What the packed dot products take, which `depthwise` seldom draws. */
static char *depthwise_3x3(const Draw *draw)
{
    ShapeText input = image(draw, 3, 4 * DIV_UP(channel_count(draw), 4));
    int down = PICK(int, 1, 1, 2), across = PICK(int, 1, 1, 2, 3), pad = ANY(0, 2);
    return fused_job(draw, "depthwise_conv2d", input,
                     must_format("'kernel':3,'stride':[%d,%d],'pad':%d", down, across, pad));
}

/* A squeeze-and-excitation block. */
static char *squeeze(const Draw *draw)
{
    int height = ANY(1, 15), width = ANY(1, 15);
    CLEANUP(free)
    char *pool = must_format("'avg_pool2d','params':{'kernel':[%d,%d]}", height, width);
    return must_format("'graph':{'inputs':[{'name':'x','shape':[%d,%d,%d,%d]}],'layers':[{'op':%s},"
                       "{'op':'conv2d','params':{'filters':%d,'kernel':1,'activation':'relu'}},"
                       "{'op':'conv2d','params':{'filters':40,'kernel':1}},{'op':'logistic'}]}",
                       ANY(1, 2), height, width, PICK(int, 4, 6, 35, 80, 600),
                       PICK(const char *, pool, "'mean','params':{'keep_dims':true}"), ANY(3, 20));
}

/* Depthwise and 1x1 layers in any order. Some have a tail, such as an add around three. */
static char *chain(const Draw *draw)
{
    int channels = PICK(int, 4, 8, 6, 35, 80), count = ANY(2, 5);
    bool residual = count >= 3 && ANY(0, 1);
    ShapeText input = image(draw, 3, channels);
    char *layers = must_strdup("");
    for (int i = 0; i < count; i++) {
        bool inside = residual && i < 3, closing = residual && i == 2;
        CLEANUP(free) char *earlier = layers;
        const char *activated = closing ? "none" : activation(draw);
        CLEANUP(free) char *layer = NULL;
        if (closing || ANY(0, 1)) {
            layer = must_format("'op':'conv2d','params':{'filters':%d,'kernel':1",
                                closing ? channels : PICK(int, 4, 8, 19, 72));
        } else {
            int down = inside ? 1 : ANY(1, 2), across = inside ? 1 : ANY(1, 2);
            layer = must_format("'op':'depthwise_conv2d','params':{%s,'stride':[%d,%d]",
                                PICK(const char *, "'kernel':3,'pad':1", "'kernel':5,'pad':'same'",
                                     "'kernel':3,'pad':[2,0,0,2]"),
                                down, across);
        }
        layers = must_format("%s%s{'name':'l%d',%s,'activation':'%s'}}%s", earlier, i ? "," : "", i,
                             layer, activated,
                             closing ? ",{'op':'add','inputs':['l2','x']}"
                                     : PICK(const char *, "", ",{'op':'hard_swish'}"));
    }
    CLEANUP(free) char *all = layers;
    return must_format("'graph':{'inputs':[{'name':'x','shape':%s}],'layers':[%s%s]}", input.text,
                       residual ? "" : PICK(const char *, "", "{'op':'leaky_relu'},"), all);
}

static char *fully_connected(const Draw *draw)
{
    ShapeText input = image(draw, 1, DIV_UP(channel_count(draw), 4));
    int units = channel_count(draw);
    return fused_job(draw, "fully_connected", input,
                     must_format("'units':%d,'activation':'%s'", units, activation(draw)));
}

static char *gemm(const Draw *draw)
{
    Shape input = {2, {ANY(1, 150)}};
    input.dims[1] = channel_count(draw);
    int columns = 2 * channel_count(draw);
    return operator_job(
        "gemm", shape_text(&input),
        must_format("'n':%d,'alpha':1.5,'beta':%g", columns, PICK(double, 0, -0.5)));
}

static char *average_pool(const Draw *draw)
{
    ShapeText input = image(draw, 7, channel_count(draw));
    CLEANUP(free)
    char *sliding = ANY(0, 1) ? window(draw, false) : must_strdup("'kernel':7,'stride':3");
    int flags = ANY(0, 3);
    return fused_job(draw, "avg_pool2d", input,
                     must_format("'ceil':%d,'count_pad':%d,%s", flags & 1, flags >> 1, sliding));
}

static char *max_pool(const Draw *draw)
{
    ShapeText input = image(draw, 7, channel_count(draw));
    CLEANUP(free) char *sliding = window(draw, true);
    return fused_job(draw, "max_pool2d", input, must_format("'ceil':%d,%s", ANY(0, 1), sliding));
}

static char *softmax(const Draw *draw)
{
    Shape rows = {2, {ANY(1, 5)}};
    rows.dims[1] = 16 * channel_count(draw) + PICK(int, 0, 0, 1);
    ShapeText input = ANY(0, 1) ? shape_text(&rows) : image(draw, 1, channel_count(draw));
    return fused_job(draw, "softmax", input, must_format("'beta':%g", PICK(double, 1, 0.5, 2)));
}

static char *resize(const Draw *draw)
{
    ShapeText input = image(draw, 1, channel_count(draw));
    int height = ANY(1, 14), width = ANY(1, 14);
    const char *sampling = PICK(const char *, "half_pixel", "align_corners", "asymmetric");
    return fused_job(draw, "resize_bilinear", input,
                     must_format("'size':[%d,%d],'sampling':'%s','border':'%s','border_value':3",
                                 height, width, sampling,
                                 PICK(const char *, "replicate", "constant", "undefined")));
}

static char *add(const Draw *draw)
{
    ShapeText input = image(draw, 1, channel_count(draw));
    return operator_job("add", input, must_format("'activation':'%s'", activation(draw)));
}

static char *lrn(const Draw *draw)
{
    ShapeText input = image(draw, 1, channel_count(draw));
    return fused_job(draw, "lrn", input, must_format("'window':%d,'alpha':0.5", ANY(1, 6)));
}

static char *movement(const Draw *draw)
{
    int channels = channel_count(draw);
    Shape shape = shape_in_layout(&(Shape){4, {2, 3, 5, channels}}, draw->layout);
    ShapeText input = shape_text(&shape);
    int axis = ANY(0, 3);
    return must_format("'graph':{'inputs':[{'name':'x','shape':%s},{'name':'y','shape':%s}],"
                       "'layers':[{'op':'concat','inputs':['x','y'],'params':{'axis':%d}},"
                       "{'op':'permute','params':{'perm':%s}},"
                       "{'op':'reshape','params':{'shape':[2,5,%d,6]}}]}",
                       input.text, input.text, axis,
                       PICK(const char *, "[0,2,1,3]", "[0,3,1,2]", "[3,2,0,1]"), channels);
}

const RandomKind RANDOM_KINDS[] = {
    {"rows", random_rows, ALL_TYPES & ~CODE_TYPES},
    {"conv", conv, JOB_TYPES},
    {"pointwise", pointwise, JOB_TYPES},
    {"block", block, JOB_TYPES},
    {"depthwise", depthwise, JOB_TYPES},
    {"fully_connected", fully_connected, JOB_TYPES},
    {"gemm", gemm, JOB_TYPES},
    {"average_pool", average_pool, JOB_TYPES},
    {"max_pool", max_pool, JOB_TYPES},
    {"softmax", softmax, JOB_TYPES},
    {"resize", resize, JOB_TYPES},
    {"add", add, JOB_TYPES},
    {"lrn", lrn, JOB_TYPES},
    {"movement", movement, JOB_TYPES},
    {"transpose_conv", random_transpose_conv, JOB_TYPES},
    {"matmul", random_matmul, JOB_TYPES},
    {"binary", random_binary, JOB_TYPES},
    {"unary", random_unary, JOB_TYPES},
    {"conversion", random_conversion, JOB_TYPES},
    {"mean", random_mean, JOB_TYPES},
    {"search", random_search, ALL_TYPES},
    {"pad", random_pad, ALL_TYPES},
    {"nearest", random_nearest, JOB_TYPES},
    {"slice", random_slice, ALL_TYPES},
    {"broadcast", random_broadcast, ALL_TYPES},
    {"bicubic", random_bicubic, FLOAT_TYPES},
    {"recurrent", random_recurrent, FLOAT_TYPES},
    {"cells", random_lstm_alone, FLOAT_TYPES, .amend = keep_cells},
    {"attention", random_attention, FLOAT_TYPES, .amend = make_mask_infinite},
    {"cached_attention", random_cached_attention, FLOAT_TYPES},
    {"cache_append", random_cache_append, FLOAT_TYPES},
    {"block_matmul", random_block_matmul, FLOAT_TYPES},
    {"packed_matmul", random_packed_matmul, FLOAT_TYPES},
    {"packed_gather", random_packed_gather, 1 << DTYPE_I32},
    {"sums", random_sums, CODE_TYPES, .amend = keep_sums},
    {"norm", random_norm, FLOAT_TYPES},
    {"reduce", random_reduce, ALL_TYPES},
    {"cumsum", random_cumsum, FLOAT_TYPES | INTEGER_TYPES},
    {"top_k", random_top_k, ALL_TYPES & ~(1 << DTYPE_I64)},
    {"gather", random_gather, ALL_TYPES},
    {"chain", chain, JOB_TYPES, GPU_NHWC_CHAIN},
    {"squeeze", squeeze, FLOAT_TYPES, GPU_NHWC_CHAIN},
    {"depthwise_3x3", depthwise_3x3, CODE_TYPES, GPU_NHWC},
    {"gated_matmul", random_gated_matmul, FLOAT_TYPES},
    {NULL},
};

/* A job's ranges end at 32 bits. */
static void widen_large_integers(Graph *graph)
{
    for (Tensor *tensor = graph->tensors; tensor < graph->tensors + graph->tensor_count; tensor++) {
        int64_t *values = tensor->dtype == DTYPE_I64 ? tensor->data : NULL;
        for (int64_t i = 0; values && i < shape_elements(&tensor->shape); i++)
            values[i] *= llabs(values[i]) > 1000000 && i % 2 ? 1000000007 : 1;
    }
}

Graph *random_graph(const RandomKind *kind, const Draw *draw, char **ret_text)
{
    CLEANUP(free) char *members = kind->make(draw);
    *ret_text = must_format("{%s,'dtype':'%s','layout':'%s','seed':%d}", members,
                            dtype_name(is_whole(draw->dtype) ? DTYPE_F32 : draw->dtype),
                            choice_name(LAYOUT_CHOICES, draw->layout), ANY(1, 1000));
    Graph *graph;
    job_free(job_built(*ret_text, BUILD_DATA, &graph));
    widen_large_integers(graph);
    if (kind->amend)
        kind->amend(graph);
    Error error;
    assert_true(graph_optimize(graph, &error));
    return graph;
}
