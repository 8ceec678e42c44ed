/* GridSample gathers the taps around each point, and adds them up by their weights. */
#include "ops/import/onnx/reader.h"

#define CUBIC_A (-0.75)

typedef enum { OUTSIDE_ZEROS, OUTSIDE_BORDER, OUTSIDE_REFLECTION } Outside;

typedef struct {
    int taps; /* along each axis: 1 for the nearest, 2 or 4 */
    int outside;
    bool align_corners;
} Sampler;

/* Both are [batch, taps, points]. */
typedef struct {
    Value places, weights;
} GridTaps;

static Value affine(Formula *f, Value x, double slope, double offset)
{
    return with_number(f, &op_add, with_number(f, &op_mul, x, slope), offset);
}

static Value cubic_weights(Formula *f, Value distance)
{
    Value square = unary(f, &op_square, distance);
    Value near = binary(f, &op_mul, affine(f, distance, CUBIC_A + 2, -CUBIC_A - 3), square);
    Value far = binary(f, &op_mul, affine(f, distance, CUBIC_A, -5 * CUBIC_A), square);
    return choose(f, with_number(f, &op_less_equal, distance, 1), with_number(f, &op_add, near, 1),
                  binary(f, &op_add, far, affine(f, distance, 8 * CUBIC_A, -4 * CUBIC_A)));
}

static Value reflected(Formula *f, Value places, int32_t size, bool align_corners)
{
    double period = align_corners ? MAX(2.0 * size - 2, 1) : 2.0 * size;
    Value phase = with_number(f, &op_mod, places, period);
    return binary(f, &op_minimum, phase, affine(f, phase, -1, period - !align_corners));
}

/* `grid` is [batch, 1, points], from -1 to 1. */
static GridTaps taps_along(Formula *f, const Sampler *sampler, Value grid, int32_t size)
{
    Value position = with_number(f, &op_add, grid, 1);
    position = sampler->align_corners ? with_number(f, &op_mul, position, (size - 1) / 2.0)
                                      : affine(f, position, size / 2.0, -0.5);
    int before = (sampler->taps - 1) / 2;
    Value offsets = with_number(f, &op_sub, counting(f, sampler->taps, 1), before);
    Value first = unary(f, sampler->taps == 1 ? &op_round : &op_floor, position);
    Value places = binary(f, &op_add, cast_to(f, first, DTYPE_I32), cast_to(f, offsets, DTYPE_I32));
    Value distance = unary(
        f, &op_abs,
        binary(f, &op_sub, binary(f, &op_sub, position, first), cast_to(f, offsets, grid.dtype)));
    Value weights = sampler->taps == 1   ? number(f, grid.dtype, 1)
                    : sampler->taps == 2 ? affine(f, distance, -1, 1)
                                         : cubic_weights(f, distance);
    if (sampler->outside == OUTSIDE_REFLECTION)
        places = reflected(f, places, size, sampler->align_corners);
    Value held = with_number(f, &op_minimum, with_number(f, &op_maximum, places, 0), size - 1);
    if (sampler->outside == OUTSIDE_ZEROS)
        weights = choose(f, binary(f, &op_equal, held, places), weights, number(f, grid.dtype, 0));
    return (GridTaps){held, STEP(f, lower_broadcast, &weights, &held.shape)};
}

/* An operator on each pair of a tap of `outer` and one of `inner`. */
static Value paired(Formula *f, const Operator *op, Value outer, Value inner)
{
    Value pairs = binary(f, op, unsqueezed(f, outer, 2), unsqueezed(f, inner, 1));
    const int32_t *dims = pairs.shape.dims;
    return reshaped(f, pairs, (Shape){3, {dims[0], dims[1] * dims[2], dims[3]}});
}

bool onnx_grid_sample(OnnxLayer *layer)
{
    static const Choice MODES[] = {{"linear", 2}, {"bilinear", 2}, {"nearest", 1},
                                   {"cubic", 4},  {"bicubic", 4},  {NULL}};
    static const Choice OUTSIDES[] = {{"zeros", OUTSIDE_ZEROS},
                                      {"border", OUTSIDE_BORDER},
                                      {"reflection", OUTSIDE_REFLECTION},
                                      {NULL}};
    Formula f = {layer->importer};
    Sampler sampler = {.align_corners = onnx_integer(layer, "align_corners", 0)};
    Value x = layer->inputs[0], grid = layer->inputs[1];
    int rank = x.shape.rank, axes = rank - 2;
    if (!onnx_choice(layer, "mode", MODES, &sampler.taps) ||
        !onnx_choice(layer, "padding_mode", OUTSIDES, &sampler.outside))
        return false;
    if (axes < 1 || grid.shape.rank != rank || last_dimension(&grid.shape) != axes)
        return fail(f.importer->error, ERROR_INVALID, "a grid %s does not fit an input %s",
                    shape_text(&grid.shape).text, shape_text(&x.shape).text);
    int32_t batch = x.shape.dims[0], channels = x.shape.dims[1];
    int32_t points = (int32_t)shape_span(&grid.shape, 1, rank - 1);
    Shape result = grid.shape, line = {3, {batch, 1, points}};
    result.dims[rank - 1] = channels;

    GridTaps all = {0};
    for (int axis = 0; axis < axes; axis++) {
        int32_t size = x.shape.dims[2 + axis];
        Value coordinate = reshaped(&f, part_of(&f, grid, rank - 1, axes - 1 - axis, 1), line);
        GridTaps own = taps_along(&f, &sampler, coordinate, size);
        if (axis > 0) {
            own.places =
                paired(&f, &op_add, with_number(&f, &op_mul, all.places, size), own.places);
            own.weights = paired(&f, &op_mul, all.weights, own.weights);
        }
        all = own;
    }
    AxisList order = order_moving_last(rank, 1);
    int32_t taps = all.places.shape.dims[1];
    Value pixels = reshaped(&f, permuted(&f, x, order),
                            (Shape){3, {batch, (int32_t)shape_span(&x.shape, 2, rank), channels}});
    Value places = reshaped(&f, all.places, (Shape){3, {batch, taps * points, 1}});
    places = STEP(&f, lower_broadcast, &places, &(Shape){1, {channels}});
    Value terms = reshaped(&f, STEP(&f, lower_gather_elements, &pixels, &places, 1),
                           (Shape){4, {batch, taps, points, channels}});
    terms = binary(&f, &op_mul, terms, unsqueezed(&f, all.weights, 3));
    Value y = reshaped(&f, reduced(&f, &op_reduce_sum, terms, 1U << 1), result);
    return formula_end(&f, permuted(&f, y, order_inverse(&order)), layer->outputs);
}
