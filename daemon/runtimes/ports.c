#include "daemon/runtimes/ports.h"

#include <string.h>

/* By name, since a signature may order the tensors differently, and the graph leaves out empty
 * ones. But the names in a .tflite file may be missing or repeated, and then the order counts. */
static bool match(const Port *ports, int port_count, const Graph *graph, const int *tensors,
                  int count, int *ret_port_of)
{
    CLEANUP(json_decref) json_t *by_name = json_object();
    for (int i = 0; i < port_count; i++)
        json_object_set_new(by_name, ports[i].name, json_integer(i));
    bool named = true;
    for (int i = 0; i < count; i++) {
        const json_t *port = json_object_get(by_name, graph->tensors[tensors[i]].name);
        named = named && port;
        ret_port_of[tensors[i]] = (int)json_integer_value(port);
    }
    for (int i = 0; i < count && !named; i++)
        ret_port_of[tensors[i]] = i;
    return named || count == port_count;
}

bool ports_match(const Session *session, const Graph *graph, int *ret_port_of, Error *error)
{
    return (match(session->inputs, session->input_count, graph, graph->inputs, graph->input_count,
                  ret_port_of) &&
            match(session->outputs, session->output_count, graph, graph->outputs,
                  graph->output_count, ret_port_of)) ||
           fail(error, ERROR_UNSUPPORTED,
                "the runtime finds %d inputs and %d outputs in the model, which are not the %d "
                "and %d that were imported",
                session->input_count, session->output_count, graph->input_count,
                graph->output_count);
}

static bool is_one_value(const Shape *shape)
{
    return shape->rank == 1 && shape->dims[0] == 1;
}

/* A graph and a job write a scalar as [1]. */
static void give_shape(Port *port, const Shape *shape)
{
    if (port->shape.rank > 0 || !is_one_value(shape))
        port->shape = *shape;
}

static bool settle_by_job(Port *port, bool is_first, const Job *job, Error *error)
{
    const json_t *sizes = json_object_get(job->inputs, port->name);
    Shape given = is_first ? job->input : (Shape){0}, *shape = &port->shape;
    if (sizes)
        given.rank = (int)json_array_size(sizes);
    for (int axis = 0; sizes && axis < given.rank; axis++)
        given.dims[axis] = (int32_t)json_integer_value(json_array_get(sizes, (size_t)axis));
    if (given.rank)
        give_shape(port, &given);
    else if (shape->rank && (shape->dims[0] < 0 || (job->batch && is_first)))
        shape->dims[0] = job->batch ?: 1;

    bool is_empty = false;
    for (int axis = 0; axis < shape->rank; axis++) {
        is_empty |= shape->dims[axis] == 0;
        if (shape->dims[axis] < 0)
            return fail_at(error, ERROR_INVALID, "/inputs",
                           "the model leaves the size of axis %d of \"%.200s\" open; give its "
                           "whole shape in `inputs`",
                           axis, port->name);
    }
    return is_empty || !shape->rank || shape_check(shape, error) ||
           fail_within(error, "\"%.200s\"", port->name);
}

static bool check_input_names(const Session *session, const Job *job, Error *error)
{
    CLEANUP(json_decref) json_t *unknown = json_copy(job->inputs);
    for (int i = 0; i < session->input_count; i++)
        json_object_del(unknown, session->inputs[i].name);
    return !json_object_size(unknown) ||
           fail_at(error, ERROR_INVALID, "/inputs", "the model has no input \"%.200s\"",
                   json_object_iter_key(json_object_iter(unknown)));
}

bool ports_settle_inputs(Session *session, const Job *job, const Graph *graph, const int *port_of,
                         Error *error)
{
    CLEANUP(free) bool *settled = must_calloc((size_t)session->input_count + 1, sizeof *settled);
    for (int i = 0; i < graph->input_count; i++) {
        const Tensor *tensor = &graph->tensors[graph->inputs[i]];
        Shape shape = shape_in_layout(&tensor->shape, tensor_layout(graph, tensor));
        give_shape(&session->inputs[port_of[graph->inputs[i]]], &shape);
        settled[port_of[graph->inputs[i]]] = true;
    }
    for (int i = 0; i < session->input_count; i++)
        if (!settled[i] && !settle_by_job(&session->inputs[i], i == 0, job, error))
            return false;
    return graph->input_count > 0 || check_input_names(session, job, error);
}

bool port_check(const Port *port, const Graph *graph, int tensor, Error *error)
{
    const Tensor *ours = &graph->tensors[tensor];
    return (port->dtype == ours->dtype && port_bytes(port) == tensor_bytes(ours)) ||
           fail(error, ERROR_DEVICE,
                "the runtime has \"%.200s\" as %s %s, where %s %s was expected", port->name,
                dtype_name(port->dtype), shape_text(&port->shape).text, dtype_name(ours->dtype),
                shape_text(&ours->shape).text);
}

static bool add_tensor(Graph *graph, const Port *port, TensorKind kind, int *ret, Error *error)
{
    bool has_name = *port->name && graph_find_tensor(graph, port->name) == NO_TENSOR;
    CLEANUP(free)
    char *name =
        has_name ? must_strdup(port->name) : must_format("%s#%d", port->name, graph->tensor_count);
    Tensor tensor = {name, kind, .dtype = port->dtype,
                     .shape = port->shape.rank ? port->shape : (Shape){1, {1}}};
    if (dtype_is_quantized(port->dtype))
        tensor.quant = port->quant.scale > 0 ? port->quant : (Quant){1, 0};
    return graph_add_tensor(graph, &tensor, ret, error);
}

bool ports_add_inputs(const Session *session, Graph *graph, int *ret_port_of, Error *error)
{
    for (int i = 0, tensor; i < session->input_count; i++) {
        if (port_bytes(&session->inputs[i]) == 0)
            continue;
        if (!add_tensor(graph, &session->inputs[i], TENSOR_INPUT, &tensor, error))
            return false;
        ret_port_of[tensor] = i;
    }
    return true;
}

bool ports_add_outputs(const Session *session, Graph *graph, int *ret_port_of, json_t *warnings,
                       Error *error)
{
    for (int i = 0, tensor; i < session->output_count; i++) {
        const Port *port = &session->outputs[i];
        if (port_bytes(port) == 0) {
            warning_add(warnings, "empty_output",
                        "The model's output \"%.200s\" is %s. It has no elements, and is left out.",
                        port->name, shape_text(&port->shape).text);
            continue;
        }
        /* A graph takes a computed tensor only with its node, and this one has none. */
        if (!add_tensor(graph, port, TENSOR_CONSTANT, &tensor, error))
            return false;
        graph->tensors[tensor].kind = TENSOR_COMPUTED;
        graph_add_output(graph, tensor);
        ret_port_of[tensor] = i;
    }
    return graph->output_count > 0 ||
           fail(error, ERROR_UNSUPPORTED, "the model has no output with any elements");
}
