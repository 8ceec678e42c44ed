/* TFLite's matrix products. */
#include "ops/import/tflite/weights.h"

/* Field numbers of the schema's option tables. */
enum { DENSE_ACTIVATION, DENSE_WEIGHTS_FORMAT, DENSE_KEEP_DIMS, DENSE_ASYMMETRIC };
enum { MATMUL_ADJOINT_X, MATMUL_ADJOINT_Y, MATMUL_ASYMMETRIC };

static bool emit_sums(void *importer, const Value *x, const Value *weights, Value *ret)
{
    return lower_matmul(importer, x, weights, true, ret);
}

/* Each row has a scale of its own. The weights are [...,k,n]. */
static Value dynamic_product(Formula *f, const TfliteLayer *layer, Value rows, Value weights,
                             int asymmetric_field)
{
    DynamicProduct product = {1U << (rows.shape.rank - 1),
                              !tflite_byte_option(layer, asymmetric_field),
                              {2, {1, last_dimension(&rows.shape)}},
                              emit_sums,
                              f->importer};
    return tflite_dynamic_product(f, layer, rows, weights, &product);
}

static Value last_axes_swapped(Value x)
{
    AxisList order = order_moving_last(x.shape.rank, x.shape.rank - 2);
    return value_transposed(&x, &order);
}

static bool multiply_rows(TfliteLayer *layer, const Value *rows, const Value *bias,
                          const Params *params)
{
    Importer *importer = layer->importer;
    Value *weights = &layer->inputs[1];
    bool dynamic = tflite_is_dynamic(layer, rows);
    Formula f = {importer};
    Value y;
    if (dynamic && tflite_stays_packed(layer->weights)) {
        bool symmetric = !layer->weights->block && !tflite_byte_option(layer, DENSE_ASYMMETRIC);
        y = tflite_packed_product(&f, layer, *rows, symmetric);
    } else {
        if (!tflite_unpack(importer, layer->weights))
            return false;
        if (dtype_is_quantized(weights->dtype))
            *weights = layer->weights->value;
        if (!dynamic)
            return lower_fully_connected(importer, rows, weights, bias, params, layer->outputs);
        y = dynamic_product(&f, layer, *rows, last_axes_swapped(*weights), DENSE_ASYMMETRIC);
    }
    return formula_end(&f, tflite_finished(&f, y, bias, params->activation), layer->outputs);
}

static bool convert_fully_connected(TfliteLayer *layer)
{
    Importer *importer = layer->importer;
    const Value *x = &layer->inputs[0], *bias;
    const int32_t *weights = layer->inputs[1].shape.dims;
    if (tflite_byte_option(layer, DENSE_WEIGHTS_FORMAT) != 0)
        return fail(importer->error, ERROR_UNSUPPORTED, "its weights_format is shuffled");
    Params params = operator_defaults(&op_fully_connected);
    Value rows;
    if (!tflite_activation(layer, DENSE_ACTIVATION, &params.activation) ||
        !tflite_check_weights(layer, x, 2, 0) || !tflite_float_weights_for_8_bits(layer, x) ||
        !tflite_bias(layer, 2, x, &bias) ||
        !lower_reshape_to(importer, x, (int64_t[]){-1, weights[1]}, 2, &rows))
        return false;
    if (rows.shape.dims[0] == 0)
        layer->outputs[0] = value_of_data(x->name, x->dtype, &(Shape){2, {0, weights[0]}}, NULL);
    else if (!multiply_rows(layer, &rows, bias, &params))
        return false;
    if (!tflite_byte_option(layer, DENSE_KEEP_DIMS) || x->shape.rank == 0)
        return true;
    int64_t dims[MAX_RANK];
    for (int axis = 0; axis < x->shape.rank; axis++)
        dims[axis] = axis + 1 < x->shape.rank ? x->shape.dims[axis] : weights[0];
    return lower_reshape_to(importer, layer->outputs, dims, x->shape.rank, layer->outputs);
}

static bool convert_batch_matmul(TfliteLayer *layer)
{
    Importer *importer = layer->importer;
    Value x = layer->inputs[0], y = layer->inputs[1];
    bool adjoint = tflite_byte_option(layer, MATMUL_ADJOINT_Y);
    if (x.shape.rank < 2 || y.shape.rank < 2)
        return fail(importer->error, ERROR_INVALID, "%s and %s are not both matrices",
                    shape_text(&x.shape).text, shape_text(&y.shape).text);
    if (y.channel_scales && !tflite_is_dynamic(layer, &x))
        return fail(importer->error, ERROR_UNSUPPORTED, "scales by channel need a float input");
    if ((tflite_is_dynamic(layer, &x) &&
         !tflite_check_weights(layer, &x, y.shape.rank, y.shape.rank - 1 - adjoint)) ||
        !tflite_float_weights_for_8_bits(layer, &x))
        return false;
    x = tflite_byte_option(layer, MATMUL_ADJOINT_X) ? last_axes_swapped(x) : x;
    y = adjoint ? last_axes_swapped(layer->inputs[1]) : layer->inputs[1];
    Formula f = {importer};
    if (tflite_is_dynamic(layer, &x))
        return formula_end(&f, dynamic_product(&f, layer, x, y, MATMUL_ASYMMETRIC), layer->outputs);
    if (!dtype_is_quantized(x.dtype) || layer->declared.dtype != DTYPE_I32)
        return lower_matmul(importer, &x, &y, false, layer->outputs);
    /* For i32 sums, TFLite multiplies the codes as they are, whatever their zero points. */
    x = STEP(&f, lower_reinterpret, &x, ((Quant){importer_quant(importer, &x).scale, 0}));
    y = STEP(&f, lower_reinterpret, &y, ((Quant){importer_quant(importer, &y).scale, 0}));
    return formula_end(&f, STEP(&f, lower_matmul, &x, &y, true), layer->outputs);
}

const TfliteRule TFLITE_PRODUCT_RULES[] = {
    {"FULLY_CONNECTED", convert_fully_connected, 2, 3, 8, .weights = WEIGHTS_PACKED},
    {"BATCH_MATMUL", convert_batch_matmul, 2, 2, 101, .weights = WEIGHTS_SECOND},
    {0},
};
