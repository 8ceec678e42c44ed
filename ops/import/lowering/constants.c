/* Computes at import what does not depend on a model's inputs. */
#include <string.h>

#include "ops/import/lowering/lower.h"
#include "ops/operators/support/checks.h"
#include "ops/reference.h"

bool constant_of_integers(Importer *importer, DType dtype, const Shape *shape,
                          const int64_t *numbers, Value *ret)
{
    Value wide = value_of_data(importer->layer, DTYPE_I64, shape, numbers);
    return constant_cast(importer, &wide, dtype, ret);
}

bool constant_of_dims(Importer *importer, DType dtype, const int32_t *dims, int count, Value *ret)
{
    Value narrow = value_of_data(importer->layer, DTYPE_I32, &(Shape){1, {count}}, dims);
    return constant_cast(importer, &narrow, dtype, ret);
}

bool constant_cast(Importer *importer, const Value *x, DType dtype, Value *ret)
{
    Value result;
    void *data;
    if (!importer_constant(importer, dtype, &x->shape, &result, &data))
        return false;
    for (int64_t i = 0, count = shape_elements(&x->shape); i < count; i++) {
        if (dtype_is_float(dtype))
            element_set(dtype, data, i, value_real(x, i));
        else
            element_set_integer(dtype, data, i, value_integer(x, i));
    }
    result.quant.scale = dtype_is_quantized(dtype) ? 1 : 0;
    *ret = result;
    return true;
}

bool constant_map(Importer *importer, const Value *x, double (*function)(double), Value *ret)
{
    Value result;
    void *data;
    if (!importer_constant(importer, x->dtype, &x->shape, &result, &data))
        return false;
    for (int64_t i = 0, count = shape_elements(&x->shape); i < count; i++)
        element_set(x->dtype, data, i, function(value_real(x, i)));
    *ret = result;
    return true;
}

static bool common_shape(Importer *importer, const Shape *a, const Shape *b, Shape *ret)
{
    if (shape_elements(a) == 0 || shape_elements(b) == 0)
        return fail(importer->error, ERROR_UNSUPPORTED, "an operand is empty");
    if (!broadcast_shapes(a, b, ret))
        return fail(importer->error, ERROR_INVALID, "%s and %s cannot be broadcast together",
                    shape_text(a).text, shape_text(b).text);
    int64_t dims[MAX_RANK];
    for (int axis = 0; axis < ret->rank; axis++)
        dims[axis] = ret->dims[axis];
    return importer_shape(importer, dims, (size_t)ret->rank, ret);
}

bool constant_broadcast(Importer *importer, const Value *x, const Shape *shape, Value *ret)
{
    Shape wide;
    if (!common_shape(importer, &x->shape, shape, &wide))
        return false;
    *ret = *x;
    view_broadcast(&ret->view, &ret->shape, &wide);
    ret->shape = wide;
    return true;
}

static bool evaluate(Importer *importer, Graph *graph, Node *node, const Value *const *inputs,
                     Value *ret)
{
    Evaluation evaluation = {graph, .threads = 1};
    int rank = 0, output;
    for (int slot = 0; slot < node->input_count; slot++) {
        const Value *input = inputs[slot];
        Tensor tensor = {(char *)input->name, TENSOR_CONSTANT, .dtype = input->dtype,
                         .shape = value_with_rank(input, 1).shape, .quant = input->quant};
        if (!graph_add_tensor(graph, &tensor, &node->inputs[slot], importer->error) ||
            !tensor_allocate(&graph->tensors[slot], importer->error))
            return false;
        value_copy(input, graph->tensors[slot].data);
        evaluation.inputs[slot] = graph->tensors[slot].data;
        rank = MAX(rank, input->shape.rank);
    }
    if (!graph_add_node(graph, node, &output, importer->error))
        return false;
    const Tensor *result = &graph->tensors[output];
    evaluation.node = graph->nodes;
    if (!importer_constant(importer, result->dtype, rank ? &result->shape : &(Shape){0}, ret,
                           &evaluation.output))
        return false;
    ret->quant = result->quant;
    return reference_run_node(&evaluation, importer->error);
}

bool importer_fold(Importer *importer, const Operator *op, const Params *params,
                   const Value *const *inputs, int count, Value *ret)
{
    CLEANUP(graph_free) Graph *graph = graph_new(LAYOUT_NHWC);
    Node node = {(char *)importer->layer, op, params ? *params : operator_defaults(op),
                 .input_count = count};
    bool folded = evaluate(importer, graph, &node, inputs, ret);
    importer->error->pointer[0] = '\0'; /* it names a field of an operator job */
    return folded;
}

bool constant_dequantize(Importer *importer, const Value *x, const Value *scales,
                         const Value *zero_points, int axis, Value *ret)
{
    int64_t channels = shape_elements(&scales->shape), inner = 1;
    if (channels != 1 && (axis < 0 || axis >= x->shape.rank || x->shape.dims[axis] != channels))
        return fail(importer->error, ERROR_INVALID, "scales %s do not fit axis %d of %s",
                    shape_text(&scales->shape).text, axis, shape_text(&x->shape).text);
    if (zero_points && shape_elements(&zero_points->shape) != channels)
        return fail(importer->error, ERROR_INVALID, "it has unequally many scales and zero points");
    if (channels != 1)
        inner = shape_span(&x->shape, axis + 1, x->shape.rank);

    Value result;
    void *data;
    if (!importer_constant(importer, scales->dtype, &x->shape, &result, &data))
        return false;
    for (int64_t i = 0, count = shape_elements(&x->shape); i < count; i++) {
        int64_t channel = i / inner % channels;
        double zero = zero_points ? value_real(zero_points, channel) : 0;
        element_set(result.dtype, data, i, (value_real(x, i) - zero) * value_real(scales, channel));
    }
    *ret = result;
    return true;
}

void constant_copy_plane(const Value *source, int axis, int32_t index, const Value *target,
                         void *target_data, int32_t target_index)
{
    const Shape *shape = &source->shape;
    size_t size = dtype_size(source->dtype);
    int64_t outer = shape_span(shape, 0, axis), inner = shape_span(shape, axis + 1, shape->rank);
    for (int64_t row = 0; row < outer; row++) {
        int64_t from = (row * shape->dims[axis] + index) * inner;
        int64_t to = (row * target->shape.dims[axis] + target_index) * inner;
        for (int64_t i = 0; i < inner; i++)
            memcpy((char *)target_data + (size_t)(to + i) * size, value_element(source, from + i),
                   size);
    }
}
