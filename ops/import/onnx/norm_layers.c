/* ONNX's normalizations, and the softmaxes. */
#include <math.h>
#include <string.h>

#include "ops/import/onnx/reader.h"

/* A list with an entry for each channel, shaped to broadcast against N,C and further axes. */
static Value by_channel(Formula *f, const Value *x, Value list)
{
    return reshaped(
        f, list,
        (Shape){MAX(x->shape.rank - 1, 1), {(int32_t)shape_elements(&list.shape), 1, 1, 1, 1, 1}});
}

static bool normalize_by_inputs(OnnxLayer *layer, double epsilon)
{
    Formula f = {layer->importer};
    Value *x = &layer->inputs[0];
    for (int i = 1; i < layer->input_count; i++)
        x[i] = cast_to(&f, x[i], x->dtype);
    Value scale =
        binary(&f, &op_mul, x[1], unary(&f, &op_rsqrt, with_number(&f, &op_add, x[4], epsilon)));
    Value scaled = binary(&f, &op_mul, binary(&f, &op_sub, *x, by_channel(&f, x, x[3])),
                          by_channel(&f, x, scale));
    return formula_end(&f, binary(&f, &op_add, scaled, by_channel(&f, x, x[2])), layer->outputs);
}

static bool check_statistics(const OnnxLayer *layer)
{
    Importer *importer = layer->importer;
    const Shape *shape = &layer->inputs[0].shape;
    if (layer->node->n_output > 1)
        return fail(importer->error, ERROR_UNSUPPORTED, "it has the outputs of training");
    for (int i = 1; i < layer->input_count; i++) {
        if (shape->rank < 2 || shape_elements(&layer->inputs[i].shape) != shape->dims[1])
            return fail(importer->error, ERROR_INVALID, "statistics %s do not fit an input %s",
                        shape_text(&layer->inputs[i].shape).text, shape_text(shape).text);
    }
    return true;
}

static bool convert_batch_normalization(OnnxLayer *layer)
{
    Importer *importer = layer->importer;
    const Value *x = &layer->inputs[0], *gain = x + 1, *bias = x + 2, *mean = x + 3;
    const Value *variance = x + 4;
    double epsilon = onnx_real(layer, "epsilon", 1e-5F);
    onnx_real(layer, "momentum", 0); /* only of training */
    if (!onnx_require(layer, "spatial", 1) || !onnx_require(layer, "training_mode", 0) ||
        !check_statistics(layer))
        return false;
    for (int i = 1; i < layer->input_count; i++)
        if (!value_is_constant(&layer->inputs[i]))
            return normalize_by_inputs(layer, epsilon);

    Shape shape = {x->shape.rank - 1, {x->shape.dims[1], 1, 1, 1, 1, 1}};
    Value scale, shift;
    void *scales, *shifts;
    if (!importer_constant(importer, x->dtype, &shape, &scale, &scales) ||
        !importer_constant(importer, x->dtype, &shape, &shift, &shifts))
        return false;
    for (int32_t i = 0; i < shape.dims[0]; i++) {
        double factor = value_real(gain, i) / sqrt(value_real(variance, i) + epsilon);
        element_set(x->dtype, scales, i, factor);
        element_set(x->dtype, shifts, i, value_real(bias, i) - factor * value_real(mean, i));
    }
    return lower_binary_folding(importer, &op_mul, x, &scale, layer->outputs) &&
           lower_binary_folding(importer, &op_add, layer->outputs, &shift, layer->outputs);
}

static bool convert_lrn(OnnxLayer *layer)
{
    Importer *importer = layer->importer;
    Params params = operator_defaults(&op_lrn);
    params.lrn.alpha = onnx_real(layer, "alpha", 1e-4F);
    params.lrn.beta = onnx_real(layer, "beta", 0.75F);
    params.lrn.kappa = onnx_real(layer, "bias", 1);
    int axis;
    if (!importer_window(importer, "size", onnx_integer(layer, "size", 0), 1, &params.lrn.window) ||
        !importer_axis(importer, 1, layer->inputs[0].shape.rank, &axis))
        return false;
    return lower_along_axis(importer, &op_lrn, &params, &layer->inputs[0], axis, layer->outputs);
}

Value onnx_normalized(Formula *f, const Operator *op, const Params *params, Value x,
                      const Value *weights, const Value *bias)
{
    if (value_is_empty(&x))
        return x;
    Value parts[2] = {{0}};
    const Value *inputs[] = {&x, NULL, NULL}, *given[] = {weights, bias};
    for (int i = 0; i < 2 && given[i]; i++) {
        parts[i] = reshaped(f, *given[i], (Shape){1, {(int32_t)shape_elements(&given[i]->shape)}});
        parts[i].role = i == 0 ? ROLE_WEIGHTS : ROLE_BIAS;
        inputs[1 + i] = &parts[i];
    }
    return STEP(f, importer_emit, op, params, inputs, 3);
}

static bool is_like(const Value *operand, const Shape *trailing)
{
    Value ranked = value_with_rank(operand, MAX_RANK),
          wanted = value_with_rank(&(Value){.shape = *trailing}, MAX_RANK);
    return shape_equal(&ranked.shape, &wanted.shape);
}

static bool convert_layer_norm(OnnxLayer *layer)
{
    Formula f = {layer->importer};
    Value x = layer->inputs[0];
    const Value *scale = &layer->inputs[1], *bias = onnx_input(layer, 2);
    Params params = operator_defaults(layer->rule->op);
    params.norm.epsilon = onnx_real(layer, "epsilon", 1e-5F);
    int axis;
    onnx_integer(layer, "stash_type", 1); /* the sums are floats */
    if (!importer_axis(layer->importer, onnx_integer(layer, "axis", -1), x.shape.rank, &axis))
        return false;
    Shape rows = x.shape, trailing = {x.shape.rank - axis};
    memcpy(trailing.dims, x.shape.dims + axis, trailing.rank * sizeof *trailing.dims);
    rows.rank = axis + 1;
    rows.dims[axis] = (int32_t)shape_elements(&trailing);
    bool fits =
        scale->dtype == x.dtype && is_like(scale, &trailing) && (!bias || is_like(bias, &trailing));
    Value y = reshaped(&f,
                       onnx_normalized(&f, layer->rule->op, &params, reshaped(&f, x, rows),
                                       fits ? scale : NULL, bias),
                       x.shape);
    if (!fits)
        y = binary(&f, &op_mul, cast_to(&f, y, scale->dtype), *scale);
    layer->outputs[0] = !fits && bias ? binary(&f, &op_add, y, *bias) : y;
    if (layer->outputs_read >> 1) {
        unsigned axes = (1U << x.shape.rank) - (1U << axis);
        Value wide = cast_to(&f, x, DTYPE_F32);
        layer->outputs[1] = reduced(&f, &op_mean, wide, axes);
        Value variance = reduced(&f, &op_mean,
                                 binary(&f, &op_squared_difference, wide, layer->outputs[1]), axes);
        layer->outputs[2] =
            unary(&f, &op_rsqrt, with_number(&f, &op_add, variance, params.norm.epsilon));
    }
    return !f.failed;
}

static bool convert_group_norm(OnnxLayer *layer)
{
    Formula f = {layer->importer};
    const Operator *op = layer->rule->op;
    Value x = layer->inputs[0];
    Params params = operator_defaults(op);
    params.norm.epsilon = onnx_real(layer, "epsilon", 1e-5F);
    int axis;
    onnx_integer(layer, "stash_type", 1); /* the sums are floats */
    if (!importer_axis(layer->importer, 1, x.shape.rank, &axis) ||
        (op == &op_group_norm &&
         !importer_window(layer->importer, "num_groups", onnx_integer(layer, "num_groups", 0), 1,
                          &params.norm.groups)))
        return false;
    /* Before opset 21, a group's channels share their scale and bias. */
    for (int i = 1; i <= 2 && op == &op_group_norm && layer->opset < 21; i++) {
        Shape each = {2, {params.norm.groups, x.shape.dims[1] / params.norm.groups}};
        Value column = reshaped(&f, layer->inputs[i], (Shape){2, {params.norm.groups, 1}});
        layer->inputs[i] = STEP(&f, lower_broadcast, &column, &each);
    }
    AxisList order = order_moving_last(x.shape.rank, 1), back = order_inverse(&order);
    Value y = onnx_normalized(&f, op, &params, value_transposed(&x, &order), &layer->inputs[1],
                              &layer->inputs[2]);
    return !f.failed && formula_end(&f, value_transposed(&y, &back), layer->outputs);
}

static bool convert_lp_norm(OnnxLayer *layer)
{
    Formula f = {layer->importer};
    Value x = layer->inputs[0];
    int64_t p = onnx_integer(layer, "p", 2);
    int axis;
    if ((p != 1 && !onnx_require(layer, "p", 2)) ||
        !importer_axis(layer->importer, onnx_integer(layer, "axis", -1), x.shape.rank, &axis))
        return false;
    Value total =
        reduced(&f, &op_reduce_sum, unary(&f, p == 1 ? &op_abs : &op_square, x), 1U << axis);
    Value length = p == 1 ? total : unary(&f, &op_sqrt, total);
    length = choose(&f, with_number(&f, &op_equal, length, 0), number(&f, x.dtype, 1), length);
    return formula_end(&f, binary(&f, &op_div, x, length), layer->outputs);
}

static bool convert_mean_variance_norm(OnnxLayer *layer)
{
    Formula f = {layer->importer};
    Value x = layer->inputs[0];
    OnnxList axes;
    unsigned set;
    if (!onnx_list(layer, "axes", -1, &axes) ||
        !lower_axis_set(layer->importer, axes.given ? axes.values : (int64_t[]){0, 2, 3},
                        axes.given ? axes.count : 3, x.shape.rank, &set))
        return false;
    set = set ?: (1U << x.shape.rank) - 1;
    Value centred = binary(&f, &op_sub, x, reduced(&f, &op_mean, x, set));
    Value spread = unary(&f, &op_sqrt, reduced(&f, &op_mean, unary(&f, &op_square, centred), set));
    return formula_end(&f,
                       binary(&f, &op_div, centred,
                              with_number(&f, &op_add, spread, onnx_real(layer, "epsilon", 1e-9F))),
                       layer->outputs);
}

static bool spread_along(OnnxLayer *layer, const Value *x, int axis, Value *ret)
{
    Formula f = {layer->importer};
    if (layer->rule->op == &op_softmax)
        return lower_along_axis(layer->importer, &op_softmax, NULL, x, axis, ret);
    if (layer->rule->op == &op_log)
        return lower_log_softmax(layer->importer, x, 1U << axis, ret);
    Params params = operator_defaults(&op_arg_max);
    Value best = STEP(&f, lower_search, &op_arg_max, x, axis, &params);
    return formula_end(
        &f, cast_to(&f, STEP(&f, lower_one_hot, &best, x->shape.dims[axis], axis), x->dtype), ret);
}

static bool convert_softmax(OnnxLayer *layer)
{
    Importer *importer = layer->importer;
    const Value *x = &layer->inputs[0];
    const Shape *shape = &x->shape;
    bool flattens = layer->opset < 13; /* then it covers all the axes from `axis` on */
    int axis;
    if (!importer_axis(importer, onnx_integer(layer, "axis", flattens ? 1 : -1), shape->rank,
                       &axis))
        return false;
    if (!flattens || shape_span(shape, axis + 1, shape->rank) == 1)
        return spread_along(layer, x, axis, layer->outputs);
    Shape rows = {
        2, {(int32_t)shape_span(shape, 0, axis), (int32_t)shape_span(shape, axis, shape->rank)}};
    Value *y = layer->outputs;
    return lower_reshape(importer, x, &rows, y) && spread_along(layer, y, 1, y) &&
           lower_reshape(importer, y, shape, y);
}

const OnnxRule ONNX_NORM_RULES[] = {
    {"BatchNormalization", convert_batch_normalization, 5, 5, RULE_FLOATS | RULE_FROM_FIRST_OPSET},
    {"LayerNormalization", convert_layer_norm, 2, 3, RULE_FLOATS | RULE_SEVERAL_OUTPUTS,
     &op_layer_norm},
    {"RMSNormalization", convert_layer_norm, 2, 2, RULE_FLOATS, &op_rms_norm},
    {"SimplifiedLayerNormalization", convert_layer_norm, 2, 2, RULE_FLOATS, &op_rms_norm},
    {"GroupNormalization", convert_group_norm, 3, 3, RULE_FLOATS, &op_group_norm},
    {"InstanceNormalization", convert_group_norm, 3, 3, RULE_FLOATS, &op_instance_norm},
    {"LpNormalization", convert_lp_norm, 1, 1, RULE_FLOATS | RULE_IN_F32},
    {"MeanVarianceNormalization", convert_mean_variance_norm, 1, 1, RULE_FLOATS | RULE_IN_F32},
    {"LRN", convert_lrn, 1, 1, RULE_FLOATS},
    {"Softmax", convert_softmax, 1, 1, RULE_FLOATS, &op_softmax},
    {"LogSoftmax", convert_softmax, 1, 1, RULE_FLOATS | RULE_IN_F32, &op_log},
    {"Hardmax", convert_softmax, 1, 1, RULE_FLOATS, &op_arg_max},
    {0},
};
