/* ONNX Runtime's own attention layers. */
#include "ops/import/onnx/heads.h"

/* A number for each sample, against [batch, heads, queries, keys]. */
static Value by_sample(Formula *f, Value list)
{
    return reshaped(f, cast_to(f, list, DTYPE_I64),
                    (Shape){4, {(int32_t)shape_elements(&list.shape), 1, 1, 1}});
}

/* A mask has a 0 for each hidden key, or else each sample's end and then perhaps its start. */
static Value visible_keys(Formula *f, const Attention *attention, Value mask)
{
    int32_t batch = attention->queries.shape.dims[0], count = mask.shape.dims[0];
    if (mask.shape.rank == 2 || mask.shape.rank == 3)
        return with_number(f, &op_greater,
                           unsqueezed(f, mask.shape.rank == 2 ? unsqueezed(f, mask, 1) : mask, 1),
                           0);
    if (mask.shape.rank != 1 || (count != batch && count != 2 * (int64_t)batch))
        FORMULA_FAIL(f, ERROR_UNSUPPORTED, "its mask is %s", shape_text(&mask.shape).text);
    Value key = counting(f, attention->keys.shape.dims[2], 0);
    Value visible = binary(f, &op_less, key, by_sample(f, part_of(f, mask, 0, 0, batch)));
    if (count == batch)
        return visible;
    return binary(
        f, &op_and, visible,
        binary(f, &op_greater_equal, key, by_sample(f, part_of(f, mask, 0, batch, batch))));
}

/* Any of the last three may be NULL. */
static Value attend_masked(Formula *f, OnnxLayer *layer, Attention *attention, const Value *past,
                           const Value *mask, const Value *bias)
{
    DType dtype = attention->queries.dtype;
    float hidden = onnx_real(layer, "mask_filter_value", -10000);
    attention->scale = onnx_real(layer, "scale", 0);
    if (mask)
        add_bias(f, attention,
                 choose(f, visible_keys(f, attention, *mask), number(f, dtype, 0),
                        number(f, dtype, hidden)));
    if (bias)
        add_bias(f, attention, *bias);
    int32_t earlier = past ? past->shape.dims[MAX(past->shape.rank - 2, 0)] : 0;
    if (onnx_integer(layer, "unidirectional", 0))
        hide_outside_window(f, attention, number(f, DTYPE_I64, earlier), -1, 0);
    return merge_heads(f, attend(f, attention, NULL));
}

/* `all` has the queries, the keys and the values side by side, and `past` has the last two. */
static bool attend_to_self(Formula *f, OnnxLayer *layer, Value all, const Value *past,
                           const Value *mask, const Value *bias)
{
    OnnxList sizes;
    if (f->failed || !onnx_list(layer, "qkv_hidden_sizes", -1, &sizes) ||
        !onnx_require(layer, "do_rotary", 0) || !onnx_require(layer, "rotary_embedding_dim", 0) ||
        !onnx_require(layer, "past_present_share_buffer", 0) ||
        !importer_axis(f->importer, 2, all.shape.rank, &(int){0}))
        return false;
    for (; sizes.count < 3; sizes.count++)
        sizes.values[sizes.count] = all.shape.dims[2] / 3;
    Value parts[3];
    if (!lower_split(f->importer, &all, 2, sizes.values, 3, parts))
        return false;
    for (int i = 0; i < 3; i++) {
        parts[i] = split_heads(f, parts[i], onnx_integer(layer, "num_heads", 0));
        if (past && i > 0)
            parts[i] = joined(f, gathered(f, *past, number(f, DTYPE_I64, i - 1), 0), parts[i], 2);
    }
    if (onnx_output_is_read(layer, 1))
        layer->outputs[1] = joined(f, unsqueezed(f, parts[1], 0), unsqueezed(f, parts[2], 0), 0);
    Attention attention = {parts[0], parts[1], parts[2]};
    return formula_end(f, attend_masked(f, layer, &attention, past, mask, bias), layer->outputs);
}

static bool convert_self_attention(OnnxLayer *layer)
{
    enum { INPUT, WEIGHTS, BIAS, MASK, PAST, SCORE_BIAS, PAST_LENGTH };
    Formula f = {layer->importer, !onnx_forbid_inputs(layer, PAST_LENGTH, layer->input_count)};
    Value all = multiplied(&f, layer->inputs[INPUT], layer->inputs[WEIGHTS]);
    if (onnx_input(layer, BIAS))
        all = STEP(&f, lower_binary_folding, &op_add, &all, &layer->inputs[BIAS]);
    return attend_to_self(&f, layer, all, onnx_input(layer, PAST), onnx_input(layer, MASK),
                          onnx_input(layer, SCORE_BIAS));
}

static bool convert_quantized_attention(OnnxLayer *layer)
{
    enum { INPUT, WEIGHTS, BIAS, INPUT_SCALE, WEIGHT_SCALE, MASK, INPUT_ZERO, WEIGHT_ZERO, PAST };
    static const int ORDER[] = {INPUT,      WEIGHTS,     INPUT_SCALE, WEIGHT_SCALE,
                                INPUT_ZERO, WEIGHT_ZERO, BIAS};
    Formula f = {layer->importer};
    Value operands[COUNT_OF(ORDER)] = {{0}};
    for (size_t i = 0; i < COUNT_OF(ORDER); i++)
        if (onnx_input(layer, ORDER[i]))
            operands[i] = layer->inputs[ORDER[i]];
    return attend_to_self(&f, layer, onnx_scaled_product(&f, layer, operands),
                          onnx_input(layer, PAST), onnx_input(layer, MASK), NULL);
}

static bool convert_multi_head_attention(OnnxLayer *layer)
{
    enum { QUERIES, KEYS, VALUES, BIAS, MASK, SCORE_BIAS, PAST_KEYS, PAST_VALUES, PAST_LENGTH };
    Formula f = {layer->importer, !onnx_forbid_inputs(layer, PAST_LENGTH, layer->input_count)};
    if (!onnx_input(layer, KEYS) || !onnx_input(layer, VALUES) || onnx_output_is_read(layer, 3))
        FORMULA_FAIL(&f, ERROR_UNSUPPORTED, "its operands are packed, or its scores are read");
    Value *parts = layer->outputs;
    for (int i = QUERIES, begin = 0; i <= VALUES && !f.failed; i++) {
        Value x = layer->inputs[i];
        /* Keys and values that come by head have had their bias. */
        if (onnx_input(layer, BIAS) && x.shape.rank == 3) {
            x = binary(&f, &op_add, x, part_of(&f, layer->inputs[BIAS], 0, begin, x.shape.dims[2]));
            begin += f.failed ? 0 : x.shape.dims[2];
        }
        const Value *past = i == QUERIES ? NULL : onnx_input(layer, PAST_KEYS + i - KEYS);
        x = split_heads(&f, x, onnx_integer(layer, "num_heads", 0));
        parts[i] = past ? joined(&f, *past, x, 2) : x;
    }
    Attention attention = {parts[QUERIES], parts[KEYS], parts[VALUES]};
    Value y = attend_masked(&f, layer, &attention, onnx_input(layer, PAST_KEYS),
                            onnx_input(layer, MASK), onnx_input(layer, SCORE_BIAS));
    return formula_end(&f, y, layer->outputs);
}

/* `tables` are the cosines and the sines. One position is the first of a run. */
static Value rotated(Formula *f, Value x, const Value *tables, Value positions, bool interleaved)
{
    positions = cast_to(f, positions, DTYPE_I64);
    if (shape_elements(&positions.shape) == 1)
        positions =
            binary(f, &op_add, reshaped(f, positions, (Shape){0}), counting(f, x.shape.dims[2], 0));
    return rotate_pairs(f, x, gathered(f, tables[0], positions, 0),
                        gathered(f, tables[1], positions, 0), interleaved);
}

static bool convert_rotary_embedding(OnnxLayer *layer)
{
    enum { INPUT, POSITIONS, COSINES };
    Formula f = {layer->importer, !onnx_require(layer, "is_packed_batching", 0)};
    Value x = layer->inputs[INPUT];
    int64_t size = 2 * (int64_t)layer->inputs[COSINES].shape.dims[1];
    int64_t heads = onnx_integer(layer, "num_heads", 0) ?: x.shape.dims[2] / MAX(size, 1);
    if (onnx_real(layer, "scale", 1) != 1 ||
        (onnx_integer(layer, "rotary_embedding_dim", 0) ?: size) != size)
        FORMULA_FAIL(&f, ERROR_UNSUPPORTED, "it has a scale, or tables of another size");
    Value y = rotated(&f, split_heads(&f, x, heads), &layer->inputs[COSINES],
                      layer->inputs[POSITIONS], onnx_integer(layer, "interleaved", 0));
    return formula_end(&f, x.shape.rank == 3 ? merge_heads(&f, y) : y, layer->outputs);
}

/* The first three inputs by head. The first may hold all of them. */
static bool read_groups(OnnxLayer *layer, Value ret[3])
{
    Formula f = {layer->importer};
    int32_t heads[3];
    if (!importer_window(f.importer, "num_heads", onnx_integer(layer, "num_heads", 0), 1,
                         &heads[0]) ||
        !importer_window(f.importer, "kv_num_heads", onnx_integer(layer, "kv_num_heads", 0), 1,
                         &heads[1]))
        return false;
    heads[2] = heads[1];
    for (int i = 0, begin = 0; i < 3; begin += heads[i++])
        ret[i] = onnx_input(layer, 1) && onnx_input(layer, 2)
                     ? split_heads(&f, layer->inputs[i], heads[i])
                     : part_of(&f, split_heads(&f, layer->inputs[0], heads[0] + 2 * heads[1]), 1,
                               begin, heads[i]);
    return !f.failed;
}

/* The past, with the new keys or values from each sample's start on. It may have room for them. */
static Value cache_with(Formula *f, const Value *past, Value own, Value starts, int64_t total)
{
    int32_t earlier = past ? past->shape.dims[2] : 0;
    if (earlier == 0 && total == own.shape.dims[2])
        return own;
    int64_t before[MAX_RANK] = {0}, after[MAX_RANK] = {0, 0, MAX(total - earlier, 0)};
    Params params = operator_defaults(&op_pad);
    Value empty = part_of(f, own, 2, 0, 0);
    Value cache = past ? joined(f, *past, empty, 2) : empty;
    cache = STEP(f, lower_pad, &cache, before, after, &params);
    return f->failed ? own : onnx_updated_cache(f, cache, own, starts, 2, false);
}

static bool convert_group_query_attention(OnnxLayer *layer)
{
    enum {
        QUERIES,
        KEYS,
        VALUES,
        PAST_KEYS,
        PAST_VALUES,
        LAST_KEYS,
        TOTAL,
        COSINES,
        SINES,
        POSITIONS,
        SCORE_BIAS,
        SINK
    };
    Formula f = {layer->importer};
    bool rotates = onnx_integer(layer, "do_rotary", 0),
         interleaved = onnx_integer(layer, "rotary_interleaved", 0);
    if (!onnx_input(layer, LAST_KEYS) || !onnx_input(layer, TOTAL) ||
        (rotates && !(onnx_input(layer, COSINES) && onnx_input(layer, SINES))))
        return fail(f.importer->error, ERROR_INVALID, "it lacks its lengths or its tables");
    if (onnx_integer(layer, "smooth_softmax", 0) == 1)
        return fail(f.importer->error, ERROR_UNSUPPORTED, "smooth_softmax is 1");
    int64_t total;
    Value *parts = layer->outputs;
    if (!onnx_forbid_inputs(layer, POSITIONS, SCORE_BIAS) ||
        !onnx_forbid_inputs(layer, SINK, layer->input_count) ||
        !onnx_require(layer, "qk_output", 0) || !onnx_require(layer, "causal", 1) ||
        !lower_exact_integers(f.importer, &layer->inputs[TOTAL], "total length", 1, &total) ||
        !read_groups(layer, parts))
        return false;
    /* A first prompt starts at 0, and may be padded at its end. */
    int32_t queries = parts[QUERIES].shape.dims[2];
    total = CLAMP(total, 0, MAX_ELEMENTS);
    Value last = by_sample(&f, layer->inputs[LAST_KEYS]);
    Value starts =
        total == queries ? number(&f, DTYPE_I64, 0) : with_number(&f, &op_sub, last, queries - 1);
    Value firsts = reshaped(&f, starts, (Shape){2, {(int32_t)shape_elements(&starts.shape), 1}});
    for (int i = QUERIES; i <= KEYS && rotates; i++)
        parts[i] = rotated(&f, parts[i], &layer->inputs[COSINES],
                           binary(&f, &op_add, firsts, counting(&f, queries, 0)), interleaved);
    for (int i = KEYS; i <= VALUES; i++)
        parts[i] = cache_with(&f, onnx_input(layer, PAST_KEYS + i - KEYS), parts[i], starts, total);

    Attention attention = {parts[QUERIES],
                           part_of(&f, parts[KEYS], 2, 0, (int32_t)total),
                           part_of(&f, parts[VALUES], 2, 0, (int32_t)total),
                           .may_hide_all = true,
                           .scale = onnx_real(layer, "scale", 0),
                           .cap = onnx_real(layer, "softcap", 0)};
    if (onnx_input(layer, SCORE_BIAS))
        add_bias(&f, &attention, layer->inputs[SCORE_BIAS]);
    int64_t window = onnx_integer(layer, "local_window_size", -1);
    hide_outside_window(&f, &attention, starts, window > 0 ? window - 1 : -1, 0);
    return formula_end(&f, merge_heads(&f, attend(&f, &attention, NULL)), layer->outputs);
}

#define ATTENDS (RULE_FLOATS | RULE_SEVERAL_OUTPUTS)

const OnnxRule ONNX_FUSED_ATTENTION_RULES[] = {
    {"com.microsoft.Attention", convert_self_attention, 2, 7, ATTENDS},
    {"com.microsoft.QAttention", convert_quantized_attention, 5, 9, RULE_SEVERAL_OUTPUTS},
    {"com.microsoft.MultiHeadAttention", convert_multi_head_attention, 1, 10, ATTENDS},
    {"com.microsoft.GroupQueryAttention", convert_group_query_attention, 1, 17, ATTENDS},
    {"com.microsoft.RotaryEmbedding", convert_rotary_embedding, 4, 4, RULE_FLOATS},
    {0},
};
