/* An axis is resampled by gathering each output's taps, and adding them up by their weights. */
#include "ops/import/onnx/resampling.h"

#include <math.h>

#include "ops/operators/resize.h"

bool resamples_axis(const Resampling *how, const Shape *input, int axis)
{
    return how->sizes[axis] != input->dims[axis] || how->zooms[axis] != 0 ||
           (how->grid == GRID_CROP && (how->starts[axis] != 0 || how->ends[axis] != 1));
}

static double zoom_of(const Resampling *how, int axis, int32_t inputs)
{
    return how->zooms[axis] != 0 ? how->zooms[axis] : (double)how->sizes[axis] / inputs;
}

static double position_of(const Resampling *how, int axis, int32_t inputs, int32_t index)
{
    double outputs = (double)how->sizes[axis], zoom = zoom_of(how, axis, inputs);
    double share = outputs > 1 ? index / (outputs - 1) : how->grid == GRID_CROP ? 0.5 : 0;
    switch (how->grid) {
    case GRID_ASYMMETRIC:
        return (float)(index / zoom);
    case GRID_ALIGN_CORNERS:
        return (float)(share * (inputs - 1));
    case GRID_CROP:
        return (float)((how->starts[axis] + share * (how->ends[axis] - how->starts[axis])) *
                       (inputs - 1));
    case GRID_TF_HALF_PIXEL:
        return (float)((index + 0.5) / zoom);
    case GRID_HALF_PIXEL_SYMMETRIC:
        return (float)(inputs / 2.0 + (index + 0.5 - outputs / 2) / zoom) - 0.5;
    default:
        return how->grid == GRID_PYTORCH_HALF_PIXEL && outputs == 1
                   ? 0
                   : (float)((index + 0.5) / zoom) - 0.5;
    }
}

static double rounded(Rounding rounding, double position)
{
    if (rounding == ROUNDING_FLOOR || rounding == ROUNDING_HALF_UP)
        return floor(position + (rounding == ROUNDING_FLOOR ? 0 : 0.5));
    return ceil(position - (rounding == ROUNDING_CEIL ? 0 : 0.5));
}

/* The taps of one output. `squeeze` narrows distances, which widens the filter. */
static void find_taps(const Resampling *how, double position, double squeeze, int32_t inputs,
                      int32_t taps, int32_t *ret_places, float *ret_weights)
{
    int32_t before = (taps - 1) / 2;
    double first = how->method == METHOD_NEAREST ? rounded(how->rounding, position)
                                                 : floor(position) - before,
           total = 0;
    for (int32_t i = 0; i < taps; i++) {
        double place = first + i, distance = fabs(position - place) * squeeze;
        double weight = how->method == METHOD_CUBIC ? cubic_weight(distance, how->cubic_a)
                                                    : fmax(1 - distance, 0);
        ret_places[i] = (int32_t)fmin(fmax(place, 0), inputs - 1);
        total += ret_weights[i] =
            how->exclude_outside && ret_places[i] != place ? 0 : (float)weight;
    }
    for (int32_t i = 0; i < taps && total != 0; i++)
        ret_weights[i] = (float)(ret_weights[i] / total);
}

bool resample_axis(Importer *importer, const Resampling *how, const Value *x, int axis, Value *ret)
{
    int32_t inputs = x->shape.dims[axis], outputs = (int32_t)how->sizes[axis];
    double squeeze = how->antialias ? MIN(zoom_of(how, axis, inputs), 1) : 1;
    int64_t taps = how->method == METHOD_NEAREST
                       ? 1
                       : 2 * (int64_t)ceil((how->method == METHOD_CUBIC ? 2 : 1) / squeeze);
    int32_t inner = (int32_t)shape_span(&x->shape, axis + 1, x->shape.rank);
    Shape table, result = x->shape;
    Value places, weights, inside;
    void *place_data, *weight_data, *inside_data;
    if (!importer_shape(importer, (int64_t[]){outputs, taps}, 2, &table) ||
        !importer_constant(importer, DTYPE_I32, &table, &places, &place_data) ||
        !importer_constant(importer, DTYPE_F32, &table, &weights, &weight_data) ||
        !importer_constant(importer, DTYPE_BOOL, &(Shape){2, {outputs, 1}}, &inside, &inside_data))
        return false;
    for (int32_t i = 0; i < outputs; i++) {
        double position = position_of(how, axis, inputs, i);
        find_taps(how, position, squeeze, inputs, table.dims[1], (int32_t *)place_data + i * taps,
                  (float *)weight_data + i * taps);
        ((uint8_t *)inside_data)[i] = position >= 0 && position <= inputs - 1;
    }

    Formula f = {importer};
    Value rows =
        reshaped(&f, *x, (Shape){3, {(int32_t)shape_span(&x->shape, 0, axis), inputs, inner}});
    Value y = STEP(&f, lower_gather, &rows, &places, 1);
    if (how->method != METHOD_NEAREST)
        y = binary(
            &f, &op_mul, y,
            reshaped(&f, cast_to(&f, weights, x->dtype), (Shape){3, {outputs, table.dims[1], 1}}));
    y = taps == 1 ? STEP(&f, lower_squeeze, &y, 1U << 2)
                  : STEP(&f, lower_reduce, &op_reduce_sum, &y, 1U << 2, false);
    if (how->grid == GRID_CROP)
        y = choose(&f, inside, y, number(&f, x->dtype, how->extrapolation));
    result.dims[axis] = outputs;
    return formula_end(&f, reshaped(&f, y, result), ret);
}
