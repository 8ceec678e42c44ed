/* Walks a TFLite model's main subgraph, and hands each operator to its rule. */
#include "ops/import/tflite/reader.h"

#include <inttypes.h>
#include <string.h>

#include "ops/import/lowering/order.h"
#include "ops/import/lowering/refusals.h"
#include "ops/import/tflite/tflite.h"

#define SCHEMA_VERSION 3
#define CUSTOM_OPERATOR 32
#define COMPOSITE_OPTIONS 21 /* in the schema's BuiltinOptions2 union */
#define MAX_TENSORS (4 * MAX_MODEL_LAYERS)
#define MAX_COMPOSITE_DEPTH 8

/* Field numbers of the schema's tables. */
enum { MODEL_VERSION, MODEL_OPERATOR_CODES, MODEL_SUBGRAPHS, MODEL_DESCRIPTION, MODEL_BUFFERS };
enum { SUBGRAPH_TENSORS, SUBGRAPH_INPUTS, SUBGRAPH_OUTPUTS, SUBGRAPH_OPERATORS };
enum { CODE_OLD_BUILTIN, CODE_CUSTOM, CODE_VERSION, CODE_BUILTIN };
enum {
    LAYER_CODE,
    LAYER_INPUTS,
    LAYER_OUTPUTS,
    LAYER_OPTIONS_TYPE,
    LAYER_OPTIONS,
    LAYER_CUSTOM_OPTIONS,
    LAYER_NEWER_OPTIONS_TYPE = 11,
    LAYER_NEWER_OPTIONS,
};
enum { COMPOSITE_SUBGRAPH = 1 };

typedef enum { SLOT_UNSET, SLOT_SET, SLOT_REFUSED } SlotState;

/* What is known of one of the file's tensors. */
typedef struct {
    SlotState state;
    int maker; /* the layer that writes it, plus 1 */
    TfliteTensor tensor;
} Slot;

typedef struct {
    Importer *importer;
    Error *error;
    FlatFile file;
    FlatVector codes, buffers, subgraphs;
    int64_t layer_count, tensor_count; /* so far, with a subgraph counted for each use */
    Refusals refusals;
} Reader;

/* One use of a subgraph: the main one, or a composite operator's. */
typedef struct {
    Reader *reader;
    int depth;
    TfliteTensors source;
    FlatVector inputs, outputs, layers;
    Slot *slots;
} Subgraph;

bool tflite_recognize(const void *bytes, size_t size)
{
    return size >= 8 && memcmp((const char *)bytes + 4, "TFL3", 4) == 0;
}

static void subgraph_done_at_exit(Subgraph *graph)
{
    free(graph->slots);
}

static bool open_subgraph(Reader *reader, int64_t index, int depth, Subgraph *ret)
{
    if (index < 0 || index >= reader->subgraphs.count)
        return fail(reader->error, ERROR_INVALID, "the TFLite model has no subgraph %" PRId64,
                    index);
    FlatTable table = flat_table_at(&reader->subgraphs, (uint64_t)index);
    *ret = (Subgraph){
        .reader = reader,
        .depth = depth,
        .source = {flat_tables(&table, SUBGRAPH_TENSORS), reader->buffers},
        .inputs = flat_vector(&table, SUBGRAPH_INPUTS, 4),
        .outputs = flat_vector(&table, SUBGRAPH_OUTPUTS, 4),
        .layers = flat_tables(&table, SUBGRAPH_OPERATORS),
    };
    reader->layer_count += ret->layers.count;
    reader->tensor_count += ret->source.tensors.count;
    if (reader->layer_count > MAX_MODEL_LAYERS || reader->tensor_count > MAX_TENSORS)
        return fail(reader->error, ERROR_TOO_LARGE,
                    "the model has %" PRId64 " layers and %" PRId64
                    " tensors; the limits are %d and %d",
                    reader->layer_count, reader->tensor_count, MAX_MODEL_LAYERS, MAX_TENSORS);
    ret->slots = must_calloc(ret->source.tensors.count + 1, sizeof *ret->slots);
    return true;
}

/* The slot that an entry of a list of tensors names, or NULL. */
static Slot *listed_slot(const Subgraph *graph, const FlatVector *list, uint64_t position)
{
    int64_t index = flat_integer_at(list, position);
    return index >= 0 && index < graph->source.tensors.count ? &graph->slots[index] : NULL;
}

static bool find_slot(const Subgraph *graph, const FlatVector *list, uint64_t position, Slot **ret)
{
    *ret = listed_slot(graph, list, position);
    return *ret ||
           fail(graph->reader->error, ERROR_INVALID, "there is no tensor %" PRId64 " among %u",
                flat_integer_at(list, position), graph->source.tensors.count);
}

static const char *listed_name(const Subgraph *graph, const FlatVector *list, uint64_t position)
{
    return tflite_tensor_name(graph->reader->importer, &graph->source,
                              position < list->count ? flat_integer_at(list, position) : -1);
}

static bool read_declaration(const Subgraph *graph, const Slot *slot, TfliteTensor *ret)
{
    return tflite_declaration(graph->reader->importer, &graph->source, slot - graph->slots, ret);
}

/* A tensor that nothing has written must be a constant. */
static bool load_slot(const Subgraph *graph, const FlatVector *list, uint64_t position, Slot **ret)
{
    if (!find_slot(graph, list, position, ret))
        return false;
    Slot *slot = *ret;
    if (slot->state != SLOT_UNSET)
        return true;
    if (!tflite_constant(graph->reader->importer, &graph->source, slot - graph->slots,
                         &slot->tensor))
        return false;
    slot->state = SLOT_SET;
    return true;
}

static bool expect_one_scale(const TfliteTensor *tensor, const char *what, Error *error)
{
    if (tensor->block || tensor->value.channel_scales)
        return fail(error, ERROR_UNSUPPORTED, "%s has scales by %s", what,
                    tensor->block ? "block" : "channel");
    return true;
}

/* `*ret_resized` says that a first axis which the model leaves open got a size that is no batch. */
static bool read_input(const Subgraph *graph, Slot *slot, bool *ret_resized)
{
    Importer *importer = graph->reader->importer;
    TfliteTensor tensor;
    if (!read_declaration(graph, slot, &tensor) ||
        !expect_one_scale(&tensor, "it", importer->error))
        return false;
    if (tensor.packed_bits)
        return fail(importer->error, ERROR_UNSUPPORTED, "it has %d-bit codes", tensor.packed_bits);
    Value *own = &tensor.value;
    if (importer->graph->input_count == 0)
        *ret_resized = tensor.symbolic & 1 && importer->options.batch == 0 &&
                       (own->shape.rank == 1 || importer->options.input.rank == 0);
    return importer_input_shape(importer, own->name, tensor.symbolic, &own->shape) &&
           importer_add_input(importer, own->name, own->dtype, &own->shape, own->quant,
                              &slot->tensor.value);
}

static bool read_inputs(const Subgraph *graph)
{
    Reader *reader = graph->reader;
    Importer *importer = reader->importer;
    CLEANUP(json_decref) json_t *names = json_object();
    uint32_t count = MIN(graph->inputs.count, MAX_MODEL_INPUTS + 1);
    for (uint32_t i = 0; i < count; i++)
        json_object_set_new(names, listed_name(graph, &graph->inputs, i), json_true());
    if (!importer_check_input_names(importer, names)) {
        reader->refusals.other = *reader->error;
        *reader->error = (Error){0};
    }
    bool resized = false;
    for (uint32_t i = 0; i < count; i++) {
        Slot *slot;
        if (!find_slot(graph, &graph->inputs, i, &slot))
            return false;
        slot->state = read_input(graph, slot, &resized) ? SLOT_SET : SLOT_REFUSED;
        if (slot->state == SLOT_REFUSED)
            refusals_absorb(&reader->refusals, "input", listed_name(graph, &graph->inputs, i),
                            reader->error);
    }
    /* The model's own shapes hold for any such size, so none is rewritten to follow a batch. */
    if (resized)
        importer->own_batch = importer->new_batch = importer->batch_place_count = 0;
    return true;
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

static bool take_input(TfliteLayer *layer, int index, TfliteTensor *tensor)
{
    WeightsInput weights = layer->rule->weights;
    bool is_weights = weights != WEIGHTS_NONE && index == (weights != WEIGHTS_FIRST);
    if (!is_weights || weights != WEIGHTS_PACKED) {
        if ((!is_weights || tensor->block) &&
            !expect_one_scale(tensor, "an operand", layer->importer->error))
            return false;
        if (!tflite_unpack(layer->importer, tensor))
            return false;
    }
    const Value *value = &tensor->value;
    int axis = tensor->channel_axis;
    if (value->channel_scales &&
        (axis < 0 || axis >= value->shape.rank || value->shape.dims[axis] != value->channel_count))
        return fail(layer->importer->error, ERROR_INVALID, "%d scales do not fit axis %d of %s",
                    value->channel_count, axis, shape_text(&value->shape).text);
    if (is_weights)
        layer->weights = tensor;
    /* Packed codes are read through `weights` alone. */
    layer->inputs[index] = *value;
    if (tensor->packed_bits)
        layer->inputs[index].data = NULL;
    return true;
}

/* `*ret_ready` is false if an operand comes from a refused layer. */
static bool gather_inputs(const Subgraph *graph, const FlatVector *indices, TfliteLayer *layer,
                          bool *ret_ready)
{
    *ret_ready = true;
    for (int i = 0; i < layer->input_count; i++) {
        if (flat_integer_at(indices, (uint64_t)i) == -1 && i >= layer->rule->min_inputs &&
            layer->rule->max_inputs != ANY_NUMBER)
            continue;
        Slot *slot;
        if (!load_slot(graph, indices, (uint64_t)i, &slot))
            return false;
        *ret_ready = *ret_ready && slot->state == SLOT_SET;
        if (slot->state == SLOT_SET && !take_input(layer, i, &slot->tensor))
            return false;
    }
    return true;
}

/* A layer that only moves codes may still declare another meaning for them. */
static bool settle_quantization(Importer *importer, const TfliteTensor *declared,
                                int first_new_tensor, Value *value)
{
    Quant has = importer_quant(importer, value), wanted = declared->value.quant;
    if (value_is_constant(value)) {
        value->quant = wanted;
        value->channel_scales = declared->value.channel_scales;
        value->channel_count = declared->value.channel_count;
        return true;
    }
    if (!expect_one_scale(declared, "its output", importer->error))
        return false;
    if (has.scale == wanted.scale && has.zero_point == wanted.zero_point)
        return true;
    importer->layer_quant = wanted;
    if (value->tensor < first_new_tensor)
        return importer_copy(importer, value, value);
    importer->graph->tensors[value->tensor].quant = wanted;
    return true;
}

static bool store_output(const Subgraph *graph, const FlatVector *outputs, int position,
                         Value value, int first_new_tensor)
{
    Importer *importer = graph->reader->importer;
    TfliteTensor declared;
    Slot *slot;
    if (!find_slot(graph, outputs, (uint64_t)position, &slot) ||
        !read_declaration(graph, slot, &declared))
        return false;
    if (slot->state != SLOT_UNSET)
        return fail(importer->error, ERROR_INVALID, "\"%s\" is written twice", declared.value.name);
    if (value.dtype != declared.value.dtype)
        return fail(importer->error, ERROR_UNSUPPORTED, "it makes %s out of %s",
                    dtype_name(declared.value.dtype), dtype_name(value.dtype));
    if (declared.packed_bits || declared.block)
        return fail(importer->error, ERROR_UNSUPPORTED, "its output is packed or in blocks");
    value.name = importer->layer = declared.value.name;
    if (dtype_is_quantized(value.dtype) &&
        !settle_quantization(importer, &declared, first_new_tensor, &value))
        return false;
    slot->tensor = (TfliteTensor){.value = value, .channel_axis = declared.channel_axis};
    slot->state = SLOT_SET;
    return true;
}

static bool convert_layer(const Subgraph *graph, const FlatTable *table, const TfliteRule *rule)
{
    Reader *reader = graph->reader;
    FlatVector inputs = flat_vector(table, LAYER_INPUTS, 4);
    FlatVector outputs = flat_vector(table, LAYER_OUTPUTS, 4);
    if (inputs.count < (uint32_t)rule->min_inputs || inputs.count > (uint32_t)rule->max_inputs ||
        outputs.count < 1 || outputs.count > (rule->several_outputs ? ANY_NUMBER : 1))
        return fail(reader->error, ERROR_UNSUPPORTED, "it has %u inputs and %u outputs",
                    inputs.count, outputs.count);
    CLEANUP(free) Value *values = must_calloc(inputs.count + outputs.count, sizeof *values);
    TfliteLayer layer = {
        .importer = reader->importer,
        .rule = rule,
        .options = {.file = &reader->file},
        .custom_options = flat_vector(table, LAYER_CUSTOM_OPTIONS, 1),
        .inputs = values,
        .input_count = (int)inputs.count,
        .outputs = values + inputs.count,
        .output_count = (int)outputs.count,
    };
    /* Options of another kind count as absent, as they do in TensorFlow Lite. */
    if ((uint8_t)flat_integer(table, LAYER_OPTIONS_TYPE, 1, 0) == rule->options_type)
        layer.options = flat_table(table, LAYER_OPTIONS);

    bool ready;
    Slot *slot;
    TfliteTensor declared;
    if (!gather_inputs(graph, &inputs, &layer, &ready) || !find_slot(graph, &outputs, 0, &slot) ||
        !read_declaration(graph, slot, &declared))
        return false;
    if (!ready)
        return true;
    layer.declared = declared.value;
    reader->importer->layer_quant = declared.value.quant;
    int first_new_tensor = reader->importer->graph->tensor_count;
    if (!rule->convert(&layer))
        return false;
    for (int i = 0; i < layer.output_count; i++)
        if (!store_output(graph, &outputs, i, layer.outputs[i], first_new_tensor))
            return false;
    return true;
}

static void read_layers(const Subgraph *graph);

/* Gives the tensors of one list the values, or the refusals, of another subgraph's. */
static bool pass_tensors(const Subgraph *from, const FlatVector *from_list, const Subgraph *to,
                         const FlatVector *to_list)
{
    if (from_list->count != to_list->count || to_list->count > MAX_LAYER_OPERANDS)
        return fail(to->reader->error, ERROR_INVALID, "its operands do not fit its subgraph's");
    for (uint32_t i = 0; i < to_list->count; i++) {
        Slot *source, *target;
        if (!load_slot(from, from_list, i, &source) || !find_slot(to, to_list, i, &target))
            return false;
        target->state = source->state;
        target->tensor = source->tensor;
    }
    return true;
}

/* A composite operator names a subgraph of plain ones that computes it. */
static bool inline_composite(const Subgraph *graph, const FlatTable *table)
{
    Reader *reader = graph->reader;
    FlatVector inputs = flat_vector(table, LAYER_INPUTS, 4);
    FlatVector outputs = flat_vector(table, LAYER_OUTPUTS, 4);
    FlatTable options = flat_table(table, LAYER_NEWER_OPTIONS);
    if (flat_integer(table, LAYER_NEWER_OPTIONS_TYPE, 1, 0) != COMPOSITE_OPTIONS)
        return fail(reader->error, ERROR_INVALID, "it names no subgraph");
    if (graph->depth == MAX_COMPOSITE_DEPTH)
        return fail(reader->error, ERROR_INVALID, "composites are nested more than %d deep",
                    MAX_COMPOSITE_DEPTH);
    CLEANUP(subgraph_done) Subgraph inner = {0};
    if (!open_subgraph(reader, flat_integer(&options, COMPOSITE_SUBGRAPH, 4, 0), graph->depth + 1,
                       &inner) ||
        !pass_tensors(graph, &inputs, &inner, &inner.inputs))
        return false;
    read_layers(&inner);
    return pass_tensors(&inner, &inner.outputs, graph, &outputs);
}

static void read_layer(const Subgraph *graph, const FlatTable *table)
{
    Reader *reader = graph->reader;
    FlatVector outputs = flat_vector(table, LAYER_OUTPUTS, 4);
    const char *name = listed_name(graph, &outputs, 0);
    CLEANUP(free) char *op = operator_name(reader, table);
    const TfliteRule *rule = tflite_find_rule(op);
    reader->importer->layer = name;
    if (!rule && strcmp(op, "STABLEHLO_COMPOSITE") != 0)
        refusals_add(&reader->refusals, op, name, NULL);
    else if (rule ? !convert_layer(graph, table, rule) : !inline_composite(graph, table))
        refusals_absorb(&reader->refusals, op, name, reader->error);

    for (uint32_t i = 0; i < MIN(outputs.count, MAX_LAYER_OPERANDS); i++) {
        Slot *slot = listed_slot(graph, &outputs, i);
        if (slot && slot->state == SLOT_UNSET)
            slot->state = SLOT_REFUSED;
    }
}

static bool operand_maker(const void *context, int layer, size_t operand, int *ret_maker)
{
    const Subgraph *graph = context;
    FlatTable table = flat_table_at(&graph->layers, (uint64_t)layer);
    FlatVector inputs = flat_vector(&table, LAYER_INPUTS, 4);
    if (operand >= MIN(inputs.count, MAX_LAYER_OPERANDS))
        return false;
    const Slot *slot = listed_slot(graph, &inputs, operand);
    *ret_maker = slot ? slot->maker - 1 : -1;
    return true;
}

/* A layer without outputs is there for an effect, and a second writer of a tensor for an error. */
static void find_needed(const Subgraph *graph, bool *ret_needed)
{
    for (uint32_t layer = 0; layer < graph->layers.count; layer++) {
        FlatTable table = flat_table_at(&graph->layers, layer);
        FlatVector outputs = flat_vector(&table, LAYER_OUTPUTS, 4);
        ret_needed[layer] = outputs.count == 0;
        for (uint32_t i = 0; i < MIN(outputs.count, MAX_LAYER_OPERANDS); i++) {
            Slot *slot = listed_slot(graph, &outputs, i);
            if (slot && !slot->maker)
                slot->maker = (int)layer + 1;
            else
                ret_needed[layer] = true;
        }
    }
    for (uint32_t i = 0; i < MIN(graph->outputs.count, MAX_MODEL_INPUTS + 1); i++) {
        const Slot *slot = listed_slot(graph, &graph->outputs, i);
        if (slot && slot->maker)
            ret_needed[slot->maker - 1] = true;
    }
}

static void read_layers(const Subgraph *graph)
{
    CLEANUP(free) bool *needed = must_calloc(graph->layers.count + 1, sizeof *needed);
    find_needed(graph, needed);
    int count;
    CLEANUP(free)
    int *order = order_layers((int)graph->layers.count, needed, operand_maker, graph, &count);
    for (int i = 0; i < count && !graph->reader->file.damaged; i++) {
        FlatTable layer = flat_table_at(&graph->layers, (uint64_t)order[i]);
        read_layer(graph, &layer);
    }
}

static bool read_outputs(const Subgraph *graph)
{
    Importer *importer = graph->reader->importer;
    for (uint32_t i = 0; i < graph->outputs.count; i++) {
        Slot *slot;
        TfliteTensor declared;
        if (!load_slot(graph, &graph->outputs, i, &slot) ||
            !read_declaration(graph, slot, &declared) ||
            !expect_one_scale(&slot->tensor, "it", importer->error) ||
            !tflite_unpack(importer, &slot->tensor))
            return fail_within(importer->error, "output %u", i);
        const Value *own = &declared.value;
        if (!importer_add_output(importer, &slot->tensor.value, own->name,
                                 own->shape.rank > 0 ? own->shape.dims[0] : 0))
            return false;
    }
    return true;
}

static bool read_main_subgraph(Reader *reader)
{
    CLEANUP(subgraph_done) Subgraph graph = {0};
    if (!open_subgraph(reader, 0, 0, &graph) || !read_inputs(&graph))
        return false;
    read_layers(&graph);
    return !reader->file.damaged && refusals_check(&reader->refusals, reader->error) &&
           read_outputs(&graph);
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
    reader->subgraphs = flat_tables(&model, MODEL_SUBGRAPHS);
    return read_main_subgraph(reader);
}

bool tflite_read(Importer *importer, const void *bytes, size_t size)
{
    Reader reader = {.importer = importer, .error = importer->error, .file = {bytes, size}};
    bool read = read_model(&reader);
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
