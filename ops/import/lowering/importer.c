#include "ops/import/lowering/importer.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "ops/import/lowering/batch.h"

#define MAX_NAME_LENGTH 1024
#define MAX_SMALL_CONSTANT_BYTES 4096

void importer_done(Importer *importer)
{
    for (int i = 0; i < importer->block_count; i++)
        free(importer->blocks[i]);
    free(importer->blocks);
    free(importer->batch_places);
    if (importer->graph)
        graph_free(importer->graph);
}

bool importer_has_room(Importer *importer, uint64_t bytes)
{
    uint64_t limit = importer->options.max_constant_bytes;
    return bytes <= limit - importer->allocated_bytes ||
           fail(importer->error, ERROR_TOO_LARGE,
                "the model's constants need more than the limit of %" PRIu64 " bytes", limit);
}

static bool charge(Importer *importer, uint64_t bytes)
{
    if (!importer_has_room(importer, bytes))
        return false;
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
    if (shape_elements(&tensor.shape) == 0) {
        *ret = value_of_data(name, dtype, shape, NULL);
        return true;
    }
    int index;
    if (!graph_add_tensor(importer->graph, &tensor, &index, importer->error))
        return false;
    batch_note_input(importer, index);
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
    /* A view may repeat an element a billion times. Pages that stay unwritten take no memory. */
    if (!importer->options.shapes_only || value_is_dense(value) ||
        tensor_bytes(&tensor) <= MAX_SMALL_CONSTANT_BYTES)
        value_copy(value, tensor.data);
    if (value->channel_scales && (value->role == ROLE_WEIGHTS || dtype_is_float(value->dtype))) {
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
    if (added)
        batch_follow(importer, &importer->graph->nodes[importer->graph->node_count - 1]);
    else
        importer->error->pointer[0] = '\0'; /* it names a field of an operator job */
    return added;
}

void importer_settle_quant(const Importer *importer, Tensor *output, Quant of_input)
{
    if (dtype_is_quantized(output->dtype) && importer->layer_quant.scale > 0)
        output->quant = importer->layer_quant;
    else if (dtype_is_quantized(output->dtype) && output->quant.scale == 0)
        output->quant = of_input;
}

/* An 8-bit job's checksum depends on which layers are converted, so these are never folded. */
static bool stays_for_8_bits(const Node *node)
{
    static const Operator *const MAPS[] = {
        &op_relu, &op_relu6,        &op_clip,       &op_leaky_relu, &op_prelu,         &op_logistic,
        &op_tanh, &op_hard_sigmoid, &op_hard_swish, &op_pad,        &op_resize_nearest};
    for (size_t i = 0; i < COUNT_OF(MAPS); i++)
        if (node->op == MAPS[i])
            return true;
    return node->params.activation != ACTIVATION_NONE ||
           (node->op->kind != KIND_ELEMENT_WISE && node->op->kind != KIND_MOVEMENT);
}

static bool is_foldable(const Importer *importer, const Node *node, const Value *const *inputs)
{
    for (int slot = 0; slot < node->input_count; slot++)
        if (inputs[slot] &&
            (!value_is_constant(inputs[slot]) ||
             (inputs[slot]->channel_scales && !dtype_is_float(inputs[slot]->dtype))))
            return false;
    return !(importer->options.for_8_bits && inputs[0] && dtype_is_float(inputs[0]->dtype) &&
             stays_for_8_bits(node));
}

static bool emit(Importer *importer, Node node, const Value *const *inputs, Value *ret)
{
    for (int slot = 0; slot < node.input_count; slot++) {
        node.inputs[slot] = NO_TENSOR;
        if (inputs[slot] && !importer_store(importer, inputs[slot], &node.inputs[slot]))
            return false;
    }
    int output;
    if (!importer_add_node(importer, &node, importer->layer, &output))
        return false;

    Tensor *tensors = importer->graph->tensors;
    importer_settle_quant(importer, &tensors[output], tensors[node.inputs[0]].quant);
    *ret = value_of_tensor(importer->graph, output);
    ret->name = importer->layer;
    ret->exclusive = true;
    return true;
}

bool importer_emit(Importer *importer, const Operator *op, const Params *params,
                   const Value *const *inputs, int count, Value *ret)
{
    while (!inputs[count - 1])
        count--;
    Node node = {(char *)importer->layer, op, params ? *params : operator_defaults(op),
                 .input_count = count};
    return is_foldable(importer, &node, inputs) ? importer_fold(importer, &node, inputs, ret)
                                                : emit(importer, node, inputs, ret);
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
    if (!emit(importer, (Node){NULL, &op_reshape, params, .input_count = 1}, &value, ret))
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
    /* An output may also be an input. It then has the same values, so they can share the name. */
    bool is_input = holder != NO_TENSOR && graph->tensors[holder].kind == TENSOR_INPUT &&
                    graph_producer(graph, tensor) >= 0 &&
                    graph->nodes[graph_producer(graph, tensor)].op == &op_reshape &&
                    graph->nodes[graph_producer(graph, tensor)].inputs[0] == holder;
    rename_tensor(graph, tensor, is_input ? must_strdup(name) : free_name(graph, name));
}

bool importer_add_output(Importer *importer, const Value *value, const char *name,
                         int64_t own_leading)
{
    Graph *graph = importer->graph;
    if (graph->output_count == MAX_MODEL_INPUTS)
        return fail(importer->error, ERROR_TOO_LARGE, "the model has more than %d outputs",
                    MAX_MODEL_INPUTS);
    if (value_is_empty(value)) {
        if (importer->options.warnings)
            warning_add(importer->options.warnings, "empty_output",
                        "The model's output \"%.200s\" is %s. It has no elements, and is left out.",
                        name, shape_text(&value->shape).text);
        return true;
    }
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
