/* Walks a TFLite model's main subgraph, and hands each operator to its rule. */
#include "ops/import/tflite/reader.h"

#include <inttypes.h>
#include <string.h>

#include "ops/import/lowering/refusals.h"
#include "ops/import/tflite/tflite.h"

#define SCHEMA_VERSION 3
#define CUSTOM_OPERATOR 32
#define MAX_TENSORS (4 * MAX_MODEL_LAYERS)

/* Field numbers of the schema's tables. */
enum { MODEL_VERSION, MODEL_OPERATOR_CODES, MODEL_SUBGRAPHS, MODEL_DESCRIPTION, MODEL_BUFFERS };
enum { SUBGRAPH_TENSORS, SUBGRAPH_INPUTS, SUBGRAPH_OUTPUTS, SUBGRAPH_OPERATORS };
enum { CODE_OLD_BUILTIN, CODE_CUSTOM, CODE_VERSION, CODE_BUILTIN };
enum { LAYER_CODE, LAYER_INPUTS, LAYER_OUTPUTS, LAYER_OPTIONS_TYPE, LAYER_OPTIONS };

typedef enum { SLOT_UNSET, SLOT_SET, SLOT_REFUSED } SlotState;

/* What is known of one of the file's tensors. */
typedef struct {
    SlotState state;
    TfliteTensor tensor;
} Slot;

typedef struct {
    Importer *importer;
    Error *error;
    FlatFile file;
    FlatVector codes, buffers, tensors;
    Slot *slots;
    Refusals refusals;
} Reader;

bool tflite_recognize(const void *bytes, size_t size)
{
    return size >= 8 && memcmp((const char *)bytes + 4, "TFL3", 4) == 0;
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

static bool find_slot(Reader *reader, int64_t index, Slot **ret)
{
    if (index < 0 || index >= reader->tensors.count)
        return fail(reader->error, ERROR_INVALID, "there is no tensor %" PRId64 " among %u", index,
                    reader->tensors.count);
    *ret = &reader->slots[index];
    return true;
}

static bool read_declaration(Reader *reader, const Slot *slot, TfliteTensor *ret)
{
    FlatTable tensor = flat_table_at(&reader->tensors, (uint64_t)(slot - reader->slots));
    return tflite_tensor(reader->importer, &tensor, &reader->buffers, ret);
}

/* A tensor that nothing has written must be a constant. */
static bool load_slot(Reader *reader, Slot *slot)
{
    if (slot->state != SLOT_UNSET)
        return true;
    if (!read_declaration(reader, slot, &slot->tensor))
        return false;
    const Value *value = &slot->tensor.value;
    if (!value->data && shape_elements(&value->shape) > 0)
        return fail(reader->error, ERROR_INVALID, "\"%s\" is read before it has a value",
                    value->name);
    slot->state = SLOT_SET;
    return true;
}

static bool read_input(Reader *reader, Slot *slot)
{
    TfliteTensor tensor;
    if (!read_declaration(reader, slot, &tensor))
        return false;
    Value *own = &tensor.value;
    if (own->channel_scales)
        return fail(reader->error, ERROR_UNSUPPORTED, "it has per-channel scales");
    if (!importer_input_shape(reader->importer, own->name, tensor.symbolic, &own->shape) ||
        !importer_add_input(reader->importer, own->name, own->dtype, &own->shape, own->quant,
                            &slot->tensor.value))
        return false;
    slot->state = SLOT_SET;
    return true;
}

static const char *tensor_name(Reader *reader, int64_t index)
{
    if (index < 0 || index >= reader->tensors.count)
        return "unnamed";
    FlatTable tensor = flat_table_at(&reader->tensors, (uint64_t)index);
    return tflite_tensor_name(reader->importer, &tensor);
}

static bool read_inputs(Reader *reader, const FlatVector *inputs)
{
    CLEANUP(json_decref) json_t *names = json_object();
    for (uint32_t i = 0; i < MIN(inputs->count, MAX_MODEL_INPUTS + 1); i++) {
        int64_t index = flat_integer_at(inputs, i);
        Slot *slot;
        if (!find_slot(reader, index, &slot))
            return false;
        json_object_set_new(names, tensor_name(reader, index), json_true());
        if (read_input(reader, slot))
            continue;
        slot->state = SLOT_REFUSED;
        refusals_absorb(&reader->refusals, "input", tensor_name(reader, index), reader->error);
    }
    return importer_check_input_names(reader->importer, names);
}

static const TfliteRule *find_rule(const char *name)
{
    const TfliteRule *lists[] = {TFLITE_IMAGE_RULES, TFLITE_ARITHMETIC_RULES, TFLITE_SHAPE_RULES};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        for (const TfliteRule *rule = lists[i]; rule->name; rule++)
            if (strcmp(rule->name, name) == 0)
                return rule;
    return NULL;
}

/* Codes above 127 are only in the newer of the two fields, and old files have only the other. */
static char *operator_name(Reader *reader, const FlatTable *layer)
{
    FlatTable code = flat_table_at(&reader->codes, (uint32_t)flat_integer(layer, LAYER_CODE, 4, 0));
    int64_t builtin =
        MAX(flat_integer(&code, CODE_OLD_BUILTIN, 1, 0), flat_integer(&code, CODE_BUILTIN, 4, 0));
    if (builtin == CUSTOM_OPERATOR) {
        FlatVector name = flat_vector(&code, CODE_CUSTOM, 1);
        return must_format("CUSTOM %s",
                           importer_name(reader->importer, flat_elements(&name), name.count));
    }
    const char *known = tflite_operator_name(builtin);
    return known ? must_strdup(known) : must_format("built-in operator %" PRId64, builtin);
}

/* `*ret_ready` is false if an operand comes from a refused layer. */
static bool gather_inputs(Reader *reader, const FlatVector *indices, TfliteLayer *layer,
                          bool *ret_ready)
{
    *ret_ready = true;
    for (int i = 0; i < layer->input_count; i++) {
        int64_t index = flat_integer_at(indices, (uint64_t)i);
        if (index == -1 && i >= layer->rule->min_inputs && layer->rule->max_inputs != ANY_NUMBER)
            continue;
        Slot *slot;
        if (!find_slot(reader, index, &slot) || !load_slot(reader, slot))
            return false;
        *ret_ready = *ret_ready && slot->state == SLOT_SET;
        layer->inputs[i] = slot->tensor.value;
        if (!layer->inputs[i].channel_scales)
            continue;
        if (!layer->rule->has_weights || i >= (int)COUNT_OF(layer->channel_axes))
            return fail(reader->error, ERROR_UNSUPPORTED, "an operand has per-channel scales");
        layer->channel_axes[i] = slot->tensor.channel_axis;
    }
    return true;
}

/* A layer that only moves codes may still declare another meaning for them. */
static bool store_output(Reader *reader, Slot *slot, Value value, int first_new_tensor)
{
    Importer *importer = reader->importer;
    TfliteTensor declared;
    if (!read_declaration(reader, slot, &declared))
        return false;
    if (value.dtype != declared.value.dtype || declared.value.channel_scales)
        return fail(reader->error, ERROR_UNSUPPORTED, "it makes %s%s out of %s",
                    declared.value.channel_scales ? "per-channel " : "",
                    dtype_name(declared.value.dtype), dtype_name(value.dtype));
    value.name = importer->layer = declared.value.name;
    Quant has = importer_quant(importer, &value), wanted = declared.value.quant;
    if (dtype_is_quantized(value.dtype) &&
        (has.scale != wanted.scale || has.zero_point != wanted.zero_point)) {
        importer->layer_quant = value.quant = wanted;
        if (value.tensor >= first_new_tensor)
            importer->graph->tensors[value.tensor].quant = wanted;
        else if (!value_is_constant(&value) && !importer_copy(importer, &value, &value))
            return false;
    }
    slot->tensor.value = value;
    slot->state = SLOT_SET;
    return true;
}

static bool convert_layer(Reader *reader, const FlatTable *table, const TfliteRule *rule,
                          const FlatVector *outputs)
{
    FlatVector inputs = flat_vector(table, LAYER_INPUTS, 4);
    if (inputs.count < (uint32_t)rule->min_inputs || inputs.count > (uint32_t)rule->max_inputs ||
        outputs->count < 1 || outputs->count > (rule->several_outputs ? ANY_NUMBER : 1))
        return fail(reader->error, ERROR_UNSUPPORTED, "it has %u inputs and %u outputs",
                    inputs.count, outputs->count);
    CLEANUP(free) Value *values = must_calloc(inputs.count + outputs->count, sizeof *values);
    TfliteLayer layer = {
        .importer = reader->importer,
        .rule = rule,
        .options = {.file = &reader->file},
        .inputs = values,
        .input_count = (int)inputs.count,
        .outputs = values + inputs.count,
        .output_count = (int)outputs->count,
    };
    /* Options of another kind count as absent, as they do in TensorFlow Lite. */
    if ((uint8_t)flat_integer(table, LAYER_OPTIONS_TYPE, 1, 0) == rule->options_type)
        layer.options = flat_table(table, LAYER_OPTIONS);

    bool ready;
    Slot *slot;
    TfliteTensor declared;
    if (!gather_inputs(reader, &inputs, &layer, &ready) ||
        !find_slot(reader, flat_integer_at(outputs, 0), &slot) ||
        !read_declaration(reader, slot, &declared))
        return false;
    if (!ready)
        return true;
    layer.declared = declared.value;
    reader->importer->layer_quant = declared.value.quant;
    int first_new_tensor = reader->importer->graph->tensor_count;
    if (!rule->convert(&layer))
        return false;
    for (int i = 0; i < layer.output_count; i++)
        if (!find_slot(reader, flat_integer_at(outputs, (uint64_t)i), &slot) ||
            !store_output(reader, slot, layer.outputs[i], first_new_tensor))
            return false;
    return true;
}

static bool read_layer(Reader *reader, const FlatTable *table)
{
    FlatVector outputs = flat_vector(table, LAYER_OUTPUTS, 4);
    const char *name = tensor_name(reader, outputs.count > 0 ? flat_integer_at(&outputs, 0) : -1);
    CLEANUP(free) char *op = operator_name(reader, table);
    const TfliteRule *rule = find_rule(op);
    reader->importer->layer = name;
    if (!rule)
        refusals_add(&reader->refusals, op, name, NULL);
    else if (!convert_layer(reader, table, rule, &outputs))
        refusals_absorb(&reader->refusals, op, name, reader->error);

    for (uint32_t i = 0; i < MIN(outputs.count, MAX_LAYER_OPERANDS); i++) {
        Slot *slot;
        if (!find_slot(reader, flat_integer_at(&outputs, i), &slot))
            return fail_within(reader->error, "layer \"%s\" (%s)", name, op);
        if (slot->state == SLOT_UNSET)
            slot->state = SLOT_REFUSED;
    }
    return true;
}

static bool read_outputs(Reader *reader, const FlatVector *outputs)
{
    for (uint32_t i = 0; i < outputs->count; i++) {
        Slot *slot;
        TfliteTensor declared;
        if (!find_slot(reader, flat_integer_at(outputs, i), &slot) || !load_slot(reader, slot) ||
            !read_declaration(reader, slot, &declared))
            return fail_within(reader->error, "output %u", i);
        const Value *own = &declared.value;
        if (!importer_add_output(reader->importer, &slot->tensor.value, own->name,
                                 own->shape.rank > 0 ? own->shape.dims[0] : 0))
            return false;
    }
    return true;
}

static bool read_subgraph(Reader *reader, const FlatTable *subgraph)
{
    FlatVector inputs = flat_vector(subgraph, SUBGRAPH_INPUTS, 4);
    FlatVector outputs = flat_vector(subgraph, SUBGRAPH_OUTPUTS, 4);
    FlatVector layers = flat_tables(subgraph, SUBGRAPH_OPERATORS);
    reader->tensors = flat_tables(subgraph, SUBGRAPH_TENSORS);
    if (layers.count > MAX_MODEL_LAYERS || reader->tensors.count > MAX_TENSORS)
        return fail(reader->error, ERROR_TOO_LARGE,
                    "the model has %u layers and %u tensors; the limits are %d and %d",
                    layers.count, reader->tensors.count, MAX_MODEL_LAYERS, MAX_TENSORS);
    reader->slots = must_calloc(reader->tensors.count + 1, sizeof *reader->slots);

    bool read = read_inputs(reader, &inputs);
    for (uint32_t i = 0; read && i < layers.count && !reader->file.damaged; i++) {
        FlatTable layer = flat_table_at(&layers, i);
        read = read_layer(reader, &layer);
    }
    return refusals_check(&reader->refusals, reader->error) && read &&
           read_outputs(reader, &outputs);
}

static bool read_model(Reader *reader)
{
    FlatTable model = flat_root(&reader->file);
    int64_t version = flat_integer(&model, MODEL_VERSION, 4, 0);
    if (version != SCHEMA_VERSION)
        return fail(reader->error, ERROR_UNSUPPORTED,
                    "the TFLite model has schema version %" PRId64 ", not %d", version,
                    SCHEMA_VERSION);
    reader->codes = flat_tables(&model, MODEL_OPERATOR_CODES);
    reader->buffers = flat_tables(&model, MODEL_BUFFERS);
    /* A file that was cut short is refused even if the missing buffers are never used. */
    for (uint32_t i = 0; i < reader->buffers.count && !reader->file.damaged; i++) {
        FlatTable buffer = flat_table_at(&reader->buffers, i);
        uint64_t size;
        tflite_buffer(&buffer, &size);
    }
    FlatVector subgraphs = flat_tables(&model, MODEL_SUBGRAPHS);
    if (subgraphs.count == 0)
        return fail(reader->error, ERROR_INVALID, "the TFLite model has no subgraph");
    FlatTable subgraph = flat_table_at(&subgraphs, 0);
    return read_subgraph(reader, &subgraph);
}

bool tflite_read(Importer *importer, const void *bytes, size_t size)
{
    Reader reader = {.importer = importer, .error = importer->error, .file = {bytes, size}};
    bool read = read_model(&reader);
    free(reader.slots);
    refusals_done(&reader.refusals);
    /* Any other complaint about a damaged file is only a consequence. */
    if (reader.file.damaged && reader.file.wanted_size > size)
        return fail(importer->error, ERROR_SYNTAX,
                    "the TFLite model is truncated or damaged: it refers to byte %" PRIu64
                    ", but has only %zu",
                    reader.file.wanted_size, size);
    if (reader.file.damaged)
        return fail(importer->error, ERROR_SYNTAX,
                    "the TFLite model is damaged: a table or an index in it is not valid");
    return read;
}
