#include "formats/job/layers_of.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "formats/job/request.h"
#include "ops/networks/operands.h"

static json_t *shape_shown(const Graph *graph, const Tensor *tensor)
{
    Shape shape = shape_in_layout(&tensor->shape, tensor_layout(graph, tensor));
    return shape_json(&shape);
}

/* The further activations whose shapes an operator job would not assume. */
static json_t *operand_shapes(const Graph *graph, const Node *node)
{
    json_t *tensors = json_object();
    for (int slot = 1; slot < node->input_count; slot++) {
        const Tensor *input = node_input(graph, node, slot);
        Operand usual;
        Error ignored;
        if (!input || !node_describe_operand(graph, node, slot, &usual, &ignored))
            continue;
        char numbered[24];
        snprintf(numbered, sizeof numbered, "input%d", slot + 1);
        if (usual.name ? !shape_equal(&usual.shape, &input->shape) : node->op->part != NULL) {
            Tensor operand = {.role = usual.role, .shape = input->shape};
            json_object_set_new(tensors, usual.name ? usual.name : numbered,
                                json_pack("{s:o}", "shape", shape_shown(graph, &operand)));
        }
    }
    return tensors;
}

static json_t *layer_job(const Graph *graph, const Node *node, const json_t *body)
{
    const Tensor *input = node_input(graph, node, 0);
    Params params = node->params;
    params.bias = node_input(graph, node, INPUT_BIAS);
    json_t *job = json_pack(
        "{s:s,s:s,s:s,s:o,s:o}", "op", node->op->name, "dtype", dtype_name(input->dtype), "layout",
        choice_name(LAYOUT_CHOICES, (int)graph->layout), "input", shape_shown(graph, input),
        "params", params_write(node->op, &params, graph->layout));
    CLEANUP(json_decref) json_t *tensors = operand_shapes(graph, node);
    if (json_object_size(tensors))
        json_object_set(job, "tensors", tensors);

    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)body, key, value)
        if (text_has_word("seed device tune conv_method storage measure verify profile keep versus "
                          "tags timeout_s priority lease kernel",
                          key))
            json_object_set(job, key, value);
    return job;
}

/* In a network, a layer that the method cannot run falls back; as a job it would be refused. */
static void fall_back_from_conv_method(json_t *body)
{
    CLEANUP(job_free) Job *job = NULL;
    CLEANUP(graph_free) Graph *graph = NULL;
    Error error;
    if (member_given(body, "conv_method") && job_parse(body, &job, &error) &&
        !job_build(job, NULL, BUILD_SHAPES, NULL, &graph, &error) &&
        strcmp(error.pointer, "/conv_method") == 0)
        json_object_del(body, "conv_method");
}

static void add_distinct(json_t *jobs, json_t *seen, json_t *job)
{
    CLEANUP(free) char *text = json_dumps(job, JSON_COMPACT);
    if (text && !json_object_get(seen, text)) {
        json_object_set_new(seen, text, json_true());
        fall_back_from_conv_method(job);
        json_array_append(jobs, job);
    }
    json_decref(job);
}

/* A file's decomposed and quantized layers are recognised by their constants' values. A conversion
 * to 8 bits recognises none, and would run the network. */
static BuildDepth depth_for(const Job *network)
{
    return job_is_upload(network) && !dtype_is_quantized(network->dtype) ? BUILD_DATA
                                                                         : BUILD_SHAPES;
}

bool layers_of(const json_t *body, const char *op, const json_t *files, json_t **ret_jobs,
               Error *error)
{
    const Operator *wanted = NULL;
    if (op && !operator_find(op, &wanted, error))
        return fail_instead_at(error, "/op");
    CLEANUP(job_free) Job *network = NULL;
    CLEANUP(graph_free) Graph *graph = NULL;
    if (!job_parse(body, &network, error) ||
        !job_build(network, files, depth_for(network), NULL, &graph, error))
        return fail_under(error, "/layers_of");

    CLEANUP(json_decref) json_t *jobs = json_array();
    CLEANUP(json_decref) json_t *seen = json_object();
    for (int i = 0; i < graph->node_count; i++) {
        const Node *node = &graph->nodes[i];
        bool runs_alone = choice_name(DTYPE_CHOICES, (int)node_input(graph, node, 0)->dtype);
        if (runs_alone && (!wanted || node->op == wanted))
            add_distinct(jobs, seen, layer_job(graph, node, body));
    }
    if (!json_array_size(jobs))
        return fail_at(error, ERROR_INVALID, wanted ? "/op" : "/layers_of",
                       "the network has no %s layer", wanted ? wanted->name : "such");
    *ret_jobs = TAKE(jobs);
    return true;
}

static void reorder(json_t *object, const char *key, Layout from, Layout to)
{
    Shape shape = {0};
    Error ignored;
    if (!member_given(object, key) ||
        !field_shape.read(&(Field){0}, json_object_get(object, key), &shape, &ignored))
        return;
    Shape logical = shape_from_layout(&shape, from);
    shape = shape_in_layout(&logical, to);
    json_object_set_new(object, key, shape_json(&shape));
}

/* Members are shared between the jobs of a sweep, so each is copied before it is changed. */
static json_t *own_member(json_t *object, const char *key)
{
    json_t *copy = json_deep_copy(json_object_get(object, key));
    if (copy)
        json_object_set_new(object, key, copy);
    return copy;
}

void layer_job_change_layout(json_t *job, const json_t *layout)
{
    int from, to;
    Error ignored;
    if (!read_choice(json_object_get(job, "layout"), LAYOUT_CHOICES, &from, &ignored) ||
        !read_choice(layout, LAYOUT_CHOICES, &to, &ignored))
        return;
    reorder(job, "input", (Layout)from, (Layout)to);
    if (strcmp(json_get_string(job, "op"), op_reshape.name) == 0)
        reorder(own_member(job, "params"), "shape", (Layout)from, (Layout)to);
    json_t *tensors = own_member(job, "tensors"), *spec;
    const char *name;
    json_object_foreach (tensors, name, spec)
        reorder(spec, "shape", (Layout)from, (Layout)to);
}
