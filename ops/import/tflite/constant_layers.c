/* TFLite's layers whose results follow from shapes and constants. */
#include "ops/import/tflite/reader.h"

static DType size_type(const TfliteLayer *layer)
{
    return layer->declared.dtype == DTYPE_I64 ? DTYPE_I64 : DTYPE_I32;
}

static bool convert_shape(TfliteLayer *layer)
{
    const Shape *shape = &layer->inputs[0].shape;
    layer->importer->reads_shapes = true;
    return constant_of_dims(layer->importer, size_type(layer), shape->dims, shape->rank,
                            layer->outputs);
}

static bool convert_rank(TfliteLayer *layer)
{
    return constant_scalar(layer->importer, DTYPE_I32, layer->inputs[0].shape.rank, layer->outputs);
}

static bool convert_common_shape(TfliteLayer *layer)
{
    Shape first, second, both;
    return tflite_shape(layer, 0, &first) && tflite_shape(layer, 1, &second) &&
           lower_common_shape(layer->importer, &first, &second, &both) &&
           constant_of_dims(layer->importer, size_type(layer), both.dims, both.rank,
                            layer->outputs);
}

static bool convert_fill(TfliteLayer *layer)
{
    Shape shape;
    Value fill;
    return tflite_shape(layer, 0, &shape) &&
           lower_reshape(layer->importer, &layer->inputs[1], &(Shape){0}, &fill) &&
           lower_broadcast(layer->importer, &fill, &shape, layer->outputs);
}

static bool convert_zeros(TfliteLayer *layer)
{
    const Value *x = &layer->inputs[0];
    return constant_filled(layer->importer, x->dtype, &x->shape, layer->declared.quant.zero_point,
                           layer->outputs);
}

static bool convert_range(TfliteLayer *layer)
{
    const Value *inputs = layer->inputs;
    return constant_range(layer->importer, inputs, inputs + 1, inputs + 2, layer->outputs);
}

/* The coordinates of the elements that are not zero. Their number is a shape. */
static bool convert_where(TfliteLayer *layer)
{
    Importer *importer = layer->importer;
    Value truths;
    if (!lower_require_constant(importer, layer->inputs, "condition") ||
        !constant_cast(importer, layer->inputs, DTYPE_BOOL, &truths))
        return false;
    const uint8_t *is_true = truths.data;
    int64_t elements = shape_elements(&truths.shape), dims[] = {0, truths.shape.rank};
    for (int64_t i = 0; i < elements; i++)
        dims[0] += is_true[i];
    Shape shape;
    void *data;
    if (!importer_shape(importer, dims, 2, &shape) ||
        !importer_constant(importer, DTYPE_I64, &shape, layer->outputs, &data))
        return false;
    int64_t *next = data;
    for (int64_t i = 0; i < elements; i++)
        for (int axis = 0; is_true[i] && axis < truths.shape.rank; axis++)
            *next++ = i / shape_span(&truths.shape, axis + 1, truths.shape.rank) %
                      truths.shape.dims[axis];
    return true;
}

/* A sparse constant is expanded when it is read. */
static bool convert_densify(TfliteLayer *layer)
{
    layer->outputs[0] = layer->inputs[0];
    return true;
}

const TfliteRule TFLITE_CONSTANT_RULES[] = {
    {"SHAPE", convert_shape, 1, 1},
    {"RANK", convert_rank, 1, 1},
    {"BROADCAST_ARGS", convert_common_shape, 2, 2},
    {"FILL", convert_fill, 2, 2},
    {"ZEROS_LIKE", convert_zeros, 1, 1},
    {"RANGE", convert_range, 3, 3},
    {"WHERE", convert_where, 1, 1},
    {"DENSIFY", convert_densify, 1, 1, .weights = WEIGHTS_FIRST},
    {0},
};
