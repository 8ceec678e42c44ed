/* Walks an ONNX model's graph, and hands each node to its rule. */
#include "ops/import/onnx/reader.h"

#include <string.h>

#include "ops/import/lowering/refusals.h"
#include "ops/import/onnx/onnx.h"

#define MAX_NAMES (4 * MAX_MODEL_LAYERS)

typedef enum { SLOT_UNSET, SLOT_SET, SLOT_REFUSED } SlotState;

/* What is known of one of the file's names. */
typedef struct {
    SlotState state;
    Value value;
    const Onnx__TensorProto *initializer; /* loaded when it is first read */
    int maker;                            /* the node that writes it, plus 1 */
    const Onnx__NodeProto *last_reader;
    int reader_count; /* of its elements; a graph output counts too */
    char *refusal;    /* of a graph input; its readers are refused for it */
} Slot;

typedef struct {
    Importer *importer;
    Error *error;
    const Onnx__GraphProto *graph;
    int opset;
    json_t *slot_indices; /* by name */
    json_t *symbols;      /* the sizes of named dimensions */
    Slot *slots;
    int slot_count;
    int *order; /* of the nodes that are needed */
    int node_count;
    Refusals refusals;
} Reader;

static bool is_named(const char *name)
{
    return name && name[0];
}

/* Of a name that `index_names` has seen. */
static Slot *find_slot(const Reader *reader, const char *name)
{
    return &reader->slots[json_integer_value(json_object_get(reader->slot_indices, name))];
}

/* Slot 0 is for whatever has no name. */
static Slot *make_slot(Reader *reader, const char *name)
{
    if (is_named(name) && !json_object_get(reader->slot_indices, name) &&
        reader->slot_count <= MAX_NAMES) {
        json_object_set_new_nocheck(reader->slot_indices, name, json_integer(reader->slot_count));
        APPEND(reader->slots, reader->slot_count)->state = SLOT_UNSET;
    }
    return find_slot(reader, name);
}

static bool is_operator(const Onnx__NodeProto *node, const char *name)
{
    return node->op_type && strcmp(node->op_type, name) == 0;
}

static int maker_of(const void *reader, const char *name)
{
    return find_slot(reader, name)->maker - 1;
}

static void count_readers(Reader *reader)
{
    for (int i = 0; i < reader->node_count; i++) {
        const Onnx__NodeProto *node = reader->graph->node[reader->order[i]];
        for (size_t j = 0; j < node->n_input && !is_operator(node, "Shape"); j++) {
            Slot *slot = find_slot(reader, node->input[j]);
            slot->reader_count += is_named(node->input[j]);
            slot->last_reader = node;
        }
    }
}

static bool index_names(Reader *reader)
{
    const Onnx__GraphProto *graph = reader->graph;
    APPEND(reader->slots, reader->slot_count)->state = SLOT_UNSET;
    for (size_t i = 0; i < graph->n_initializer; i++)
        make_slot(reader, graph->initializer[i]->name)->initializer = graph->initializer[i];
    for (size_t i = 0; i < graph->n_input; i++)
        make_slot(reader, graph->input[i]->name);
    for (size_t i = 0; i < graph->n_output; i++)
        make_slot(reader, graph->output[i]->name)->reader_count++;
    for (size_t i = 0; i < graph->n_node; i++) {
        const Onnx__NodeProto *node = graph->node[i];
        for (size_t j = 0; j < node->n_input; j++)
            make_slot(reader, node->input[j]);
        for (size_t j = 0; j < node->n_output; j++)
            make_slot(reader, node->output[j])->maker = (int)i + 1;
    }
    reader->slots[0] = (Slot){0};
    if (graph->n_node > MAX_MODEL_LAYERS || reader->slot_count > MAX_NAMES)
        return fail(reader->error, ERROR_TOO_LARGE,
                    "the model has more than %d layers or %d tensors", MAX_MODEL_LAYERS, MAX_NAMES);
    reader->order = onnx_order_nodes(graph, maker_of, reader, &reader->node_count);
    count_readers(reader);
    return true;
}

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

static const Onnx__TypeProto__Tensor *tensor_type(const Onnx__ValueInfoProto *info)
{
    bool is_tensor = info->type && info->type->value_case == ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE;
    return is_tensor ? info->type->tensor_type : NULL;
}

/* -1 for an open one. */
static int64_t stated_size(const Onnx__TensorShapeProto__Dimension *dimension)
{
    bool stated = dimension->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE;
    return stated ? MAX(dimension->dim_value, -1) : -1;
}

static const char *symbol_of(const Onnx__TensorShapeProto__Dimension *dimension)
{
    bool named = dimension->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM;
    return named ? dimension->dim_param : NULL;
}

static void learn_symbols(Reader *reader, const Onnx__TensorShapeProto *stated, const Shape *shape)
{
    for (int axis = 0; stated && axis < MIN(shape->rank, (int)stated->n_dim); axis++)
        if (is_named(symbol_of(stated->dim[axis])))
            json_object_set_new_nocheck(reader->symbols, symbol_of(stated->dim[axis]),
                                        json_integer(shape->dims[axis]));
}

static bool read_input_shape(Reader *reader, const char *name, const Onnx__TensorShapeProto *stated,
                             Shape *ret)
{
    Importer *importer = reader->importer;
    if (!stated) {
        bool named;
        if (!importer_given_shape(importer, name, &named, ret))
            return false;
        *ret = (Shape){.rank = named ? ret->rank : importer->options.input.rank};
        if (!named && (ret->rank == 0 || importer->graph->input_count > 0))
            return fail_at(
                reader->error, ERROR_INVALID, "/input",
                "the model states no shape; give it in `inputs`, or the first input's as `input`");
        return importer_input_shape(importer, name, ~0U, ret);
    }
    int64_t dims[MAX_RANK];
    unsigned symbolic = 0;
    for (size_t axis = 0; axis < MIN(stated->n_dim, MAX_RANK); axis++) {
        dims[axis] = stated_size(stated->dim[axis]);
        if (dims[axis] >= 0)
            continue;
        symbolic |= 1U << axis;
        dims[axis] =
            json_integer_value(json_object_get(reader->symbols, symbol_of(stated->dim[axis])));
    }
    if (!importer_shape(importer, dims, stated->n_dim, ret) ||
        !importer_input_shape(importer, name, symbolic, ret))
        return false;
    learn_symbols(reader, stated, ret);
    return true;
}

static bool read_input(Reader *reader, const Onnx__ValueInfoProto *info, const char *name,
                       Value *ret)
{
    Importer *importer = reader->importer;
    const Onnx__TypeProto__Tensor *type = tensor_type(info);
    if (!type)
        return fail(reader->error, ERROR_UNSUPPORTED, "an input is not a tensor");
    DType dtype;
    Shape shape;
    return onnx_type(type->elem_type, false, &dtype, reader->error) &&
           read_input_shape(reader, name, type->shape, &shape) &&
           importer_add_input(importer, name, dtype, &shape, (Quant){0}, ret);
}

/* A symbol that `inputs` sets in one input holds in the earlier ones too. */
static bool read_given_shapes(Reader *reader)
{
    CLEANUP(json_decref) json_t *names = json_object();
    for (size_t i = 0; i < reader->graph->n_input; i++) {
        const Onnx__ValueInfoProto *info = reader->graph->input[i];
        if (find_slot(reader, info->name)->initializer || !tensor_type(info))
            continue;
        const char *name = onnx_name(reader->importer, info->name);
        bool named;
        Shape shape;
        json_object_set_new(names, name, json_true());
        if (!importer_given_shape(reader->importer, name, &named, &shape))
            return false;
        learn_symbols(reader, tensor_type(info)->shape, &shape);
    }
    return importer_check_input_names(reader->importer, names);
}

static bool read_inputs(Reader *reader)
{
    for (size_t i = 0; i < reader->graph->n_input; i++) {
        const Onnx__ValueInfoProto *info = reader->graph->input[i];
        Slot *slot = find_slot(reader, info->name);
        if (slot->initializer) /* old files list their weights as inputs too */
            continue;
        const char *name = onnx_name(reader->importer, info->name);
        if (!is_named(info->name) || slot->state != SLOT_UNSET)
            return fail(reader->error, ERROR_INVALID, "input \"%s\" has no name of its own", name);
        slot->state = read_input(reader, info, name, &slot->value) ? SLOT_SET : SLOT_REFUSED;
        if (slot->state == SLOT_SET)
            continue;
        if (reader->error->kind == ERROR_UNSUPPORTED && slot->reader_count > 0)
            slot->refusal = must_strdup(reader->error->detail);
        else
            refusals_absorb(&reader->refusals, "input", name, reader->error);
    }
    return true;
}

static bool is_default_domain(const char *domain)
{
    return !is_named(domain) || strcmp(domain, "ai.onnx") == 0;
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
        if (find_slot(reader, node->output[i])->reader_count > 0)
            return fail(error, ERROR_UNSUPPORTED, "only its first output can be used");
    if (reader->graph->n_input == 0)
        return fail(error, ERROR_UNSUPPORTED, "the model has no input");
    return true;
}

/* `*ret_ready` is false if an operand comes from a refused layer. */
static bool gather_inputs(Reader *reader, OnnxLayer *layer, bool *ret_ready)
{
    const OnnxRule *rule = layer->rule;
    *ret_ready = true;
    for (int i = 0; i < layer->input_count; i++) {
        const char *name = layer->node->input[i];
        if (!is_named(name) && i >= rule->min_inputs && rule->max_inputs != ANY_NUMBER)
            continue;
        Slot *slot = find_slot(reader, name);
        if (!load_slot(reader, slot, name))
            return false;
        *ret_ready = *ret_ready && slot->state == SLOT_SET;
        layer->inputs[i] = slot->value;
    }
    if (*ret_ready && rule->flags & RULE_FLOATS && !dtype_is_float(layer->inputs[0].dtype))
        return fail(reader->error, ERROR_UNSUPPORTED, "its input is not a float tensor");
    return true;
}

static bool store_outputs(Reader *reader, const OnnxLayer *layer)
{
    for (int i = 0; i < layer->output_count; i++) {
        const char *name = layer->node->output[i];
        if (!is_named(name) || (i > 0 && !layer->outputs[i].name))
            continue;
        Slot *slot = find_slot(reader, name);
        if (slot->state != SLOT_UNSET || slot->initializer)
            return fail(reader->error, ERROR_INVALID, "\"%s\" is written twice",
                        onnx_name(reader->importer, name));
        slot->value = layer->outputs[i];
        slot->value.name = onnx_name(reader->importer, name);
        slot->value.exclusive = slot->value.exclusive && slot->reader_count == 1;
        slot->state = SLOT_SET;
    }
    return true;
}

static bool convert_node(Reader *reader, const Onnx__NodeProto *node, const OnnxRule *rule)
{
    if (!check_node(reader, node, rule))
        return false;
    /* A converter may write all the outputs that its operator can have. */
    CLEANUP(free)
    Value *values = must_calloc(node->n_input + MAX(node->n_output, 4), sizeof *values);
    const Slot *first = find_slot(reader, node->output[0]);
    OnnxLayer layer = {
        .importer = reader->importer,
        .rule = rule,
        .node = node,
        .opset = reader->opset,
        .inputs = values,
        .input_count = (int)node->n_input,
        .outputs = values + node->n_input,
        .output_count = rule->flags & RULE_SEVERAL_OUTPUTS ? (int)node->n_output : 1,
        .sole_reader = first->reader_count == 1 ? first->last_reader : NULL,
    };
    for (size_t i = 0; i < MIN(node->n_output, 32); i++)
        layer.outputs_read |= (uint32_t)(find_slot(reader, node->output[i])->reader_count > 0) << i;
    reader->importer->layer_quant = (Quant){0};
    bool ready;
    if (!gather_inputs(reader, &layer, &ready))
        return false;
    return !ready || (rule->convert(&layer) && onnx_check_attributes(&layer) &&
                      store_outputs(reader, &layer));
}

static void read_node(Reader *reader, const Onnx__NodeProto *node)
{
    Importer *importer = reader->importer;
    const char *name =
        onnx_name(importer, is_named(node->name) || !node->n_output ? node->name : node->output[0]);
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
        Slot *slot = find_slot(reader, node->output[i]);
        if (!is_named(node->output[i]))
            continue;
        if (slot->state == SLOT_UNSET)
            slot->state = SLOT_REFUSED;
    }
}

static bool read_output(Reader *reader, const Onnx__ValueInfoProto *info, const char *name)
{
    Importer *importer = reader->importer;
    Slot *slot = find_slot(reader, info->name);
    if (!load_slot(reader, slot, info->name))
        return false;
    if (slot->state != SLOT_SET)
        return fail(reader->error, ERROR_INVALID, "no layer gives it a value");
    Value value = slot->value;
    const Onnx__TypeProto__Tensor *type = tensor_type(info);
    DType dtype = value.dtype;
    if (type && type->elem_type != 0 && !onnx_type(type->elem_type, false, &dtype, reader->error))
        return false;
    if (dtype != value.dtype)
        return fail(reader->error, ERROR_INVALID, "it is stated to be %s, but is %s",
                    dtype_name(dtype), dtype_name(value.dtype));
    bool has_axes = type && type->shape && type->shape->n_dim > 0;
    return importer_add_output(importer, &value, name,
                               has_axes ? stated_size(type->shape->dim[0]) : 0);
}

static bool read_graph(Reader *reader)
{
    const Onnx__GraphProto *graph = reader->graph;
    if (graph->n_sparse_initializer > 0)
        return fail(reader->error, ERROR_UNSUPPORTED, "the model has sparse initializers");
    bool read = index_names(reader) && read_given_shapes(reader) && read_inputs(reader);
    for (int i = 0; read && i < reader->node_count; i++)
        read_node(reader, graph->node[reader->order[i]]);
    if (!refusals_check(&reader->refusals, reader->error) || !read)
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
    Reader reader = {
        .importer = importer,
        .error = importer->error,
        .graph = model->graph,
        .slot_indices = json_object(),
        .symbols = json_object(),
    };
    importer->plain_codes = true;
    bool read = read_opset(model, &reader.opset, reader.error) && read_graph(&reader);
    for (int i = 0; i < reader.slot_count; i++)
        free(reader.slots[i].refusal);
    free(reader.slots);
    free(reader.order);
    json_decref(reader.slot_indices);
    json_decref(reader.symbols);
    refusals_done(&reader.refusals);
    onnx__model_proto__free_unpacked(model, NULL);
    return read;
}
