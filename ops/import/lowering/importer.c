#include "ops/import/lowering/importer.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"

#define MAX_NAME_LENGTH 1024
#define MAX_SMALL_CONSTANT_BYTES 4096

void importer_done(Importer *importer)
{
    for (int i = 0; i < importer->block_count; i++)
        free(importer->blocks[i]);
    free(importer->blocks);
    if (importer->graph)
        graph_free(importer->graph);
}

/* A few bytes of a file can describe any amount of constants, so they are counted. */
static bool charge(Importer *importer, uint64_t bytes)
{
    uint64_t limit = importer->options.max_constant_bytes;
    if (bytes > limit - importer->allocated_bytes)
        return fail(importer->error, ERROR_TOO_LARGE,
                    "the model's constants need more than the limit of %" PRIu64 " bytes", limit);
    importer->allocated_bytes += bytes;
    return true;
}

static void *keep(Importer *importer, void *block)
{
    if (block)
        *APPEND(importer->blocks, importer->block_count) = block;
    return block;
}

void *importer_allocate(Importer *importer, uint64_t bytes)
{
    if (!charge(importer, bytes))
        return NULL;
    return keep(importer, checked_alloc(MAX(bytes, 1), importer->error));
}

const char *importer_name(Importer *importer, const char *text, size_t length)
{
    if (length == 0)
        return "unnamed";
    length = MIN(length, MAX_NAME_LENGTH);
    char *name = keep(importer, must_calloc(length + 1, 1));
    for (size_t i = 0; i < length; i++)
        name[i] = (unsigned char)text[i] < ' ' ? '?' : text[i];
    text_make_utf8(name);
    return name;
}

bool importer_shape(Importer *importer, const int64_t *dims, size_t rank, Shape *ret)
{
    if (rank > MAX_RANK)
        return fail(importer->error, ERROR_UNSUPPORTED, "a tensor has %zu axes; the limit is %d",
                    rank, MAX_RANK);
    Shape shape = {.rank = (int)rank};
    int64_t elements = 1;
    for (size_t axis = 0; axis < rank; axis++) {
        if (dims[axis] < 0)
            return fail(importer->error, ERROR_INVALID, "a tensor has the dimension %" PRId64,
                        dims[axis]);
        if (dims[axis] > MAX_ELEMENTS / elements)
            return fail(importer->error, ERROR_TOO_LARGE,
                        "a tensor has more than %" PRId64 " elements", MAX_ELEMENTS);
        elements *= MAX(dims[axis], 1);
        shape.dims[axis] = (int32_t)dims[axis];
    }
    *ret = shape;
    return true;
}

bool importer_axis(Importer *importer, int64_t axis, int rank, int *ret)
{
    if (axis < -rank || axis >= rank)
        return fail(importer->error, ERROR_INVALID, "there is no axis %" PRId64 " among %d axes",
                    axis, rank);
    *ret = (int)(axis < 0 ? axis + rank : axis);
    return true;
}

bool importer_window(Importer *importer, const char *what, int64_t number, int min, int32_t *ret)
{
    if (number < min || number > MAX_WINDOW)
        return fail(importer->error, ERROR_UNSUPPORTED, "%s is %" PRId64 ", outside %d to %d", what,
                    number, min, MAX_WINDOW);
    *ret = (int32_t)number;
    return true;
}

static bool take_job_input(Importer *importer, unsigned symbolic, Shape *shape)
{
    const Shape *wanted = &importer->options.input;
    if (shape->rank == 0 && wanted->rank == 1 && wanted->dims[0] == 1)
        return true; /* how the graph holds a scalar */
    if (wanted->rank != shape->rank)
        return fail_at(importer->error, ERROR_INVALID, "/input",
                       "input %s has %d axes, but the model's input has %d",
                       shape_text(wanted).text, wanted->rank, shape->rank);
    for (int axis = 1; axis < shape->rank; axis++) {
        if (!(symbolic >> axis & 1) && wanted->dims[axis] != shape->dims[axis])
            return fail_at(importer->error, ERROR_INVALID, "/input",
                           "input is %s, but the model fixes axis %d at %d",
                           shape_text(wanted).text, axis, shape->dims[axis]);
        shape->dims[axis] = wanted->dims[axis];
    }
    if (importer->options.batch > 0 && importer->options.batch != wanted->dims[0])
        return fail_at(importer->error, ERROR_INVALID, "/batch", "batch is %d, but input is %s",
                       importer->options.batch, shape_text(wanted).text);
    importer->options.batch = wanted->dims[0];
    return true;
}

bool importer_input_shape(Importer *importer, unsigned symbolic, Shape *shape)
{
    bool first = importer->graph->input_count == 0;
    if (first && importer->options.input.rank > 0 && !take_job_input(importer, symbolic, shape))
        return false;
    if (shape->rank == 0)
        return true;

    int32_t batch = importer->options.batch, own = shape->dims[0];
    if (first && batch > 0 && own > 0 && own != batch) {
        importer->own_batch = own;
        importer->new_batch = batch;
    }
    if (batch > 0 && (first || symbolic & 1 || (shape->rank > 1 && own == importer->own_batch)))
        shape->dims[0] = batch;
    else if (symbolic & 1 && own == 0)
        shape->dims[0] = 1;

    for (int axis = 1; axis < shape->rank; axis++)
        if (symbolic >> axis & 1 && shape->dims[axis] == 0)
            return fail_at(importer->error, ERROR_INVALID, "/input",
                           "the model leaves the size of axis %d open; give the first input's "
                           "whole shape as `input`",
                           axis);
    return true;
}

static char *free_name(const Graph *graph, const char *wanted)
{
    char *name = must_strdup(wanted);
    for (int number = graph->tensor_count; graph_find_tensor(graph, name) != NO_TENSOR; number++) {
        free(name);
        name = must_format("%s_%d", wanted, number);
    }
    return name;
}

bool importer_add_input(Importer *importer, const char *name, DType dtype, const Shape *shape,
                        Quant quant, Value *ret)
{
    if (importer->graph->input_count == MAX_MODEL_INPUTS)
        return fail(importer->error, ERROR_TOO_LARGE, "the model has more than %d inputs",
                    MAX_MODEL_INPUTS);
    CLEANUP(free) char *unique = free_name(importer->graph, name);
    Tensor tensor = {.name = unique, .kind = TENSOR_INPUT, .dtype = dtype, .quant = quant};
    tensor.shape = shape->rank > 0 ? *shape : (Shape){1, {1}};
    if (shape_elements(&tensor.shape) == 0)
        return fail(importer->error, ERROR_UNSUPPORTED, "the shape %s is empty",
                    shape_text(shape).text);
    int index;
    if (!graph_add_tensor(importer->graph, &tensor, &index, importer->error))
        return false;
    *ret = value_of_tensor(importer->graph, index);
    ret->name = name;
    ret->shape = *shape;
    return true;
}

bool importer_constant(Importer *importer, DType dtype, const Shape *shape, Value *ret,
                       void **ret_data)
{
    void *data = importer_allocate(importer, (uint64_t)shape_elements(shape) * dtype_size(dtype));
    if (!data)
        return false;
    *ret = value_of_data(importer->layer, dtype, shape, data);
    *ret_data = data;
    return true;
}

bool importer_add_constant(Importer *importer, const Value *value, int *ret_tensor)
{
    if (shape_elements(&value->shape) == 0)
        return fail(importer->error, ERROR_UNSUPPORTED, "\"%s\" is empty", value->name);
    CLEANUP(free) char *name = free_name(importer->graph, value->name);
    Tensor tensor = {
        .name = name,
        .kind = TENSOR_CONSTANT,
        .role = value->role,
        .dtype = value->dtype,
        .shape = value_with_rank(value, 1).shape,
        .quant = value->quant,
    };
    size_t scale_bytes = (size_t)value->channel_count * sizeof(float);
    if (!charge(importer, tensor_bytes(&tensor) + scale_bytes) ||
        !tensor_allocate(&tensor, importer->error))
        return false;
    /* A view may repeat one element a billion times. Pages that are never written take no memory.
     */
    if (!importer->options.shapes_only || value_is_dense(value) ||
        tensor_bytes(&tensor) <= MAX_SMALL_CONSTANT_BYTES)
        value_copy(value, tensor.data);
    if (value->channel_scales && value->role == ROLE_WEIGHTS) {
        tensor.channel_count = value->channel_count;
        tensor.channel_scales =
            memcpy(must_calloc(scale_bytes, 1), value->channel_scales, scale_bytes);
    }
    return graph_add_tensor(importer->graph, &tensor, ret_tensor, importer->error);
}

bool importer_add_node(Importer *importer, Node *node, const char *name, int *ret_tensor)
{
    CLEANUP(free) char *unique = free_name(importer->graph, name);
    node->name = unique;
    bool added = graph_add_node(importer->graph, node, ret_tensor, importer->error);
    node->name = NULL;
    if (!added)
        importer->error->pointer[0] = '\0'; /* it names a field of an operator job */
    return added;
}

bool importer_emit(Importer *importer, const Operator *op, const Params *params,
                   const Value *const *inputs, int count, Value *ret)
{
    Node node = {.op = op, .params = params ? *params : operator_defaults(op)};
    while (!inputs[count - 1])
        count--;
    for (; node.input_count < count; node.input_count++) {
        const Value *input = inputs[node.input_count];
        node.inputs[node.input_count] = NO_TENSOR;
        if (input && !importer_store(importer, input, &node.inputs[node.input_count]))
            return false;
    }
    int output;
    if (!importer_add_node(importer, &node, importer->layer, &output))
        return false;

    Tensor *tensor = &importer->graph->tensors[output];
    if (dtype_is_quantized(tensor->dtype) && importer->layer_quant.scale > 0)
        tensor->quant = importer->layer_quant;
    else if (dtype_is_quantized(tensor->dtype) && tensor->quant.scale == 0)
        tensor->quant = importer->graph->tensors[node.inputs[0]].quant;
    *ret = value_of_tensor(importer->graph, output);
    ret->name = importer->layer;
    ret->exclusive = true;
    return true;
}

bool importer_emit_one(Importer *importer, const Operator *op, const Params *params,
                       const Value *input, Value *ret)
{
    return importer_emit(importer, op, params, &input, 1, ret);
}

bool importer_copy(Importer *importer, const Value *value, Value *ret)
{
    Shape shape = value->shape;
    Params params = operator_defaults(&op_reshape);
    params.view.shape = value_with_rank(value, 1).shape;
    if (!importer_emit_one(importer, &op_reshape, &params, value, ret))
        return false;
    ret->shape = shape;
    return true;
}

Quant importer_quant(const Importer *importer, const Value *value)
{
    return value_is_constant(value) ? value->quant : importer->graph->tensors[value->tensor].quant;
}

static void rename_tensor(Graph *graph, int tensor, char *name)
{
    int producer = graph_producer(graph, tensor);
    if (producer >= 0) {
        free(graph->nodes[producer].name);
        graph->nodes[producer].name = must_strdup(name);
    }
    graph_rename(graph, tensor, name);
    free(name);
}

/* Takes the name from any inner tensor that has it. */
static void claim_name(Graph *graph, int tensor, const char *name)
{
    int holder = graph_find_tensor(graph, name);
    if (holder == tensor)
        return;
    if (holder != NO_TENSOR && graph->tensors[holder].kind != TENSOR_INPUT &&
        !graph_is_output(graph, holder))
        rename_tensor(graph, holder, free_name(graph, name));
    rename_tensor(graph, tensor, free_name(graph, name));
}

bool importer_add_output(Importer *importer, const Value *value, const char *name,
                         int64_t own_leading)
{
    Graph *graph = importer->graph;
    if (graph->output_count == MAX_MODEL_INPUTS)
        return fail(importer->error, ERROR_TOO_LARGE, "the model has more than %d outputs",
                    MAX_MODEL_INPUTS);
    if (importer->own_batch > 0 && own_leading == importer->own_batch && value->shape.rank > 0 &&
        value->shape.dims[0] != importer->new_batch)
        return fail_at(importer->error, ERROR_INVALID, "/batch",
                       "the model is built for a batch of %d: with %d, its output \"%s\" is %s",
                       importer->own_batch, importer->new_batch, name,
                       shape_text(&value->shape).text);
    importer->layer = name;
    importer->layer_quant = (Quant){0};
    int tensor;
    if (!importer_store(importer, value, &tensor))
        return false;
    if (graph->tensors[tensor].kind != TENSOR_COMPUTED || graph_is_output(graph, tensor)) {
        Value copy = value_of_tensor(graph, tensor);
        if (!importer_copy(importer, &copy, &copy))
            return false;
        tensor = copy.tensor;
    }
    claim_name(graph, tensor, name);
    graph_add_output(graph, tensor);
    return true;
}
