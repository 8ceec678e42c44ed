/* A node's inputs and attributes, for the converters. */
#include <inttypes.h>
#include <string.h>

#include "ops/import/onnx/reader.h"

const OnnxRule *onnx_find_rule(const char *name)
{
    const OnnxRule *lists[] = {ONNX_WINDOW_RULES,         ONNX_RESIZE_RULES,  ONNX_ELEMENT_RULES,
                               ONNX_PRODUCT_RULES,        ONNX_NORM_RULES,    ONNX_REDUCTION_RULES,
                               ONNX_SHAPE_RULES,          ONNX_INDEX_RULES,   ONNX_CONSTANT_RULES,
                               ONNX_QUANTIZATION_RULES,   ONNX_INTEGER_RULES, ONNX_ATTENTION_RULES,
                               ONNX_RECURRENT_RULES,      ONNX_PACKED_RULES,  ONNX_FUSED_RULES,
                               ONNX_FUSED_ATTENTION_RULES};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        for (const OnnxRule *rule = lists[i]; rule->name; rule++)
            if (strcmp(rule->name, name) == 0)
                return rule;
    return NULL;
}

bool onnx_convert_as(OnnxLayer *layer, const char *name, Value *inputs, int count, Value *ret)
{
    OnnxLayer other = *layer;
    other.rule = onnx_find_rule(name);
    other.inputs = inputs;
    other.input_count = count;
    other.outputs = ret;
    other.output_count = 1;
    other.outputs_read = 1;
    bool converted = other.rule->convert(&other);
    layer->attributes_read = other.attributes_read;
    return converted;
}

const Value *onnx_input(const OnnxLayer *layer, int index)
{
    return index < layer->input_count && layer->inputs[index].name ? &layer->inputs[index] : NULL;
}

const Onnx__AttributeProto *onnx_attribute(OnnxLayer *layer, const char *name,
                                           Onnx__AttributeProto__AttributeType type)
{
    for (size_t i = 0; i < MIN(layer->node->n_attribute, MAX_ATTRIBUTES); i++) {
        const Onnx__AttributeProto *attribute = layer->node->attribute[i];
        if (attribute->name && strcmp(attribute->name, name) == 0 && attribute->type == type) {
            layer->attributes_read |= UINT32_C(1) << i;
            return attribute;
        }
    }
    return NULL;
}

int64_t onnx_integer(OnnxLayer *layer, const char *name, int64_t fallback)
{
    const Onnx__AttributeProto *attribute = ONNX_ATTRIBUTE(layer, name, INT);
    return attribute ? attribute->i : fallback;
}

float onnx_real(OnnxLayer *layer, const char *name, float fallback)
{
    const Onnx__AttributeProto *attribute = ONNX_ATTRIBUTE(layer, name, FLOAT);
    return attribute ? attribute->f : fallback;
}

const char *onnx_text(OnnxLayer *layer, const char *name, const char *fallback)
{
    const Onnx__AttributeProto *attribute = ONNX_ATTRIBUTE(layer, name, STRING);
    if (!attribute || attribute->s.len == 0)
        return fallback;
    return importer_name(layer->importer, (const char *)attribute->s.data, attribute->s.len);
}

bool onnx_check_attributes(const OnnxLayer *layer)
{
    for (size_t i = 0; i < layer->node->n_attribute; i++)
        if (i >= MAX_ATTRIBUTES || !(layer->attributes_read >> i & 1))
            return fail(layer->importer->error, ERROR_UNSUPPORTED,
                        "attribute %s is unknown, repeated or of the wrong type",
                        onnx_name(layer->importer, layer->node->attribute[i]->name));
    return true;
}

bool onnx_forbid_inputs(const OnnxLayer *layer, int first, int end)
{
    for (int i = first; i < MIN(end, layer->input_count); i++)
        if (onnx_input(layer, i))
            return fail(layer->importer->error, ERROR_UNSUPPORTED, "it has the optional input %d",
                        i);
    return true;
}

bool onnx_require(OnnxLayer *layer, const char *name, int64_t only)
{
    int64_t number = onnx_integer(layer, name, only);
    if (number != only)
        return fail(layer->importer->error, ERROR_UNSUPPORTED, "%s is %" PRId64, name, number);
    return true;
}

bool onnx_refuse_text(const OnnxLayer *layer, const char *name, const char *text)
{
    return fail(layer->importer->error, ERROR_UNSUPPORTED, "%s is %s", name, text);
}

bool onnx_choice(OnnxLayer *layer, const char *name, const Choice *choices, int *ret)
{
    const char *text = onnx_text(layer, name, choices->name);
    while (choices->name && strcmp(choices->name, text) != 0)
        choices++;
    *ret = choices->value;
    return choices->name || onnx_refuse_text(layer, name, text);
}

bool onnx_list(OnnxLayer *layer, const char *name, int index, OnnxList *ret)
{
    const Value *input = index >= 0 ? onnx_input(layer, index) : NULL;
    *ret = (OnnxList){.given = true};
    if (input)
        return lower_integers(layer->importer, input, name, COUNT_OF(ret->values), ret->values,
                              &ret->count);
    const Onnx__AttributeProto *attribute = ONNX_ATTRIBUTE(layer, name, INTS);
    ret->given = attribute != NULL;
    if (attribute && attribute->n_ints > COUNT_OF(ret->values))
        return fail(layer->importer->error, ERROR_UNSUPPORTED, "%s has more than %zu numbers", name,
                    COUNT_OF(ret->values));
    for (; attribute && ret->count < (int)attribute->n_ints; ret->count++)
        ret->values[ret->count] = attribute->ints[ret->count];
    return true;
}

bool onnx_to_image(Importer *importer, const Value *x, Value *ret)
{
    if (x->shape.rank != 3 && x->shape.rank != 4)
        return fail(importer->error, ERROR_UNSUPPORTED, "it has %d spatial axes, not 1 or 2",
                    x->shape.rank - 2);
    if (shape_elements(&x->shape) == 0)
        return fail(importer->error, ERROR_UNSUPPORTED, "an operand is empty");
    Value planes;
    if (!lower_unsqueeze(importer, x, (int64_t[]){2}, 4 - x->shape.rank, &planes))
        return false;
    *ret = value_transposed(&planes, &(AxisList){4, {0, 2, 3, 1}});
    return true;
}

bool onnx_from_image(Importer *importer, const Value *image, int rank, Value *ret)
{
    Value planes = value_transposed(image, &(AxisList){4, {0, 3, 1, 2}});
    return lower_squeeze(importer, &planes, rank == 3 ? 1U << 2 : 0, ret);
}
