#include "ops/operators/support/bounds.h"

#include <math.h>

#define HALF_ROUNDING 0x1p-11
#define SMALLEST_HALF 0x1p-24

/* In roundings of a half, and times the root of the terms' squares: see SUM_IN_HALF. */
#define HALF_RUN_GAIN 10.0

static int64_t output_count(const Evaluation *evaluation)
{
    return shape_elements(&evaluated_output(evaluation)->shape);
}

/* Whether all of an input's elements but the zeros have one magnitude. */
static bool is_level(const Evaluation *evaluation, int slot)
{
    const Tensor *input = node_input(evaluation->graph, evaluation->node, slot);
    double level = 0;
    for (int64_t i = 0, count = input ? shape_elements(&input->shape) : 0; i < count; i++) {
        double size = fabs(element_get(input->dtype, evaluation->inputs[slot], i));
        if (size > 0 && level > 0 && size != level)
            return false;
        level = MAX(level, size);
    }
    return true;
}

/* Equal terms all round the same way, so their errors add up in full. */
static bool has_equal_terms(const Evaluation *evaluation)
{
    return is_level(evaluation, INPUT_DATA) && is_level(evaluation, INPUT_WEIGHTS);
}

double summation_error(const Evaluation *evaluation, int64_t terms)
{
    double count = (double)terms;
    return FLOAT_ROUNDING * (4 + 2 * sqrt(count) + (has_equal_terms(evaluation) ? count / 2 : 0));
}

static double expected_size(const Evaluation *expected, int64_t index)
{
    double size = fabs(element_get(evaluated_output(expected)->dtype, expected->output, index));
    return isfinite(size) ? size : 0;
}

bool bound_sum(const Bounding *bounding, int64_t terms, Error *error)
{
    const Evaluation *expected = bounding->expected;
    bool in_half = bounding->summation == SUM_IN_HALF;
    double rounding = summation_error(expected, terms), root = sqrt((double)terms);

    /* The gain makes a carried error count once in the bound; among squares, four times. */
    Node unclamped = *expected->node;
    unclamped.params.activation = ACTIVATION_NONE;
    Evaluation sizes = *expected;
    sizes.node = &unclamped;
    sizes.output = bounding->bounds;
    sizes.magnitudes =
        (Magnitudes){in_half ? 2 : 1, bounding->carried[0],
                     (float)(in_half ? 4 / (HALF_RUN_GAIN * HALF_ROUNDING) : 2 / rounding)};
    if (!unclamped.op->reference(&sizes, error))
        return false;

    double half_drift = HALF_ROUNDING * (has_equal_terms(expected) ? 8 : 1);
    for (int64_t i = 0, count = output_count(expected); i < count; i++) {
        double norm = in_half ? sqrt((double)bounding->bounds[i]) : 0;
        double total = in_half ? root * norm : bounding->bounds[i];
        double result = expected_size(expected, i);
        /* Half of all the terms bounds a partial sum that cancels, and the result one that stays.
         */
        double bound = rounding * (total / 2 + result) + (double)terms * FLT_MIN;
        if (in_half)
            bound += HALF_RUN_GAIN * HALF_ROUNDING * norm + half_drift * result +
                     2 * SMALLEST_HALF * root;
        bounding->bounds[i] = (float)bound;
    }
    bound_storing(bounding);
    return true;
}

void bound_storing(const Bounding *bounding)
{
    const Evaluation *expected = bounding->expected;
    bool halves = evaluated_output(expected)->dtype == DTYPE_F16;
    /* Two nearly equal floats can round to neighbouring halves. */
    for (int64_t i = 0, count = output_count(expected); i < count; i++)
        bounding->bounds[i] +=
            (float)(halves ? SMALLEST_HALF + 2 * HALF_ROUNDING * expected_size(expected, i)
                           : FLUSHED);
}

static void shift_input(const Bounding *bounding, int slot, double sign, void *ret)
{
    const Tensor *input = evaluated_input(bounding->expected, slot);
    for (int64_t i = 0, count = shape_elements(&input->shape); i < count; i++) {
        double value = element_get(input->dtype, bounding->expected->inputs[slot], i);
        element_set(input->dtype, ret, i, value + sign * bounding->carried[slot][i]);
    }
}

/* A corner outside the operator's domain leaves the element unbounded. */
static void widen_to(const Bounding *bounding, const void *corner, float *widest)
{
    const Evaluation *expected = bounding->expected;
    DType dtype = evaluated_output(expected)->dtype;
    for (int64_t i = 0, count = output_count(expected); i < count; i++) {
        double value = element_get(dtype, corner, i);
        double centre = element_get(dtype, expected->output, i);
        float distance = value == centre ? 0 : (float)fabs(value - centre);
        widest[i] = isnan(distance) ? INFINITY : MAX(widest[i], distance);
    }
}

bool bound_by_corners(const Bounding *bounding, Error *error)
{
    const Evaluation *expected = bounding->expected;
    int slots[LISTED_INPUTS], count = 0;
    for (int slot = 0; slot < LISTED_INPUTS; slot++)
        if (bounding->carried[slot])
            slots[count++] = slot;
    if (count == 0)
        return true;

    Evaluation corner = *expected;
    CLEANUP(free) void *output = checked_alloc(tensor_bytes(evaluated_output(expected)), error);
    CLEANUP(free) float *widest = checked_alloc(output_count(expected) * sizeof(float), error);
    corner.output = output;
    void *shifted[LISTED_INPUTS] = {0};
    bool done = output && widest;
    for (int i = 0; i < count && done; i++) {
        shifted[i] = checked_alloc(tensor_bytes(evaluated_input(expected, slots[i])), error);
        corner.inputs[slots[i]] = shifted[i];
        done = shifted[i];
    }
    for (int signs = 0; signs < 1 << count && done; signs++) {
        for (int i = 0; i < count; i++)
            if (signs % (1 << i) == 0)
                shift_input(bounding, slots[i], signs >> i & 1 ? 1 : -1, shifted[i]);
        done = corner.node->op->reference(&corner, error);
        widen_to(bounding, output, widest);
    }
    for (int64_t i = 0, elements = done ? output_count(expected) : 0; i < elements; i++)
        bounding->bounds[i] += widest[i];
    for (int i = 0; i < count; i++)
        free(shifted[i]);
    return done;
}
