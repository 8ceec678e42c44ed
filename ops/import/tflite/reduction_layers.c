/* TFLite's layers that work along axes. */
#include <float.h>
#include <math.h>

#include "ops/import/tflite/reader.h"

/* Field numbers of the schema's option tables. */
enum { ONLY_FIELD };
enum { LRN_RADIUS, LRN_BIAS, LRN_ALPHA, LRN_BETA };
enum { CUMSUM_EXCLUSIVE, CUMSUM_REVERSE };

#define LEAST_NORM 1e-6

static Shape reduced_shape(const Shape *shape, unsigned axes, bool keep_dims)
{
    Shape result = {0};
    for (int axis = 0; axis < shape->rank; axis++)
        if (keep_dims || !(axes >> axis & 1))
            result.dims[result.rank++] = axes >> axis & 1 ? 1 : shape->dims[axis];
    return result;
}

/* A product with ones sums the codes and rescales once, as TFLite does. */
static Value sum_of_codes(Formula *f, Value x, unsigned axes, const Shape *result)
{
    AxisList order = {0};
    for (unsigned summed = 0; summed < 2; summed++)
        for (int axis = 0; axis < x.shape.rank; axis++)
            if ((axes >> axis & 1) == summed)
                order.values[order.count++] = axis;
    int32_t rows = (int32_t)shape_elements(result),
            terms = (int32_t)shape_elements(&x.shape) / rows;
    Value matrix = reshaped(f, value_transposed(&x, &order), (Shape){2, {rows, terms}});
    Value ones = filled(f, x.dtype, (Shape){2, {terms, 1}}, 1);
    const Value *operands[] = {&matrix, &ones};
    return reshaped(f, STEP(f, importer_emit, &op_matmul, NULL, operands, 2), *result);
}

/* The sum has 64 bits, and the quotient is cut towards zero. */
static Value mean_of_integers(Formula *f, Value x, unsigned axes, const Shape *result)
{
    int64_t terms = shape_elements(&x.shape) / shape_elements(result);
    Value sum = reduced(f, &op_reduce_sum, cast_to(f, x, DTYPE_I64), axes);
    return reshaped(f, cast_to(f, with_number(f, &op_div, sum, (double)terms), x.dtype), *result);
}

/* Each result is the reduction's starting value. */
static Value reduction_of_nothing(Formula *f, const TfliteLayer *layer, const Shape *result)
{
    const Operator *op = layer->rule->op;
    DType dtype = layer->inputs[0].dtype;
    double largest = dtype == DTYPE_F32 ? FLT_MAX : INFINITY;
    double start = op == &op_reduce_max   ? (dtype == DTYPE_BOOL ? 0 : -largest)
                   : op == &op_reduce_min ? (dtype == DTYPE_BOOL ? 1 : largest)
                                          : op == &op_reduce_prod;
    return filled(f, dtype, *result, start);
}

static bool convert_reduction(TfliteLayer *layer)
{
    Importer *importer = layer->importer;
    const Operator *op = layer->rule->op;
    Value x = layer->inputs[0];
    int64_t listed[2 * MAX_RANK];
    int count;
    unsigned axes = 0;
    /* A scalar has no axis to check the list against. */
    if (!lower_integers(importer, &layer->inputs[1], "axes", COUNT_OF(listed), listed, &count) ||
        (x.shape.rank > 0 && !lower_axis_set(importer, listed, count, x.shape.rank, &axes)))
        return false;
    bool keep_dims = tflite_byte_option(layer, ONLY_FIELD);
    Shape result = reduced_shape(&x.shape, axes, keep_dims);
    Formula f = {importer};
    if (value_is_empty(&x))
        return formula_end(&f, reduction_of_nothing(&f, layer, &result), layer->outputs);
    /* Over no axis, an 8-bit sum or mean is still rescaled. */
    if (dtype_is_quantized(x.dtype) && (op == &op_reduce_sum || (op == &op_mean && !axes)))
        return formula_end(&f, sum_of_codes(&f, x, axes, &result), layer->outputs);
    if (dtype_is_integer(x.dtype) && op == &op_mean)
        return formula_end(&f, mean_of_integers(&f, x, axes, &result), layer->outputs);
    return lower_reduce(importer, op, &x, axes, keep_dims, layer->outputs);
}

static bool convert_search(TfliteLayer *layer)
{
    Params params = operator_defaults(layer->rule->op);
    params.reduce.keep_dims = false;
    params.reduce.to = layer->declared.dtype == DTYPE_I32 ? DTYPE_I32 : DTYPE_I64;
    int axis;
    return tflite_axis(layer, 1, layer->inputs, &axis) &&
           lower_search(layer->importer, layer->rule->op, layer->inputs, axis, &params,
                        layer->outputs);
}

static bool pass_on(TfliteLayer *layer)
{
    layer->outputs[0] = layer->inputs[0];
    return true;
}

static bool convert_cumsum(TfliteLayer *layer)
{
    int axis;
    if (!tflite_axis(layer, 1, layer->inputs, &axis))
        return false;
    return value_is_empty(layer->inputs)
               ? pass_on(layer)
               : lower_cumsum(layer->importer, layer->inputs, axis,
                              tflite_byte_option(layer, CUMSUM_EXCLUSIVE),
                              tflite_byte_option(layer, CUMSUM_REVERSE), layer->outputs);
}

static bool convert_top_k(TfliteLayer *layer)
{
    Importer *importer = layer->importer;
    const Value *x = &layer->inputs[0];
    int64_t k;
    if (layer->output_count != 2 || x->shape.rank == 0)
        return fail(importer->error, ERROR_INVALID, "it needs an axis to search, and two outputs");
    if (!lower_exact_integers(importer, &layer->inputs[1], "k", 1, &k))
        return false;
    if (k < 0 || k > last_dimension(&x->shape))
        return fail(importer->error, ERROR_INVALID, "k must be from 0 to the last size of %s",
                    shape_text(&x->shape).text);
    Shape shape = x->shape;
    shape.dims[shape.rank - 1] = (int32_t)k;
    if (shape_elements(&shape) == 0) {
        layer->outputs[0] = value_of_data(importer->layer, x->dtype, &shape, NULL);
        layer->outputs[1] = value_of_data(importer->layer, DTYPE_I32, &shape, NULL);
        return true;
    }
    Params params = operator_defaults(&op_top_k);
    params.reduce.k = (int32_t)k;
    params.reduce.to = DTYPE_I32;
    return lower_top_k(importer, x, -1, &params, &layer->outputs[0], &layer->outputs[1]);
}

static bool convert_softmax(TfliteLayer *layer)
{
    Params params = operator_defaults(&op_softmax);
    params.softmax.beta = flat_float(&layer->options, ONLY_FIELD);
    return value_is_empty(layer->inputs) ? pass_on(layer)
                                         : importer_emit_one(layer->importer, &op_softmax, &params,
                                                             layer->inputs, layer->outputs);
}

static unsigned last_axis(const Value *x)
{
    return 1U << x->shape.rank >> 1;
}

static bool convert_log_softmax(TfliteLayer *layer)
{
    if (value_is_empty(layer->inputs))
        return pass_on(layer);
    Formula f = {layer->importer};
    Value x = STEP(&f, lower_widen, layer->inputs);
    Value y = STEP(&f, lower_log_softmax, &x, last_axis(&x));
    return formula_end(&f, STEP(&f, lower_narrow, &y, layer->inputs[0].dtype), layer->outputs);
}

static bool convert_l2_normalization(TfliteLayer *layer)
{
    if (tflite_byte_option(layer, ONLY_FIELD) != 0)
        return fail(layer->importer->error, ERROR_UNSUPPORTED, "it has a fused activation");
    if (value_is_empty(layer->inputs))
        return pass_on(layer);
    Formula f = {layer->importer};
    Value x = STEP(&f, lower_widen, layer->inputs);
    Value squares = reduced(&f, &op_reduce_sum, unary(&f, &op_square, x), last_axis(&x));
    Value norm = with_number(&f, &op_maximum, unary(&f, &op_sqrt, squares), LEAST_NORM);
    Value y = binary(&f, &op_div, x, norm);
    return formula_end(&f, STEP(&f, lower_narrow, &y, layer->inputs[0].dtype), layer->outputs);
}

static bool convert_lrn(TfliteLayer *layer)
{
    Params params = operator_defaults(&op_lrn);
    int32_t radius;
    if (!importer_window(layer->importer, "the radius", tflite_option(layer, LRN_RADIUS, 0), 0,
                         &radius))
        return false;
    params.lrn.window = 2 * radius + 1;
    params.lrn.kappa = flat_float(&layer->options, LRN_BIAS);
    params.lrn.alpha = flat_float(&layer->options, LRN_ALPHA) * (float)params.lrn.window;
    params.lrn.beta = flat_float(&layer->options, LRN_BETA);
    return importer_emit_one(layer->importer, &op_lrn, &params, layer->inputs, layer->outputs);
}

const TfliteRule TFLITE_REDUCTION_RULES[] = {
    {"MEAN", convert_reduction, 2, 2, 27, .op = &op_mean},
    {"SUM", convert_reduction, 2, 2, 27, .op = &op_reduce_sum},
    {"REDUCE_PROD", convert_reduction, 2, 2, 27, .op = &op_reduce_prod},
    {"REDUCE_MAX", convert_reduction, 2, 2, 27, .op = &op_reduce_max},
    {"REDUCE_MIN", convert_reduction, 2, 2, 27, .op = &op_reduce_min},
    {"REDUCE_ANY", convert_reduction, 2, 2, 27, .op = &op_reduce_max},
    {"REDUCE_ALL", convert_reduction, 2, 2, 27, .op = &op_reduce_min},
    {"ARG_MAX", convert_search, 2, 2, .op = &op_arg_max},
    {"ARG_MIN", convert_search, 2, 2, .op = &op_arg_min},
    {"CUMSUM", convert_cumsum, 2, 2, 102},
    {"TOPK_V2", convert_top_k, 2, 2, .several_outputs = true},
    {"SOFTMAX", convert_softmax, 1, 1, 9},
    {"LOG_SOFTMAX", convert_log_softmax, 1, 1},
    {"L2_NORMALIZATION", convert_l2_normalization, 1, 1, 12},
    {"LOCAL_RESPONSE_NORMALIZATION", convert_lrn, 1, 1, 13},
    {0},
};
