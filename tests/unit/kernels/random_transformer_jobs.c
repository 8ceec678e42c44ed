#include "tests/unit/kernels/random_transformer_jobs.h"

#include <math.h>

#include "ops/operators/linear/matmul.h"
#include "tests/unit/kernels/random_parts.h"

/* Keys and values that broadcast over an axis are grouped heads. */
char *random_attention(const Draw *draw)
{
    Shape batches = {ANY(0, 3)};
    for (int axis = 0; axis < batches.rank; axis++)
        batches.dims[axis] = ANY(1, 3 - axis % 2);
    int queries = PICK(int, 1, 3, 8, 19, 37), keys = PICK(int, queries, queries, 1, 6, 70, 133);
    int depth = channel_count(draw), width = ANY(0, 1) ? depth : channel_count(draw);
    Parts parts = {0};
    add_first(draw, &parts, matrices_shape(batches, queries, depth), ",'range':[-3,3]");
    Shape shared = repeated(draw, batches, batches.rank);
    add_operand(draw, &parts, "keys", matrices_shape(shared, keys, depth), "");
    add_operand(draw, &parts, "values", matrices_shape(shared, keys, width), "");
    if (ANY(0, 1)) {
        Shape scores = matrices_shape(batches, queries, keys);
        add_operand(draw, &parts, "mask", repeated(draw, scores, scores.rank), ",'range':[-4,0]");
    }
    int causal = ANY(0, 1);
    return finish_job(draw, &parts, "attention",
                      must_format("'causal':%d,'scale':%g", causal, PICK(double, 0, 0, 2, -0.3)),
                      draw->dtype);
}

/* A position may lie past the cache's end, and is then moved back. */
static char *cache_job(const Draw *draw, const Operator *op, int group)
{
    int tokens = PICK(int, 1, 1, 5, 19), heads = ANY(1, 3), depth = PICK(int, 6, 8, 32, 48, 64);
    int context = tokens + PICK(int, 0, 7, 70, 133);
    Shape rows = {3, {tokens, heads * group, depth}};
    CLEANUP(free) char *position = must_format(",'dtype':'i32','range':[0,%d]", context);
    Parts parts = {0};
    add_first(draw, &parts, rows, ",'range':[-3,3]");
    add_operand(draw, &parts, "cache", (Shape){3, {2 * heads, context, depth}}, ",'dtype':'f16'");
    add_operand(draw, &parts, "position", (Shape){1, {1}}, position);
    add_operand(draw, &parts, "rotations", (Shape){3, {context, 2, depth}}, "");
    char *params = must_format("'interleaved':%d", ANY(0, 1));
    if (op == &op_cached_attention)
        return finish_job(draw, &parts, op->name, params, draw->dtype);
    add_operand(draw, &parts, "values", rows, "");
    /* The usual tails would mix the cache's halves with the job's type. */
    char *text = must_format(
        "'graph':{'inputs':[%s{'name':'k','shape':[1]}],'layers':[%s{'name':'r','op':'%s',"
        "'inputs':[%s],'params':{%s}},{'name':'z','op':'relu','inputs':['k']}],'outputs':['r','z']"
        "}",
        parts.inputs.bytes, parts.layers.bytes ?: "", op->name, parts.operands.bytes, params);
    free(params);
    buffer_done(&parts.inputs);
    buffer_done(&parts.layers);
    buffer_done(&parts.operands);
    return text;
}

char *random_cached_attention(const Draw *draw)
{
    return cache_job(draw, &op_cached_attention, PICK(int, 1, 3, 4));
}

char *random_cache_append(const Draw *draw)
{
    return cache_job(draw, &op_cache_append, 1);
}

void make_mask_infinite(Graph *graph)
{
    int index = graph_find_tensor(graph, "mask");
    Tensor *mask = index == NO_TENSOR ? NULL : &graph->tensors[index];
    for (int64_t i = 0; mask && mask->data && i < shape_elements(&mask->shape); i++)
        if (element_get(mask->dtype, mask->data, i) < -2)
            element_set(mask->dtype, mask->data, i, -INFINITY);
}

/* The scales keep the results near 1, where the tail does not clip them. */
char *random_block_matmul(const Draw *draw)
{
    Shape input = any_shape(draw, 1);
    int bits = PICK(int, 4, 8), block = PICK(int, 8, 16, 24, 32, 128), units = channel_count(draw);
    int depth = input.dims[input.rank - 1] *= PICK(int, 1, 1, 8), blocks = DIV_UP(depth, block);
    double scale = 1 / (sqrt(depth) * (1 << bits));
    Parts parts = {0};
    add_first(draw, &parts, input, "");
    add_operand(draw, &parts, "codes", (Shape){2, {units, blocks * block / 8 * bits}},
                ",'dtype':'qasymm8'");
    CLEANUP(free) char *scales = must_format(",'range':[%g,%g]", scale, 4 * scale);
    add_operand(draw, &parts, "scales", (Shape){2, {units, blocks}}, scales);
    CLEANUP(free) char *zeros = must_format(",'dtype':'qasymm8','range':[0,%d]", (1 << bits) - 1);
    if (ANY(0, 1))
        add_operand(draw, &parts, "zero_points", (Shape){2, {units, blocks}}, zeros);
    return finish_job(draw, &parts, "block_matmul",
                      must_format("'bits':%d,'block':%d", bits, block), draw->dtype);
}

static int packed_depth(const Draw *draw, PackedType type)
{
    return PACKED_TYPES[type].weights > PACKED_GROUP ? 256 * ANY(1, 3)
                                                     : 32 * PICK(int, 1, 3, 8, 18);
}

char *random_packed_matmul(const Draw *draw)
{
    PackedType type = (PackedType)ANY(0, PACKED_TYPE_COUNT - 1);
    Shape input = ANY(0, 1) ? any_shape(draw, 1) : (Shape){2, {PICK(int, 1, 1, 9, 70)}};
    input.dims[input.rank - 1] = packed_depth(draw, type);
    Parts parts = {0};
    add_first(draw, &parts, input, "");
    return finish_job(draw, &parts, "packed_matmul",
                      must_format("'type':'%s','n':%d", choice_name(PACKED_TYPE_CHOICES, type),
                                  channel_count(draw)),
                      draw->dtype);
}

/* A feed-forward layer's start: an RMS norm, and two products of which one gates the other. */
char *random_gated_matmul(const Draw *draw)
{
    PackedType type = (PackedType)ANY(0, PACKED_TYPE_COUNT - 1);
    Shape input = {2, {PICK(int, 1, 1, 1, 2, 9, 70)}};
    input.dims[1] = packed_depth(draw, type) * PICK(int, 1, 1, 4);
    Parts parts = {0};
    add_first(draw, &parts, input, ",'range':[-9,9]");
    if (ANY(0, 3)) {
        buffer_format(&parts.layers, "{'name':'n','op':'rms_norm','inputs':[%s],",
                      parts.operands.bytes);
        buffer_format(&parts.layers, "'params':{'epsilon':%g}},", PICK(double, 1e-5, 20));
        buffer_done(&parts.operands);
        buffer_add_text(&parts.operands, "'n'");
    }
    char *params = must_format("'type':'%s','n':%d", choice_name(PACKED_TYPE_CHOICES, type),
                               channel_count(draw));
    if (ANY(0, 3) == 0)
        return finish_job(draw, &parts, "packed_matmul", params, draw->dtype);
    for (const char *name = "gu"; *name; name++)
        buffer_format(&parts.layers,
                      "{'name':'%c','op':'packed_matmul','inputs':[%s],'params':{%s}},", *name,
                      parts.operands.bytes, params);
    free(params);
    buffer_add_text(&parts.layers, "{'name':'a','op':'silu','inputs':['g']},");
    buffer_done(&parts.operands);
    buffer_add_text(&parts.operands, "'u','a'");
    return finish_job(draw, &parts, "mul", must_strdup(""), draw->dtype);
}

char *random_packed_gather(const Draw *draw)
{
    PackedType type = (PackedType)ANY(0, PACKED_TYPE_COUNT - 1);
    int depth = packed_depth(draw, type);
    Shape indices = any_shape(draw, 1);
    indices.dims[indices.rank - 1] = ANY(1, 5);
    Parts parts = {0};
    add_first(draw, &parts, indices, ",'dtype':'i32','range':[-99,99]");
    return finish_job(
        draw, &parts, "packed_gather",
        must_format("'type':'%s','n':90,'k':%d", choice_name(PACKED_TYPE_CHOICES, type), depth),
        DTYPE_F32);
}

char *random_sums(const Draw *draw)
{
    ShapeText input = image(draw, 3, channel_count(draw));
    int form = ANY(0, 3), count = channel_count(draw);
    if (form == 0)
        return operator_job("matmul", input, must_format("'n':%d", count));
    if (form == 1)
        return operator_job("fully_connected", input, must_format("'units':%d,'bias':0", count));
    if (form == 2)
        return operator_job("depthwise_conv2d", input, must_strdup("'kernel':3,'pad':1,'bias':0"));
    return operator_job("conv2d", input,
                        must_format("'filters':%d,'kernel':%d,'bias':0", count, PICK(int, 1, 3)));
}

void keep_sums(Graph *graph)
{
    graph->nodes[0].params.keeps_sums = true;
    graph->tensors[graph->nodes[0].output].dtype = DTYPE_I32;
    graph->tensors[graph->nodes[0].output].quant = (Quant){0};
}

/* A mean far from zero shows a variance that is taken in one pass. */
char *random_norm(const Draw *draw)
{
    const Operator *op =
        PICK(const Operator *, &op_layer_norm, &op_rms_norm, &op_group_norm, &op_instance_norm);
    Shape shape = any_shape(draw, 2);
    int groups = PICK(int, 1, 2, 3, 8), channels = shape.dims[shape.rank - 1] *= groups;
    Parts parts = {0};
    add_first(draw, &parts, shape, PICK(const char *, "", "", ",'range':[99,101]"));
    if (ANY(0, 1))
        add_operand(draw, &parts, "weights", (Shape){1, {channels}}, "");
    Buffer params = {0};
    buffer_format(&params, "'epsilon':%g", PICK(double, 1e-5, 1e-12, 0.1));
    if (op != &op_rms_norm)
        buffer_format(&params, ",'bias':%d", ANY(0, 1));
    if (op == &op_group_norm)
        buffer_format(&params, ",'groups':%d", groups);
    return finish_job(draw, &parts, op->name, buffer_take(&params), draw->dtype);
}

char *random_reduce(const Draw *draw)
{
    static const Operator *const OPS[] = {&op_reduce_max, &op_reduce_min, &op_reduce_sum,
                                          &op_reduce_prod};
    bool floats = dtype_is_float(draw->dtype);
    const Operator *op = OPS[ANY(0, floats || dtype_is_integer(draw->dtype) ? 3 : 1)];
    /* Many bools would always have both values. */
    Shape shape = any_shape(draw, 1), axes = {0};
    int chosen = ANY(1, (1 << shape.rank) - 1);
    if (draw->dtype == DTYPE_BOOL)
        chosen &= -chosen;
    for (int axis = 0; axis < shape.rank; axis++)
        if (chosen >> axis & 1)
            axes.dims[axes.rank++] = axis;
    Parts parts = {0};
    add_first(draw, &parts, shape,
              !floats                 ? ""
              : op == &op_reduce_prod ? ",'range':[0.9,1.1]"
                                      : ",'range':[-0.2,0.2]");
    return finish_job(draw, &parts, op->name,
                      must_format("'axes':%s,'keep_dims':%d", shape_text(&axes).text, ANY(0, 1)),
                      draw->dtype);
}

char *random_cumsum(const Draw *draw)
{
    Shape shape = any_shape(draw, 1);
    int axis = ANY(-1, shape.rank - 1), choices = ANY(0, 3);
    Parts parts = {0};
    add_first(draw, &parts, shape, "");
    return finish_job(
        draw, &parts, "cumsum",
        must_format("'axis':%d,'exclusive':%d,'reverse':%d", axis, choices & 1, choices >> 1),
        draw->dtype);
}

char *random_top_k(const Draw *draw)
{
    Shape shape = {ANY(1, 4), {2, 1, 3}};
    int length = channel_count(draw);
    shape.dims[shape.rank - 1] = length *= PICK(int, 1, 1, 5);
    int k = PICK(int, 1, DIV_UP(length, 3), MIN(length, 80)), smallest = ANY(0, 1);
    DType to = PICK(DType, DTYPE_I32, DTYPE_I64);
    Parts parts = {0};
    add_first(draw, &parts, shape, "");
    return finish_job(draw, &parts, "top_k",
                      must_format("'k':%d,'smallest':%d,'to':'%s'", k, smallest, dtype_name(to)),
                      to);
}

/* Indices are negative, and lie outside the axis at both ends. */
char *random_gather(const Draw *draw)
{
    Shape shape = any_shape(draw, 1), indices = shape;
    int axis = ANY(0, shape.rank - 1), one_by_one = ANY(0, 2) == 0;
    indices.dims[axis] = ANY(1, 9);
    if (!one_by_one)
        indices = ANY(0, 1) ? (Shape){1, {ANY(1, 20)}} : (Shape){2, {2, ANY(1, 9)}};
    int reach = ANY(0, 5) ? shape.dims[axis] * 3 / 2 + 1 : INT32_MAX;
    CLEANUP(free)
    char *range = must_format(",'dtype':'%s','range':[%d,%d]", PICK(const char *, "i32", "i64"),
                              -reach, reach);
    Parts parts = {0};
    add_first(draw, &parts, shape, "");
    add_operand(draw, &parts, "indices", indices, range);
    return finish_job(draw, &parts, one_by_one ? "gather_elements" : "gather",
                      must_format("'axis':%d", axis), draw->dtype);
}

/* With a cast and an add for each, they fit in one step. */
#define ROWS_IN_A_JOB 4

bool row_takes(const Operator *op, DType dtype)
{
    if (op->kind != KIND_ELEMENT_WISE || dtype_is_quantized(dtype))
        return false;
    return dtype_is_float(dtype) ? !op->row.no_floats
           : dtype == DTYPE_BOOL ? op->row.bools
                                 : op->row.integer != NULL;
}

static const char *domain_of(const Draw *draw, const Operator *op, int slot)
{
    InputUse use = operator_use(op, slot);
    if (op == &op_dequantize)
        return ",'dtype':'qasymm8_signed'";
    if (slot == 2 || is_whole(draw->dtype))
        return typed(draw, slot == 2 ? DTYPE_BOOL : draw->dtype);
    if (use_is_restricted(use))
        return use == USE_NONZERO && ANY(0, 1) ? ",'range':[-2,-0.1]" : ",'range':[1,3]";
    bool within_one = op == &op_asin || op == &op_acos || op == &op_atanh;
    return within_one ? ",'range':[-0.99,0.99]" : ",'range':[-4,4]";
}

static void add_row(const Draw *draw, Parts *parts, const Operator *op, Shape shape, int index)
{
    buffer_add_text(&parts->layers, "{'inputs':[");
    for (int slot = 0; slot < op->min_inputs; slot++) {
        ShapeText own = as_written(draw, slot ? repeated(draw, shape, shape.rank) : shape);
        buffer_format(&parts->inputs, "%s{'name':'x%d_%d','shape':%s%s}", index + slot ? "," : "",
                      index, slot, own.text, domain_of(draw, op, slot));
        buffer_format(&parts->layers, "%s'x%d_%d'", slot ? "," : "", index, slot);
    }
    buffer_format(&parts->layers, "],'op':'%s',", op->name);
    if (op->row.casts)
        buffer_format(&parts->layers, "'params':{'to':'%s'},",
                      dtype_name((DType)ANY(DTYPE_F32, DTYPE_BOOL)));
    if (op->row.tests || op->row.converts)
        buffer_format(&parts->layers, "'name':'c%d'},{'op':'cast','params':{'to':'%s'},", index,
                      dtype_name(draw->dtype));
    if (index > 0)
        buffer_format(&parts->layers, "'name':'r%d'},{'op':'%s','inputs':['t%d','r%d'],", index,
                      draw->dtype == DTYPE_BOOL ? "xor" : "add", index - 1, index);
    buffer_format(&parts->layers, "'name':'t%d'}", index);
}

char *random_rows(const Draw *draw)
{
    CLEANUP(free) int *rows = NULL;
    int count = 0;
    for (int i = 0; OPERATORS[i]; i++)
        if (row_takes(OPERATORS[i], draw->dtype))
            *APPEND(rows, count) = i;
    int jobs = DIV_UP(count, ROWS_IN_A_JOB);
    Shape shape = any_shape(draw, 1);
    Parts parts = {0};
    for (int row = draw->turn % MAX(jobs, 1); row < count; row += jobs) {
        buffer_add_text(&parts.layers, row < jobs ? "" : ",");
        add_row(draw, &parts, OPERATORS[rows[row]], shape, row / jobs);
    }
    char *text = must_format("'graph':{'inputs':[%s],'layers':[%s]}", parts.inputs.bytes,
                             parts.layers.bytes);
    buffer_done(&parts.inputs);
    buffer_done(&parts.layers);
    return text;
}
