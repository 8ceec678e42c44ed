/* Computes at import what does not depend on a model's inputs. */
#include <math.h>
#include <string.h>

#include "base/parallel.h"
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
        if (dtype_is_float(dtype) || dtype == DTYPE_BOOL)
            element_set(dtype, data, i,
                        dtype == DTYPE_BOOL ? value_real(x, i) != 0 : value_real(x, i));
        else
            element_set_integer(dtype, data, i, value_integer(x, i));
    }
    result.quant.scale = dtype_is_quantized(dtype) ? 1 : 0;
    *ret = result;
    return true;
}

bool lower_common_shape(Importer *importer, const Shape *a, const Shape *b, Shape *ret)
{
    Shape common;
    if (!broadcast_shapes(a, b, &common))
        return fail(importer->error, ERROR_INVALID, "%s and %s cannot be broadcast together",
                    shape_text(a).text, shape_text(b).text);
    int64_t dims[MAX_RANK];
    for (int axis = 0; axis < common.rank; axis++)
        dims[axis] = common.dims[axis];
    return importer_shape(importer, dims, (size_t)common.rank, ret);
}

bool constant_scalar(Importer *importer, DType dtype, double number, Value *ret)
{
    void *data;
    if (!importer_constant(importer, dtype, &(Shape){0}, ret, &data))
        return false;
    element_set(dtype, data, 0, number);
    ret->quant.scale = dtype_is_quantized(dtype) ? 1 : 0;
    return true;
}

bool constant_filled(Importer *importer, DType dtype, const Shape *shape, double number, Value *ret)
{
    Shape wanted = *shape;
    return constant_scalar(importer, dtype, number, ret) &&
           lower_broadcast(importer, ret, &wanted, ret);
}

bool constant_range(Importer *importer, const Value *start, const Value *limit, const Value *step,
                    Value *ret)
{
    const Value *all[] = {start, limit, step};
    for (int i = 0; i < 3; i++)
        if (!value_is_number(all[i]))
            return fail(importer->error, ERROR_UNSUPPORTED,
                        "its start, limit and step must be constant numbers");
    double first = value_real(start, 0), stride = value_real(step, 0),
           count = ceil((value_real(limit, 0) - first) / stride);
    if (!(count <= (double)MAX_ELEMENTS))
        return fail(importer->error, ERROR_INVALID, "a step of %g does not reach its limit",
                    stride);
    void *data;
    if (!importer_constant(importer, start->dtype, &(Shape){1, {(int32_t)MAX(count, 0)}}, ret,
                           &data))
        return false;
    for (int32_t i = 0; i < ret->shape.dims[0]; i++)
        element_set(ret->dtype, data, i, first + i * stride);
    return true;
}

static bool evaluate(Importer *importer, Graph *graph, Node node, const Value *const *inputs,
                     Value *ret)
{
    Evaluation evaluation = {graph, .threads = usable_cores()};
    for (int slot = 0; slot < node.input_count; slot++) {
        const Value *input = inputs[slot];
        node.inputs[slot] = NO_TENSOR;
        if (!input)
            continue;
        if (shape_elements(&input->shape) == 0)
            return fail(importer->error, ERROR_UNSUPPORTED, "\"%s\" is empty", input->name);
        Tensor tensor = {(char *)input->name, TENSOR_CONSTANT, .dtype = input->dtype,
                         .shape = value_with_rank(input, 1).shape, .quant = input->quant};
        if (!importer_has_room(importer, tensor_bytes(&tensor)) ||
            !tensor_allocate(&tensor, importer->error))
            return false;
        value_copy(input, tensor.data);
        evaluation.inputs[slot] = tensor.data;
        if (!graph_add_tensor(graph, &tensor, &node.inputs[slot], importer->error))
            return false;
    }
    int output;
    if (!graph_add_node(graph, &node, &output, importer->error))
        return false;
    if (graph_work(graph).macs > importer->fold_macs_left)
        return fail(importer->error, ERROR_TOO_LARGE, "its constants take too long to compute");
    importer->fold_macs_left -= graph_work(graph).macs;
    Tensor *result = &graph->tensors[output];
    importer_settle_quant(importer, result, inputs[0] ? inputs[0]->quant : (Quant){0});
    evaluation.node = graph->nodes;
    if (!graph_check_quantization(graph, importer->error) ||
        !importer_constant(importer, result->dtype, &result->shape, ret, &evaluation.output))
        return false;
    ret->quant = dtype_is_quantized(result->dtype) ? result->quant : (Quant){0};
    return reference_run_node(&evaluation, importer->error);
}

bool importer_fold(Importer *importer, const Node *node, const Value *const *inputs, Value *ret)
{
    CLEANUP(graph_free) Graph *graph = graph_new(LAYOUT_NHWC);
    bool folded = evaluate(importer, graph, *node, inputs, ret);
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
