/* ONNX's Attention and RotaryEmbedding. */
#include <math.h>

#include "ops/import/onnx/heads.h"

enum { QUERIES, KEYS, VALUES, MASK, PAST_KEYS, PAST_VALUES, KEY_COUNTS };
enum { OUTPUT_SCORES = 3 };

/* Since opset 24, a mask that is too short hides the other keys. */
static void apply_mask(Formula *f, const OnnxLayer *layer, Attention *attention)
{
    Value mask = value_with_rank(&layer->inputs[MASK], 1);
    (mask.dtype == DTYPE_BOOL ? hide_keys : add_bias)(f, attention, mask);
    int64_t before[MAX_RANK] = {0}, after[MAX_RANK] = {0};
    if (layer->opset >= 24)
        after[mask.shape.rank - 1] =
            MAX(attention->keys.shape.dims[2] - last_dimension(&mask.shape), 0);
    Params params = operator_defaults(&op_pad);
    params.pad.fill_value = -INFINITY;
    attention->bias = STEP(f, lower_pad, &attention->bias, before, after, &params);
}

static void apply_positions(Formula *f, OnnxLayer *layer, Attention *attention)
{
    Value offset = number(
        f, DTYPE_I64, onnx_input(layer, PAST_KEYS) ? layer->inputs[PAST_KEYS].shape.dims[2] : 0);
    if (onnx_input(layer, KEY_COUNTS)) {
        Value counts = layer->inputs[KEY_COUNTS];
        counts = reshaped(f, counts, (Shape){4, {(int32_t)shape_elements(&counts.shape), 1, 1, 1}});
        hide_keys(f, attention,
                  binary(f, &op_less, counting(f, attention->keys.shape.dims[2], 0), counts));
        offset = with_number(f, &op_sub, counts, attention->queries.shape.dims[2]);
    }
    int64_t right = onnx_integer(layer, "right_window_size", -1);
    hide_outside_window(f, attention, offset, onnx_integer(layer, "left_window_size", -1),
                        onnx_integer(layer, "is_causal", 0) ? 0 : right);
}

static bool convert_attention(OnnxLayer *layer)
{
    Formula f = {layer->importer};
    for (int i = KEYS; i <= VALUES; i++) {
        const Value *past = onnx_input(layer, PAST_KEYS + i - KEYS);
        Value own = split_heads(&f, layer->inputs[i], onnx_integer(layer, "kv_num_heads", 0));
        layer->outputs[i] = past ? joined(&f, *past, own, 2) : own;
    }
    onnx_integer(layer, "softmax_precision", 0); /* the scores are floats */
    Attention attention = {
        split_heads(&f, layer->inputs[QUERIES], onnx_integer(layer, "q_num_heads", 0)),
        layer->outputs[KEYS],
        layer->outputs[VALUES],
        .may_hide_all = true,
        .scale = onnx_real(layer, "scale", 0),
        .cap = onnx_real(layer, "softcap", 0),
    };
    if (onnx_input(layer, MASK))
        apply_mask(&f, layer, &attention);
    apply_positions(&f, layer, &attention);
    int64_t stage = onnx_integer(layer, "qk_matmul_output_mode", STAGE_PRODUCT);
    Value stages[STAGE_COUNT], y = attend(&f, &attention, stages);
    layer->outputs[OUTPUT_SCORES] = stages[CLAMP(stage, STAGE_PRODUCT, STAGE_SHARES)];
    return formula_end(&f, layer->inputs[QUERIES].shape.rank == 3 ? merge_heads(&f, y) : y,
                       layer->outputs);
}

static bool convert_rotary_embedding(OnnxLayer *layer)
{
    enum { INPUT, COSINES, SINES, POSITIONS };
    Formula f = {layer->importer};
    Value x = split_heads(&f, layer->inputs[INPUT], onnx_integer(layer, "num_heads", 0));
    int64_t stated = onnx_integer(layer, "rotary_embedding_dim", 0);
    int32_t pairs = (int32_t)(stated > 0 ? MIN(stated, x.shape.dims[3]) : x.shape.dims[3]) / 2;
    for (Value *table = &layer->inputs[COSINES]; table <= &layer->inputs[SINES]; table++) {
        *table = part_of(&f, *table, table->shape.rank - 1, 0, pairs);
        if (onnx_input(layer, POSITIONS))
            *table = gathered(&f, *table, layer->inputs[POSITIONS], 0);
    }
    Value y = rotate_pairs(&f, x, layer->inputs[COSINES], layer->inputs[SINES],
                           onnx_integer(layer, "interleaved", 0));
    return formula_end(&f, layer->inputs[INPUT].shape.rank == 3 ? merge_heads(&f, y) : y,
                       layer->outputs);
}

const OnnxRule ONNX_ATTENTION_RULES[] = {
    {"Attention", convert_attention, 3, 7, RULE_FLOATS | RULE_SEVERAL_OUTPUTS},
    {"RotaryEmbedding", convert_rotary_embedding, 3, 4, RULE_FLOATS},
    {0},
};
