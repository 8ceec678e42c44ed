/* Finds a layer's rule, and reads its options and its constant operands. */
#include <math.h>
#include <string.h>

#include "ops/import/tflite/reader.h"

const TfliteRule *tflite_find_rule(const char *name)
{
    const TfliteRule *lists[] = {TFLITE_IMAGE_RULES,    TFLITE_ELEMENT_RULES,  TFLITE_PRODUCT_RULES,
                                 TFLITE_SHAPE_RULES,    TFLITE_SLICE_RULES,    TFLITE_INDEX_RULES,
                                 TFLITE_CONSTANT_RULES, TFLITE_REDUCTION_RULES};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        for (const TfliteRule *rule = lists[i]; rule->name; rule++)
            if (strcmp(rule->name, name) == 0)
                return rule;
    return NULL;
}

const Value *tflite_input(const TfliteLayer *layer, int index)
{
    return index < layer->input_count && layer->inputs[index].name ? &layer->inputs[index] : NULL;
}

int64_t tflite_option(const TfliteLayer *layer, int field, int32_t fallback)
{
    return flat_integer(&layer->options, field, 4, fallback);
}

int tflite_byte_option(const TfliteLayer *layer, int field)
{
    return (uint8_t)flat_integer(&layer->options, field, 1, 0);
}

bool tflite_activation(const TfliteLayer *layer, int field, Activation *ret)
{
    static const Activation KNOWN[] = {ACTIVATION_NONE, ACTIVATION_RELU, ACTIVATION_RELU1,
                                       ACTIVATION_RELU6};
    int code = tflite_byte_option(layer, field);
    if (code >= (int)COUNT_OF(KNOWN))
        return fail(layer->importer->error, ERROR_UNSUPPORTED, "the fused activation is %s",
                    code == 4 ? "TANH" : "SIGN_BIT or unknown");
    *ret = KNOWN[code];
    return true;
}

bool tflite_axis(const TfliteLayer *layer, int index, const Value *x, int *ret)
{
    int64_t axis;
    return lower_exact_integers(layer->importer, &layer->inputs[index], "axis", 1, &axis) &&
           importer_axis(layer->importer, axis, x->shape.rank, ret);
}

bool tflite_shape(const TfliteLayer *layer, int index, Shape *ret)
{
    int64_t dims[MAX_RANK];
    int rank;
    return lower_integers(layer->importer, &layer->inputs[index], "shape", MAX_RANK, dims, &rank) &&
           importer_shape(layer->importer, dims, (size_t)rank, ret);
}

Value tflite_activated(Formula *f, Value x, Activation activation)
{
    RealRange bounds = activation_bounds(activation);
    if (isfinite(bounds.low))
        x = with_number(f, &op_maximum, x, bounds.low);
    return isfinite(bounds.high) ? with_number(f, &op_minimum, x, bounds.high) : x;
}

Value tflite_plain(Formula *f, Value x)
{
    return dtype_is_quantized(x.dtype) ? cast_to(f, x, DTYPE_I32) : x;
}
