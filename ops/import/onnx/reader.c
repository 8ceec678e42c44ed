/* Walks an ONNX model's graph, and hands each node to its rule. */
#include "ops/import/onnx/reader.h"

#include <string.h>

#include "ops/import/onnx/onnx.h"
#include "ops/import/onnx/scope.h"

/* A converter may write all the outputs that its operator can have. */
#define MAX_OPTIONAL_OUTPUTS 4

struct OnnxReader {
    Importer *importer;
    Error *error;
    const Scope *scope;
    int opset;
    Refusals refusals;
};
typedef struct OnnxReader Reader;

static bool load_slot(Reader *reader, Slot *slot, const char *name)
{
    if (slot->refusal)
        return fail(reader->error, ERROR_UNSUPPORTED, "%s", slot->refusal);
    if (slot->state != SLOT_UNSET)
        return true;
    if (!slot->initializer)
        return fail(reader->error, ERROR_INVALID, "\"%s\" is read before it has a value",
                    onnx_name(reader->importer, name));
    if (!onnx_constant(reader->importer, slot->initializer, &slot->value))
        return false;
    slot->state = SLOT_SET;
    return true;
}

static bool is_default_domain(const char *domain)
{
    return !onnx_is_named(domain) || strcmp(domain, "ai.onnx") == 0;
}

/* What can be told without the operands, which may come from a refused layer. */
static bool check_node(const Reader *reader, const Onnx__NodeProto *node, const OnnxRule *rule)
{
    Error *error = reader->error;
    if (is_default_domain(node->domain) &&
        (reader->opset < 1 || reader->opset > LAST_OPSET ||
         (reader->opset < FIRST_OPSET && rule->flags & RULE_FROM_FIRST_OPSET)))
        return fail(error, ERROR_UNSUPPORTED, "opset %d is not among %d to %d", reader->opset,
                    FIRST_OPSET, LAST_OPSET);
    if (node->n_input < (size_t)rule->min_inputs || node->n_input > (size_t)rule->max_inputs ||
        node->n_output < 1 || node->n_output > MAX_LAYER_OPERANDS)
        return fail(error, ERROR_UNSUPPORTED, "it has %zu inputs and %zu outputs", node->n_input,
                    node->n_output);
    for (size_t i = 1; i < node->n_output && !(rule->flags & RULE_SEVERAL_OUTPUTS); i++)
        if (scope_slot(reader->scope, node->output[i])->is_needed)
            return fail(error, ERROR_UNSUPPORTED, "only its first output can be used");
    return true;
}

/* `*ret_ready` is false if an operand comes from a refused layer. */
static bool gather_inputs(Reader *reader, OnnxLayer *layer, bool *ret_ready)
{
    const OnnxRule *rule = layer->rule;
    *ret_ready = true;
    for (int i = 0; i < layer->input_count; i++) {
        const char *name = layer->node->input[i];
        if (!onnx_is_named(name) && i >= rule->min_inputs && rule->max_inputs != ANY_NUMBER)
            continue;
        Slot *slot = scope_slot(reader->scope, name);
        if (!load_slot(reader, slot, name))
            return false;
        *ret_ready = *ret_ready && slot->state == SLOT_SET;
        layer->inputs[i] = slot->value;
        bool stays_packed =
            i < 2 && rule->flags & (i == 0 ? RULE_FIRST_PACKED : RULE_SECOND_PACKED);
        if (!stays_packed && !lower_unpack(reader->importer, &slot->value, &layer->inputs[i]))
            return false;
    }
    if (*ret_ready && rule->flags & RULE_FLOATS && !dtype_is_float(layer->inputs[0].dtype))
        return fail(reader->error, ERROR_UNSUPPORTED, "its input is not a float tensor");
    return true;
}

static bool store_outputs(Reader *reader, const OnnxLayer *layer)
{
    for (int i = 0; i < layer->output_count; i++) {
        const char *name = layer->node->output[i];
        if (!onnx_is_named(name) || !layer->outputs[i].name)
            continue;
        Slot *slot = scope_slot(reader->scope, name);
        if (slot->state != SLOT_UNSET || slot->initializer)
            return fail(reader->error, ERROR_INVALID, "\"%s\" is written twice",
                        onnx_name(reader->importer, name));
        slot->value = layer->outputs[i];
        slot->value.name = onnx_name(reader->importer, name);
        /* One of several outputs may have gone into another. */
        slot->value.exclusive &= slot->reader_count == 1 && layer->outputs_read == 1;
        slot->state = SLOT_SET;
    }
    return true;
}

static bool cast_all(Importer *importer, Value *values, int count, DType from, DType to)
{
    for (Value *value = values; value < values + count; value++)
        if (value->name && value->dtype == from && !lower_cast(importer, value, to, value))
            return false;
    return true;
}

static bool convert_layer(OnnxLayer *layer)
{
    Importer *importer = layer->importer;
    if (!(layer->rule->flags & RULE_IN_F32) || layer->inputs[0].dtype != DTYPE_F16)
        return layer->rule->convert(layer);
    return cast_all(importer, layer->inputs, layer->input_count, DTYPE_F16, DTYPE_F32) &&
           layer->rule->convert(layer) &&
           cast_all(importer, layer->outputs, layer->output_count, DTYPE_F32, DTYPE_F16);
}

static bool convert_node(Reader *reader, const Onnx__NodeProto *node, const OnnxRule *rule)
{
    if (!check_node(reader, node, rule))
        return false;
    size_t count = node->n_input + MAX(node->n_output, MAX_OPTIONAL_OUTPUTS);
    CLEANUP(free) Value *values = must_calloc(count, sizeof *values);
    OnnxLayer layer = {
        .importer = reader->importer,
        .rule = rule,
        .node = node,
        .opset = reader->opset,
        .inputs = values,
        .input_count = (int)node->n_input,
        .outputs = values + node->n_input,
        .output_count = rule->flags & RULE_SEVERAL_OUTPUTS ? (int)node->n_output : 1,
        .reader = reader,
    };
    for (size_t i = 0; i < MIN(node->n_output, 32); i++)
        layer.outputs_read |= (uint32_t)(scope_slot(reader->scope, node->output[i])->is_needed)
                              << i;
    reader->importer->layer_quant = (Quant){0};
    bool ready;
    if (!gather_inputs(reader, &layer, &ready))
        return false;
    return !ready || (convert_layer(&layer) && onnx_check_attributes(&layer) &&
                      store_outputs(reader, &layer));
}

static void read_node(Reader *reader, const Onnx__NodeProto *node)
{
    Importer *importer = reader->importer;
    const char *name = onnx_name(
        importer, onnx_is_named(node->name) || !node->n_output ? node->name : node->output[0]);
    bool foreign = !is_default_domain(node->domain);
    CLEANUP(free)
    char *op = must_format("%s%s%s", foreign ? onnx_name(importer, node->domain) : "",
                           foreign ? "." : "", onnx_name(importer, node->op_type));
    const OnnxRule *rule = onnx_find_rule(op);
    importer->layer = name;
    if (!rule)
        refusals_add(&reader->refusals, op, name, NULL);
    else if (!convert_node(reader, node, rule))
        refusals_absorb(&reader->refusals, op, name, reader->error);
    for (size_t i = 0; i < node->n_output; i++) {
        Slot *slot = scope_slot(reader->scope, node->output[i]);
        if (onnx_is_named(node->output[i]) && slot->state == SLOT_UNSET)
            slot->state = SLOT_REFUSED;
    }
}

static void read_nodes(Reader *reader)
{
    const Scope *scope = reader->scope;
    for (int i = 0; i < scope->node_count; i++)
        read_node(reader, scope->graph->node[scope->order[i]]);
}

bool onnx_read_branch(OnnxLayer *layer, const Onnx__GraphProto *branch)
{
    Reader *reader = layer->reader;
    if (!branch || branch->n_input > 0 || branch->n_output != (size_t)layer->output_count)
        return fail(reader->error, ERROR_INVALID, "its branch must have no input and %d outputs",
                    layer->output_count);
    CLEANUP(scope_done) Scope scope = {branch, reader->scope};
    if (!scope_open(reader->importer, &scope))
        return false;
    reader->scope = &scope;
    read_nodes(reader);
    reader->scope = scope.outer;
    for (int i = 0; i < layer->output_count; i++) {
        Slot *slot = scope_slot(&scope, branch->output[i]->name);
        if (!load_slot(reader, slot, branch->output[i]->name))
            return false;
        layer->outputs[i] = slot->value;
    }
    return true;
}

static bool read_output(Reader *reader, const Onnx__ValueInfoProto *info, const char *name)
{
    Importer *importer = reader->importer;
    Slot *slot = scope_slot(reader->scope, info->name);
    if (!load_slot(reader, slot, info->name))
        return false;
    if (slot->state != SLOT_SET)
        return fail(reader->error, ERROR_INVALID, "no layer gives it a value");
    Value value;
    importer->layer = name;
    if (!lower_unpack(importer, &slot->value, &value))
        return false;
    const Onnx__TypeProto__Tensor *type = onnx_tensor_type(info);
    DType dtype = value.dtype;
    if (type && type->elem_type != 0 && !onnx_type(type->elem_type, false, &dtype, reader->error))
        return false;
    if (dtype != value.dtype)
        return fail(reader->error, ERROR_INVALID, "it is stated to be %s, but is %s",
                    dtype_name(dtype), dtype_name(value.dtype));
    bool has_axes = type && type->shape && type->shape->n_dim > 0;
    return importer_add_output(importer, &value, name,
                               has_axes ? onnx_stated_size(type->shape->dim[0]) : 0);
}

static bool read_graph(Reader *reader)
{
    const Onnx__GraphProto *graph = reader->scope->graph;
    onnx_read_inputs(reader->importer, reader->scope, &reader->refusals);
    read_nodes(reader);
    if (!refusals_check(&reader->refusals, reader->error))
        return false;
    for (size_t i = 0; i < graph->n_output; i++) {
        const char *name = onnx_name(reader->importer, graph->output[i]->name);
        if (!read_output(reader, graph->output[i], name))
            return fail_within(reader->error, "output \"%s\"", name);
    }
    return true;
}

/* A model made only of other domains' operators has none, and is refused for those. */
static bool read_opset(const Onnx__ModelProto *model, int *ret, Error *error)
{
    if (model->n_opset_import == 0)
        return fail(error, ERROR_SYNTAX, "the ONNX model states no opset: it may be truncated");
    *ret = 0;
    for (size_t i = 0; i < model->n_opset_import; i++)
        if (is_default_domain(model->opset_import[i]->domain))
            *ret = (int)CLAMP(model->opset_import[i]->version, 0, INT32_MAX);
    return true;
}

bool onnx_read(Importer *importer, const void *bytes, size_t size)
{
    Onnx__ModelProto *model;
    if (!onnx_unpack(bytes, size, &model, importer->error))
        return false;
    Scope scope = {model->graph};
    Reader reader = {importer, importer->error, &scope};
    importer->plain_codes = true;
    bool read = read_opset(model, &reader.opset, reader.error) && scope_open(importer, &scope) &&
                read_graph(&reader);
    scope_done(&scope);
    refusals_done(&reader.refusals);
    onnx__model_proto__free_unpacked(model, NULL);
    return read;
}
