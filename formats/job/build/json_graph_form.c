/* Checks how a JSON graph is written, before any shape is known. */
#include "formats/job/build/json_graph.h"
#include "formats/job/request.h"
#include "formats/job/tensors.h"

const Choice TENSOR_DTYPE_CHOICES[] = {{"int32", DTYPE_I32}, {"i32", DTYPE_I32},
                                       {"int64", DTYPE_I64}, {"i64", DTYPE_I64},
                                       {"bool", DTYPE_BOOL}, {NULL}};

static json_t *list_schema(json_t *items, int max_count)
{
    return json_pack("{s:s,s:o,s:i}", "type", "array", "items", items, "maxItems", max_count);
}

static json_t *declarations_schema(const Field *field)
{
    json_t *schema = fields_schema(TENSOR_FIELDS);
    json_t *properties = json_object_get(schema, "properties");
    json_object_del(properties, "tolerance");
    json_object_set_new(json_object_get(properties, "shape"), "description",
                        json_string("An activation's is in the layout's order."));
    json_object_set_new(properties, "name", field_string.schema(field));
    json_object_set_new(
        properties, "dtype",
        json_pack("{s:s,s:s}", "type", "string", "description",
                  "One of the job's types, int32, int64 or bool. The default is what its first "
                  "reader needs, else the job's."));
    json_object_set_new(schema, "required", json_pack("[s,s]", "name", "shape"));
    return list_schema(schema, (int)field->max);
}

static json_t *names_schema(const Field *field)
{
    return list_schema(json_pack("{s:[s,s]}", "type", "string", "null"), (int)field->max);
}

typedef struct {
    const char *name, *op;
    json_t *inputs, *params;
} LayerForm;

static const Field LAYER_FIELDS[] = {
    {"name", &field_string, offsetof(LayerForm, name),
     "Of the layer and its output. The default is the operator's, with the layer's index."},
    {"op", &field_string, offsetof(LayerForm, op), "An operator of /v1/ops.", .required = true},
    {"inputs", JSON_WITH_SCHEMA(names_schema), offsetof(LayerForm, inputs),
     "Tensors, by name. The default is the layer before. Weights left out are generated.",
     .max = MAX_NODE_INPUTS},
    {"params", JSON_WITH_SCHEMA(any_object_schema), offsetof(LayerForm, params), "The operator's."},
    {NULL},
};

static json_t *layers_schema(const Field *field)
{
    return list_schema(fields_schema(LAYER_FIELDS), (int)field->max);
}

typedef struct {
    json_t *inputs, *constants, *layers, *outputs;
} GraphForm;

static const Field GRAPH_FIELDS[] = {
    {"inputs", JSON_WITH_SCHEMA(declarations_schema), offsetof(GraphForm, inputs),
     "Tensors that may differ from run to run.", .required = true, .max = MAX_GRAPH_INPUTS},
    {"constants", JSON_WITH_SCHEMA(declarations_schema), offsetof(GraphForm, constants),
     "Tensors that may be folded and repacked.", .max = MAX_GRAPH_CONSTANTS},
    {"layers", JSON_WITH_SCHEMA(layers_schema), offsetof(GraphForm, layers),
     "In the order in which they run.", .required = true, .max = MAX_NODES},
    {"outputs", JSON_WITH_SCHEMA(names_schema), offsetof(GraphForm, outputs),
     "Layers, by name. The default is the last one.", .max = MAX_GRAPH_OUTPUTS},
    {NULL},
};

json_t *json_graph_schema(const Field *field)
{
    (void)field;
    return fields_schema(GRAPH_FIELDS);
}

typedef struct {
    json_t *defined; /* {name: whether it is a layer}, so far */
    json_t *latest;  /* the name that a layer reads by default */
} Scope;

typedef bool EntryReader(Scope *scope, json_t *entry, size_t index, json_t **ret, Error *error);

static bool define_name(Scope *scope, const json_t *name, bool is_layer, Error *error)
{
    if (json_string_length(name) < 1 || json_string_length(name) > MAX_TENSOR_NAME_BYTES)
        return fail_at(error, ERROR_INVALID, "/name", "expected a name of 1 to %d bytes, got %s",
                       MAX_TENSOR_NAME_BYTES, value_text(name).text);
    if (json_object_get(scope->defined, json_string_value(name)))
        return fail_at(error, ERROR_INVALID, "/name", "the name \"%s\" is used twice",
                       json_string_value(name));
    json_object_set_new(scope->defined, json_string_value(name), json_boolean(is_layer));
    return true;
}

static bool read_declared_dtype(const json_t *value, json_t *declaration, Error *error)
{
    int dtype;
    if (!value || json_is_null(value))
        return true;
    if (read_choice(value, TENSOR_DTYPE_CHOICES, &dtype, error))
        json_object_set_new(declaration, "dtype",
                            json_string(choice_name(TENSOR_DTYPE_CHOICES, dtype)));
    else if (read_choice(value, DTYPE_CHOICES, &dtype, error))
        json_object_set_new(declaration, "dtype", json_string(dtype_name((DType)dtype)));
    else
        return fail_at(error, ERROR_INVALID, "/dtype",
                       "dtype: %s (int32, int64 and bool are taken too)", error->detail);
    return true;
}

static bool read_declaration(Scope *scope, json_t *entry, size_t index, json_t **ret, Error *error)
{
    (void)index;
    if (!json_is_object(entry))
        return fail(error, ERROR_INVALID, "expected an object with a name and a shape, got %s",
                    value_text(entry).text);
    CLEANUP(json_decref) json_t *rest = json_copy(entry);
    CLEANUP(json_decref) json_t *spec = NULL;
    json_object_del(rest, "name");
    json_object_del(rest, "dtype");
    json_t *name = json_object_get(entry, "name");
    if (!define_name(scope, name, false, error) || !tensor_spec_complete(rest, &spec, error))
        return false;
    if (!member_given(spec, "shape"))
        return fail_at(error, ERROR_INVALID, "/shape", "\"%s\" needs a shape",
                       json_string_value(name));
    CLEANUP(json_decref) json_t *declaration = json_pack("{s:O}", "name", name);
    json_object_update(declaration, spec);
    if (!read_declared_dtype(json_object_get(entry, "dtype"), declaration, error))
        return false;
    if (!scope->latest)
        scope->latest = name;
    *ret = TAKE(declaration);
    return true;
}

static bool read_reference(Scope *scope, json_t *entry, size_t index, json_t **ret, Error *error)
{
    bool left_out = json_is_null(entry) && index > 0;
    if (!left_out && !json_is_string(entry))
        return fail(error, ERROR_INVALID, "expected a name, got %s", value_text(entry).text);
    if (left_out || json_object_get(scope->defined, json_string_value(entry))) {
        *ret = json_incref(entry);
        return true;
    }
    CLEANUP(free) const char **names = NULL;
    size_t count = 0;
    const char *name;
    json_t *is_layer;
    json_object_foreach (scope->defined, name, is_layer)
        *APPEND(names, count) = name;
    return fail(error, ERROR_INVALID,
                "%s is no input, constant or earlier layer; did you mean \"%s\"?",
                value_text(entry).text, nearest_name(json_string_value(entry), names, count));
}

static bool read_output(Scope *scope, json_t *entry, size_t index, json_t **ret, Error *error)
{
    (void)index;
    json_t *is_layer =
        json_is_string(entry) ? json_object_get(scope->defined, json_string_value(entry)) : NULL;
    if (json_is_false(is_layer))
        return fail(error, ERROR_INVALID, "%s is not a layer", value_text(entry).text);
    return read_reference(scope, entry, 0, ret, error);
}

/* Sets `key` of `completed`, which owns what was read even on failure. */
static bool read_list(Scope *scope, const char *key, json_t *list, size_t min_count,
                      size_t max_count, EntryReader *read, json_t *completed, Error *error)
{
    json_t *entries = json_array(), *entry, *read_entry;
    json_object_set_new(completed, key, entries);
    if (!json_is_array(list) || json_array_size(list) < min_count ||
        json_array_size(list) > max_count) {
        error_set(error, ERROR_INVALID, "", "%s: expected a list of %zu to %zu, got %s", key,
                  min_count, max_count, value_text(list).text);
        return fail_under(error, "/%s", key);
    }
    size_t index;
    json_array_foreach (list, index, entry) {
        if (!read(scope, entry, index, &read_entry, error))
            return fail_under(error, "/%s/%zu", key, index);
        json_array_append_new(entries, read_entry);
    }
    return true;
}

static json_t *as_list(json_t *names, json_t *fallback)
{
    if (!names || json_is_string(names))
        return json_pack("[O]", names ? names : fallback);
    return json_incref(names);
}

static bool read_layer(Scope *scope, json_t *entry, size_t index, json_t **ret, Error *error)
{
    LayerForm form = {0};
    const Operator *op;
    json_t *params;
    if (!fields_read(LAYER_FIELDS, entry, &form, error))
        return false;
    if (!operator_find(form.op, &op, error))
        return fail_instead_at(error, "/op");
    json_t *name = form.name ? json_string(form.name) : json_sprintf("%s_%zu", op->name, index);
    CLEANUP(json_decref) json_t *layer = json_pack("{s:o,s:s}", "name", name, "op", op->name);
    CLEANUP(json_decref) json_t *inputs = as_list(form.inputs, scope->latest);
    if (!read_list(scope, "inputs", inputs, 1, (size_t)op->max_inputs, read_reference, layer,
                   error) ||
        !params_complete(op, form.params, &params, error))
        return fail_within(error, "layer \"%.200s\"", json_string_value(name));
    json_object_set_new(layer, "params", params);
    if (!define_name(scope, name, true, error))
        return false;
    scope->latest = name;
    *ret = TAKE(layer);
    return true;
}

bool json_graph_complete(const json_t *graph, json_t **ret, Error *error)
{
    GraphForm form = {0};
    if (!fields_read(GRAPH_FIELDS, graph, &form, error))
        return fail_within(error, "graph");
    CLEANUP(json_decref) json_t *defined = json_object();
    CLEANUP(json_decref) json_t *completed = json_object();
    Scope scope = {defined};
    if (!read_list(&scope, "inputs", form.inputs, 1, MAX_GRAPH_INPUTS, read_declaration, completed,
                   error))
        return false;
    if (form.constants && !read_list(&scope, "constants", form.constants, 0, MAX_GRAPH_CONSTANTS,
                                     read_declaration, completed, error))
        return false;
    if (!read_list(&scope, "layers", form.layers, 1, MAX_NODES, read_layer, completed, error))
        return false;
    CLEANUP(json_decref) json_t *outputs = as_list(form.outputs, scope.latest);
    if (!read_list(&scope, "outputs", outputs, 1, MAX_GRAPH_OUTPUTS, read_output, completed, error))
        return false;
    *ret = TAKE(completed);
    return true;
}
