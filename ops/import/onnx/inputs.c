/* A model's inputs. Open axes that have the same symbol have the same size. */
#include "ops/import/onnx/scope.h"

const Onnx__TypeProto__Tensor *onnx_tensor_type(const Onnx__ValueInfoProto *info)
{
    bool is_tensor = info->type && info->type->value_case == ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE;
    return is_tensor ? info->type->tensor_type : NULL;
}

int64_t onnx_stated_size(const Onnx__TensorShapeProto__Dimension *dimension)
{
    bool stated = dimension->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE;
    return stated ? MAX(dimension->dim_value, -1) : -1;
}

static const char *symbol_of(const Onnx__TensorShapeProto__Dimension *dimension)
{
    bool named = dimension->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM;
    return named ? dimension->dim_param : NULL;
}

static void learn_symbols(json_t *symbols, const Onnx__TensorShapeProto *stated, const Shape *shape)
{
    for (int axis = 0; stated && axis < MIN(shape->rank, (int)stated->n_dim); axis++)
        if (onnx_is_named(symbol_of(stated->dim[axis])))
            json_object_set_new_nocheck(symbols, symbol_of(stated->dim[axis]),
                                        json_integer(shape->dims[axis]));
}

static bool read_shape(Importer *importer, json_t *symbols, const char *name,
                       const Onnx__TensorShapeProto *stated, Shape *ret)
{
    bool named, first = importer->graph->input_count == 0;
    if (!importer_given_shape(importer, name, &named, ret))
        return false;
    if (!stated) {
        *ret = (Shape){.rank = named ? ret->rank : importer->options.input.rank};
        if (!named && (ret->rank == 0 || !first))
            return fail_at(
                importer->error, ERROR_INVALID, "/input",
                "the model states no shape; give it in `inputs`, or the first input's as `input`");
        return importer_input_shape(importer, name, ~0U, ret);
    }
    int64_t dims[MAX_RANK];
    unsigned open = 0;
    for (size_t axis = 0; axis < MIN(stated->n_dim, MAX_RANK); axis++) {
        dims[axis] = onnx_stated_size(stated->dim[axis]);
        if (dims[axis] >= 0)
            continue;
        const json_t *known = json_object_get(symbols, symbol_of(stated->dim[axis]));
        dims[axis] = named ? 0 : json_integer_value(known);
        open |= (unsigned)(!known || named || (first && dims[axis] > 0)) << axis;
    }
    if (!importer_shape(importer, dims, stated->n_dim, ret) ||
        !importer_input_shape(importer, name, open, ret))
        return false;
    learn_symbols(symbols, stated, ret);
    return true;
}

static bool read_input(Importer *importer, json_t *symbols, const Onnx__ValueInfoProto *info,
                       const char *name, Value *ret)
{
    const Onnx__TypeProto__Tensor *type = onnx_tensor_type(info);
    if (!type)
        return fail(importer->error, ERROR_UNSUPPORTED, "an input is not a tensor");
    DType dtype;
    Shape shape;
    return onnx_type(type->elem_type, false, &dtype, importer->error) &&
           read_shape(importer, symbols, name, type->shape, &shape) &&
           importer_add_input(importer, name, dtype, &shape, (Quant){0}, ret);
}

/* A symbol that `inputs` sets in one input holds in the earlier ones too. */
static bool read_given_shapes(Importer *importer, const Scope *scope, json_t *symbols)
{
    CLEANUP(json_decref) json_t *names = json_object();
    for (size_t i = 0; i < scope->graph->n_input; i++) {
        const Onnx__ValueInfoProto *info = scope->graph->input[i];
        if (scope_slot(scope, info->name)->initializer || !onnx_tensor_type(info))
            continue;
        const char *name = onnx_name(importer, info->name);
        bool named;
        Shape shape;
        json_object_set_new(names, name, json_true());
        if (!importer_given_shape(importer, name, &named, &shape))
            return false;
        learn_symbols(symbols, onnx_tensor_type(info)->shape, &shape);
    }
    return importer_check_input_names(importer, names);
}

void onnx_read_inputs(Importer *importer, const Scope *scope, Refusals *refusals)
{
    Error *error = importer->error;
    CLEANUP(json_decref) json_t *symbols = json_object();
    if (!read_given_shapes(importer, scope, symbols))
        refusals_postpone(refusals, error);
    for (size_t i = 0; i < scope->graph->n_input; i++) {
        const Onnx__ValueInfoProto *info = scope->graph->input[i];
        Slot *slot = scope_slot(scope, info->name);
        if (slot->initializer || slot->refusal) /* old files list their weights as inputs too */
            continue;
        const char *name = onnx_name(importer, info->name);
        if (!onnx_is_named(info->name) || slot->state != SLOT_UNSET) {
            (void)fail(error, ERROR_INVALID, "it has no name of its own");
            refusals_absorb(refusals, "input", name, error);
            continue;
        }
        slot->state =
            read_input(importer, symbols, info, name, &slot->value) ? SLOT_SET : SLOT_REFUSED;
        if (slot->state == SLOT_SET)
            continue;
        if (error->kind == ERROR_UNSUPPORTED && slot->is_needed)
            slot->refusal = must_strdup(error->detail);
        else
            refusals_absorb(refusals, "input", name, error);
    }
}
