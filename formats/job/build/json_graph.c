/* Builds a JSON graph. A declared tensor's role, and with it its order of axes and its type, is
 * known only when a layer first reads it. */
#include "formats/job/build/json_graph.h"

#include <string.h>

#include "formats/job/build/build.h"
#include "ops/networks/operands.h"

typedef struct {
    const Build *build;
    Graph *graph;
    json_t *declarations; /* the inputs and then the constants, as they lie in the graph */
    bool *settled;        /* for each of those */
} GraphReader;

static bool declared_dtype(const json_t *declaration, DType *ret)
{
    const json_t *name = json_object_get(declaration, "dtype");
    int dtype;
    Error ignored;
    if (!name || !read_choice(name, ANY_DTYPE_CHOICES, &dtype, &ignored))
        return false;
    *ret = (DType)dtype;
    return true;
}

static bool fail_in_declaration(const GraphReader *reader, int index, Error *error)
{
    int inputs = reader->graph->input_count;
    return fail_under(error, "/graph/%s/%d", index < inputs ? "inputs" : "constants",
                      index < inputs ? index : index - inputs);
}

static bool declare(GraphReader *reader, const char *key, TensorKind kind, Error *error)
{
    size_t position;
    json_t *declaration;
    json_array_foreach (json_object_get(reader->build->job->graph, key), position, declaration) {
        Tensor tensor = {.name = (char *)json_get_string(declaration, "name"),
                         .kind = kind,
                         .dtype = reader->build->dtype,
                         .shape = tensor_spec_of(declaration).shape};
        declared_dtype(declaration, &tensor.dtype);
        int index;
        if (!graph_add_tensor(reader->graph, &tensor, &index, error))
            return fail_under(error, "/graph/%s/%zu", key, position);
        json_array_append(reader->declarations, declaration);
    }
    return true;
}

/* Not the operator's own description, which needs parameters that the weights may supply. */
static TensorRole role_in_slot(const Operator *op, int slot)
{
    InputUse use = operator_use(op, slot);
    if (use == USE_WEIGHTS || use == USE_PACKED)
        return ROLE_WEIGHTS;
    return use == USE_BIAS ? ROLE_BIAS : ROLE_ACTIVATION;
}

/* What the layer needs there, for a tensor that declares no type. */
static DType usual_dtype(const Graph *graph, const Node *node, int slot)
{
    DType own = node_input(graph, node, slot)->dtype, first = node_input(graph, node, 0)->dtype;
    InputUse use = operator_use(node->op, slot);
    if (slot == 0)
        return use == USE_CONDITION && !dtype_is_integer(own) ? DTYPE_BOOL : own;
    if (use == USE_BIAS && dtype_is_quantized(first))
        return DTYPE_I32;
    if (use == USE_PACKED)
        return DTYPE_QASYMM8;
    Operand operand;
    Error ignored; /* it may need parameters that the weights will supply */
    return node_describe_operand(graph, node, slot, &operand, &ignored) && operand.name
               ? operand.dtype
               : own;
}

static bool settle(GraphReader *reader, const Node *node, int slot, Error *error)
{
    int index = node->inputs[slot];
    if (index == NO_TENSOR || (size_t)index >= json_array_size(reader->declarations))
        return true;
    Tensor *tensor = &reader->graph->tensors[index];
    TensorRole role = role_in_slot(node->op, slot);
    if (reader->settled[index]) {
        if (role == tensor->role || tensor->shape.rank != 4)
            return true;
        error_set(error, ERROR_INVALID, "", "\"%s\" is read both as weights and as an activation",
                  tensor->name);
        return fail_under(error, "/inputs/%d", slot);
    }
    reader->settled[index] = true;
    tensor->role = role;
    if (!member_given(json_array_get(reader->declarations, (size_t)index), "dtype"))
        tensor->dtype = usual_dtype(reader->graph, node, slot);
    if (role != ROLE_ACTIVATION)
        return true;
    tensor->shape = shape_from_layout(&tensor->shape, reader->graph->layout);
    return tensor->kind != TENSOR_INPUT || tensor->shape.rank < 2 ||
           apply_batch(reader->build->job, node->op, &tensor->shape, error);
}

/* Operators point into an operator job. */
static bool fail_in_layer(size_t position, const char *name, Error *error)
{
    error_prefix(error, "layer \"%s\"", name);
    if (strcmp(error->pointer, "/batch") == 0)
        return false;
    if (strcmp(error->pointer, "/dtype") == 0)
        error->pointer[0] = '\0';
    if (strcmp(error->pointer, "/input") == 0 || strncmp(error->pointer, "/input/", 7) == 0 ||
        strncmp(error->pointer, "/tensors", 8) == 0)
        error_set(error, error->kind, "/inputs", "%s", error->detail);
    return fail_under(error, "/graph/layers/%zu", position);
}

static bool add_layer(GraphReader *reader, const json_t *layer, Error *error)
{
    Graph *graph = reader->graph;
    Node node = {.name = (char *)json_get_string(layer, "name")};
    if (graph_find_tensor(graph, node.name) != NO_TENSOR)
        return fail_at(error, ERROR_INVALID, "/name", "generated weights have that name");
    if (!operator_find(json_get_string(layer, "op"), &node.op, error) ||
        !params_read(node.op, json_object_get(layer, "params"), graph->layout, &node.params, error))
        return false;
    size_t slot;
    json_t *name;
    json_array_foreach (json_object_get(layer, "inputs"), slot, name) {
        node.inputs[node.input_count++] =
            json_is_string(name) ? graph_find_tensor(graph, json_string_value(name)) : NO_TENSOR;
        if (!settle(reader, &node, (int)slot, error))
            return false;
    }
    follow_batch(reader->build->job, graph, &node);
    int output;
    return node_add_missing_weights(graph, &node, error) &&
           graph_add_node(graph, &node, &output, error);
}

static bool add_layers(GraphReader *reader, Error *error)
{
    const json_t *form = reader->build->job->graph;
    size_t position;
    json_t *entry;
    json_array_foreach (json_object_get(form, "layers"), position, entry)
        if (!add_layer(reader, entry, error))
            return fail_in_layer(position, json_get_string(entry, "name"), error);
    json_array_foreach (json_object_get(form, "outputs"), position, entry) {
        int output = graph_find_tensor(reader->graph, json_string_value(entry));
        if (graph_is_output(reader->graph, output)) {
            error_set(error, ERROR_INVALID, "", "the output %s is listed twice",
                      value_text(entry).text);
            return fail_under(error, "/graph/outputs/%zu", position);
        }
        graph_add_output(reader->graph, output);
    }
    return true;
}

static bool fill_declared(const GraphReader *reader, Error *error)
{
    size_t index;
    json_t *declaration;
    json_array_foreach (reader->declarations, index, declaration) {
        TensorSpec spec = tensor_spec_of(declaration);
        if (!reader->settled[index])
            error_set(error, ERROR_INVALID, "/name", "no layer reads \"%s\"",
                      json_get_string(declaration, "name"));
        else if (apply_tensor_spec(reader->build, reader->graph, (int)index, &spec, error))
            continue;
        return fail_in_declaration(reader, (int)index, error);
    }
    return true;
}

bool build_json_graph(const Build *build, Graph **ret, Error *error)
{
    CLEANUP(graph_free) Graph *graph = graph_new(build->job->layout);
    CLEANUP(json_decref) json_t *declarations = json_array();
    GraphReader reader = {build, graph, declarations};
    if (!declare(&reader, "inputs", TENSOR_INPUT, error) ||
        !declare(&reader, "constants", TENSOR_CONSTANT, error))
        return false;
    CLEANUP(free) bool *settled = must_calloc((size_t)graph->tensor_count, sizeof *settled);
    reader.settled = settled;
    if (!add_layers(&reader, error) || !fill_declared(&reader, error))
        return false;
    *ret = TAKE(graph);
    return true;
}
