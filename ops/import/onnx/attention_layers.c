/* ONNX's Attention and RotaryEmbedding. Attention is written out as exporters write it, and the
 * pass that recognises theirs then makes it one layer. */
#include <math.h>

#include "ops/import/onnx/reader.h"

enum { QUERIES, KEYS, VALUES, MASK, PAST_KEYS, PAST_VALUES, KEY_COUNTS };
enum { SHOW_PRODUCT, SHOW_CAPPED, SHOW_MASKED, SHOW_SHARES };

static Value in_order(Formula *f, Value x, int64_t second, int64_t third, int64_t fourth)
{
    int64_t order[] = {0, second, third, fourth};
    return STEP(f, lower_transpose, &x, order, 4);
}

/* From [batch, length, heads * size] to [batch, heads, length, size]. */
static Value by_head(Formula *f, Value x, int64_t heads)
{
    if (x.shape.rank != 3)
        return in_order(f, x, 1, 2, 3);
    int32_t count = (int32_t)CLAMP(heads, 1, MAX_WINDOW);
    return in_order(
        f,
        reshaped(f, x,
                 (Shape){4, {x.shape.dims[0], x.shape.dims[1], count, x.shape.dims[2] / count}}),
        2, 1, 3);
}

static Value as_rank(Formula *f, Value x, int rank)
{
    const int32_t *dims = x.shape.dims;
    return rank != 3 ? x
                     : reshaped(f, in_order(f, x, 2, 1, 3),
                                (Shape){3, {dims[0], dims[2], dims[1] * dims[3]}});
}

/* Query heads that share a key head get an axis of their own, along which the keys broadcast. */
static Value grouped(Formula *f, Value x, int32_t groups)
{
    x = value_with_rank(&x, 4);
    const int32_t *dims = x.shape.dims;
    groups = dims[1] == 1 ? 1 : MAX(groups, 1);
    return reshaped(f, x, (Shape){5, {dims[0], groups, dims[1] / groups, dims[2], dims[3]}});
}

static Value hiding(Formula *f, Value bias, Value visible)
{
    return choose(f, visible, bias, number(f, bias.dtype, -INFINITY));
}

static Value given_bias(Formula *f, const OnnxLayer *layer, DType dtype, int32_t keys)
{
    if (!onnx_input(layer, MASK))
        return number(f, dtype, 0);
    Value mask = value_with_rank(&layer->inputs[MASK], 1);
    mask =
        mask.dtype == DTYPE_BOOL ? hiding(f, number(f, dtype, 0), mask) : cast_to(f, mask, dtype);
    int64_t before[MAX_RANK] = {0}, after[MAX_RANK] = {0};
    if (!f->failed && layer->opset >= 24)
        after[mask.shape.rank - 1] = MAX(keys - last_dimension(&mask.shape), 0);
    Params params = operator_defaults(&op_pad);
    params.pad.fill_value = -INFINITY;
    return STEP(f, lower_pad, &mask, before, after, &params);
}

/* What is added to the scores. */
static Value bias_of(Formula *f, OnnxLayer *layer, DType dtype, int32_t queries, int32_t keys)
{
    Value bias = given_bias(f, layer, dtype, keys), key = counting(f, keys, 0);
    Value offset = number(
        f, DTYPE_I64, onnx_input(layer, PAST_KEYS) ? layer->inputs[PAST_KEYS].shape.dims[2] : 0);
    if (onnx_input(layer, KEY_COUNTS)) {
        Value counts = layer->inputs[KEY_COUNTS];
        counts = reshaped(f, counts, (Shape){4, {(int32_t)shape_elements(&counts.shape), 1, 1, 1}});
        bias = hiding(f, bias, binary(f, &op_less, key, counts));
        offset = with_number(f, &op_sub, counts, queries);
    }
    int64_t left = onnx_integer(layer, "left_window_size", -1),
            right = onnx_integer(layer, "right_window_size", -1);
    right = onnx_integer(layer, "is_causal", 0) ? 0 : right;
    Value own = binary(f, &op_add, counting(f, queries, 1), offset);
    if (right >= 0)
        bias = hiding(f, bias,
                      binary(f, &op_less_equal, key, with_number(f, &op_add, own, (double)right)));
    if (left >= 0)
        bias = hiding(
            f, bias, binary(f, &op_greater_equal, key, with_number(f, &op_sub, own, (double)left)));
    return bias;
}

static bool convert_attention(OnnxLayer *layer)
{
    Formula f = {layer->importer};
    Value q = by_head(&f, layer->inputs[QUERIES], onnx_integer(layer, "q_num_heads", 0));
    for (int i = KEYS; i <= VALUES; i++) {
        Value own = by_head(&f, layer->inputs[i], onnx_integer(layer, "kv_num_heads", 0));
        layer->outputs[i] = onnx_input(layer, PAST_KEYS + i - KEYS)
                                ? joined(&f, layer->inputs[PAST_KEYS + i - KEYS], own, 2)
                                : own;
    }
    if (f.failed)
        return false;
    onnx_integer(layer, "softmax_precision", 0); /* the scores are floats */
    Value k = layer->outputs[KEYS], v = layer->outputs[VALUES], shown[4];
    int32_t groups = k.shape.dims[1];
    Shape all_scores = {4, {q.shape.dims[0], q.shape.dims[1], q.shape.dims[2], k.shape.dims[2]}},
          result = q.shape;
    Value left = grouped(&f, q, groups), right = grouped(&f, in_order(&f, k, 1, 3, 2), groups);
    float scale = onnx_real(layer, "scale", 1 / sqrtf((float)q.shape.dims[3])),
          cap = onnx_real(layer, "softcap", 0);
    Value scores = shown[SHOW_PRODUCT] =
        with_number(&f, &op_mul, STEP(&f, lower_matmul, &left, &right, false), scale);
    if (cap > 0)
        scores = with_number(&f, &op_mul,
                             unary(&f, &op_tanh, with_number(&f, &op_div, scores, cap)), cap);
    shown[SHOW_CAPPED] = scores;
    Value bias = bias_of(&f, layer, q.dtype, q.shape.dims[2], k.shape.dims[2]);
    bool hides = onnx_input(layer, MASK) || bias.shape.rank > 1;
    shown[SHOW_MASKED] = scores =
        hides ? binary(&f, &op_add, scores, grouped(&f, bias, groups)) : scores;
    Value shares = STEP(&f, lower_along_axis, &op_softmax, NULL, &scores, 4);
    shown[SHOW_SHARES] = shares =
        hides ? choose(&f, unary(&f, &op_is_nan, shares), number(&f, q.dtype, 0), shares) : shares;

    right = grouped(&f, v, groups);
    result.dims[3] = v.shape.dims[3];
    layer->outputs[0] =
        as_rank(&f, reshaped(&f, STEP(&f, lower_matmul, &shares, &right, false), result),
                layer->inputs[0].shape.rank);
    int64_t mode = onnx_integer(layer, "qk_matmul_output_mode", SHOW_PRODUCT);
    if (onnx_output_is_read(layer, 3))
        layer->outputs[3] = reshaped(&f, shown[CLAMP(mode, SHOW_PRODUCT, SHOW_SHARES)], all_scores);
    return !f.failed;
}

/* Of a pair's angle, as [batch, 1, length, pairs]. */
static Value angles(Formula *f, const OnnxLayer *layer, int index)
{
    Value table = layer->inputs[index];
    if (onnx_input(layer, 3))
        table = STEP(f, lower_gather, &layer->inputs[index], &layer->inputs[3], 0);
    return STEP(f, lower_unsqueeze, &table, (int64_t[]){1}, 1);
}

static bool convert_rotary_embedding(OnnxLayer *layer)
{
    Formula f = {layer->importer};
    Value x = by_head(&f, layer->inputs[0], onnx_integer(layer, "num_heads", 0));
    int32_t size = x.shape.dims[3], step = onnx_integer(layer, "interleaved", 0) ? 2 : 1;
    int64_t stated = onnx_integer(layer, "rotary_embedding_dim", 0);
    int32_t pairs = (int32_t)(stated > 0 ? MIN(stated, size) : size) / 2;
    AxisRange firsts = {0, step, pairs}, seconds = {step == 2 ? 1 : pairs, step, pairs};
    Value a = STEP(&f, lower_slice_axis, &x, 3, firsts),
          b = STEP(&f, lower_slice_axis, &x, 3, seconds);
    Value cosine = angles(&f, layer, 1), sine = angles(&f, layer, 2);
    Value real = binary(&f, &op_sub, binary(&f, &op_mul, a, cosine), binary(&f, &op_mul, b, sine));
    Value imaginary =
        binary(&f, &op_add, binary(&f, &op_mul, a, sine), binary(&f, &op_mul, b, cosine));
    int64_t axis = step == 2 ? 4 : 3;
    Shape turned = x.shape;
    turned.dims[3] = 2 * pairs;
    Value y = reshaped(&f,
                       joined(&f, STEP(&f, lower_unsqueeze, &real, &axis, 1),
                              STEP(&f, lower_unsqueeze, &imaginary, &axis, 1), (int)axis),
                       turned);
    if (2 * pairs < size)
        y = joined(&f, y, part_of(&f, x, 3, 2 * pairs, size - 2 * pairs), 3);
    return formula_end(&f, as_rank(&f, y, layer->inputs[0].shape.rank), layer->outputs);
}

const OnnxRule ONNX_ATTENTION_RULES[] = {
    {"Attention", convert_attention, 3, 7, RULE_FLOATS | RULE_SEVERAL_OUTPUTS},
    {"RotaryEmbedding", convert_rotary_embedding, 3, 4, RULE_FLOATS},
    {0},
};
