#include "formats/codecs/onnx_outline.h"

#include <math.h>
#include <string.h>

#include "ops/import/onnx/reader.h"

/* The key of a location as a file has it: field 1, with 8 bytes. */
#define LOCATION_KEY "\n\010location"

static void model_free(Onnx__ModelProto *model)
{
    onnx__model_proto__free_unpacked(model, NULL);
}
DEFINE_CLEANUP(Onnx__ModelProto, model_free)

static const char *entry_of(const Onnx__TensorProto *tensor, const char *key)
{
    for (size_t i = 0; i < tensor->n_external_data; i++)
        if (tensor->external_data[i]->key && strcmp(tensor->external_data[i]->key, key) == 0)
            return tensor->external_data[i]->value;
    return NULL;
}

static const char *base_name(const char *location)
{
    const char *name = location;
    for (const char *at = location; *at; at++)
        name = *at == '/' || *at == '\\' ? at + 1 : name;
    return name;
}

static void note_extent(json_t *file, const Onnx__TensorProto *tensor)
{
    const char *offset = entry_of(tensor, "offset"), *length = entry_of(tensor, "length");
    double end = length ? strtod(offset ?: "0", NULL) + strtod(length, NULL) : NAN;
    double known = json_get_number(file, "size", NAN);
    json_set_number(file, "size", isnan(end) || isnan(known) ? NAN : fmax(end, known));
    if (entry_of(tensor, "checksum"))
        json_object_set_new(file, "checksum", json_text(entry_of(tensor, "checksum")));
}

static bool add_data_file(json_t *files, const Onnx__TensorProto *tensor, Error *error)
{
    if (tensor->data_location != ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL)
        return true;
    const char *stated = entry_of(tensor, "location") ?: "";
    CLEANUP(json_decref) json_t *location = json_text(stated + (strncmp(stated, "./", 2) ? 0 : 2));
    const char *name = base_name(json_string_value(location));
    if (!*name || strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
        return fail(error, ERROR_INVALID, "the location \"%.200s\" of its external data is no file",
                    json_string_value(location));
    if (!json_object_get(files, name))
        json_object_set_new(files, name, json_pack("{s:O,s:i}", "location", location, "size", 0));
    json_t *file = json_object_get(files, name);
    if (!json_equal(json_object_get(file, "location"), location))
        return fail(error, ERROR_UNSUPPORTED,
                    "its data files \"%.200s\" and \"%.200s\" have one base name, and uploads have "
                    "no folders; save the model with one data file",
                    json_get_string(file, "location"), json_string_value(location));
    note_extent(file, tensor);
    return json_object_size(files) <= MAX_DATA_FILES ||
           fail(error, ERROR_TOO_LARGE, "it has more than %d data files", MAX_DATA_FILES);
}

static bool add_of_graph(json_t *files, const Onnx__GraphProto *graph, Error *error);

static bool add_of_nodes(json_t *files, Onnx__NodeProto *const *nodes, size_t count, Error *error)
{
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < nodes[i]->n_attribute; j++) {
            const Onnx__AttributeProto *attribute = nodes[i]->attribute[j];
            if ((attribute->t && !add_data_file(files, attribute->t, error)) ||
                (attribute->g && !add_of_graph(files, attribute->g, error)))
                return false;
        }
    }
    return true;
}

/* Unpacking has bounded the depth. */
static bool add_of_graph(json_t *files, const Onnx__GraphProto *graph, Error *error)
{
    for (size_t i = 0; i < graph->n_initializer; i++)
        if (!add_data_file(files, graph->initializer[i], error))
            return false;
    return add_of_nodes(files, graph->node, graph->n_node, error);
}

bool onnx_data_files(const void *bytes, size_t size, json_t **ret, Error *error)
{
    CLEANUP(json_decref) json_t *files = json_object();
    CLEANUP(model_free) Onnx__ModelProto *model = NULL;
    Error ignored;
    /* Unpacking copies the weights that a model holds itself, so most models are spared it. */
    if (memmem(bytes, size, LOCATION_KEY, strlen(LOCATION_KEY)) &&
        onnx_unpack(bytes, size, &model, &ignored)) {
        if (!add_of_graph(files, model->graph, error))
            return false;
        for (size_t i = 0; i < model->n_functions; i++)
            if (!add_of_nodes(files, model->functions[i]->node, model->functions[i]->n_node, error))
                return false;
    }
    *ret = TAKE(files);
    return true;
}

/* NULL if no axis is open. */
static json_t *open_shape(const Onnx__TensorShapeProto *stated)
{
    if (!stated)
        return json_null();
    CLEANUP(json_decref) json_t *shape = json_array();
    bool is_open = false;
    for (size_t axis = 0; axis < MIN(stated->n_dim, MAX_RANK); axis++) {
        const Onnx__TensorShapeProto__Dimension *size = stated->dim[axis];
        bool is_fixed = size->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE &&
                        size->dim_value >= 0;
        bool is_named = size->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM;
        json_array_append_new(shape, is_fixed ? json_integer(size->dim_value)
                                              : json_text(is_named ? size->dim_param : NULL));
        is_open = is_open || !is_fixed;
    }
    return is_open ? TAKE(shape) : NULL;
}

json_t *onnx_open_inputs(const void *bytes, size_t size)
{
    json_t *inputs = json_object();
    CLEANUP(model_free) Onnx__ModelProto *model = NULL;
    Error ignored;
    if (!onnx_unpack(bytes, size, &model, &ignored))
        return inputs;
    const Onnx__GraphProto *graph = model->graph;
    for (size_t i = 0; i < graph->n_input && json_object_size(inputs) < MAX_MODEL_INPUTS; i++) {
        const Onnx__TypeProto *type = graph->input[i]->type;
        if (type && type->value_case == ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE && type->tensor_type)
            json_object_set_new(inputs, graph->input[i]->name,
                                open_shape(type->tensor_type->shape));
    }
    /* Old files list their weights as inputs too. */
    for (size_t i = 0; i < graph->n_initializer; i++)
        json_object_del(inputs, graph->initializer[i]->name);
    return inputs;
}
