/* OPERATION on two broadcast inputs, V outputs per work-item. An input that REPEATS has one value
 * for all V. */
#include "addition.cl"
#include "walk.cl"

#define load_operand(pointer, index, repeats)                                                      \
    ((repeats) ? (Values)load_one(pointer, index) : load(pointer, index))

#if QUANTIZED
#define rescale_by(x, factor) rescale(x, (factor).fraction, (factor).exponent)

INLINE Values combine(Values a, Values b, Addition scaling)
{
    if (OPERATION == BINARY_ADD)
        return add_values(a, b, scaling);
    if (OPERATION == BINARY_SUB)
        return add_values(a, 2 * scaling.second_zero - b, scaling);

    a -= scaling.first_zero;
    b -= scaling.second_zero;
    Values steps = rescale_by(a * b, scaling.sum);
    if (OPERATION == BINARY_PRELU)
        steps = a < 0 ? steps : rescale_by(a, scaling.first);
    if (OPERATION == BINARY_MAXIMUM)
        steps = max(rescale_by(a, scaling.first), rescale_by(b, scaling.second));
    if (OPERATION == BINARY_MINIMUM)
        steps = min(rescale_by(a, scaling.first), rescale_by(b, scaling.second));
    return to_code(steps, scaling.bounds);
}
#else
INLINE Values combine_reals(Values a, Values b)
{
    switch (OPERATION) {
    case BINARY_ADD:
        return a + b;
    case BINARY_SUB:
        return a - b;
    case BINARY_MUL:
        return a * b;
    case BINARY_DIV:
        return a / b;
    case BINARY_MAXIMUM:
        return a > b ? a : b;
    case BINARY_MINIMUM:
        return a < b ? a : b;
    default:
        return a >= 0.0f ? a : a * b;
    }
}

#define combine(a, b, scaling) activate(combine_reals(a, b), (scaling).bounds)
#endif

__kernel void binary(INPUT(first), INPUT(second), OUTPUT(output), Walk walk, Addition scaling)
{
    int position = get_global_id(0) * V;
    if (position >= walk.count)
        return;
    int2 at = walk_offsets(walk, RANK, position);
    Values a = load_operand(first, at.x, FIRST_REPEATS);
    Values b = load_operand(second, at.y, SECOND_REPEATS);
    store(output, position, combine(a, b, scaling));
}
