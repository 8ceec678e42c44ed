/* `outputs` finds the first input of each output, and `terms` the others from there. */
#include "walk.cl"

#define load_term(origin, index) load_one(input, (origin) + walk_offsets(terms, TERM_RANK, index).x)

/* The sum of every `parts`th term of an output, from `part` on. */
INLINE Value sum_terms(__global const Stored *input, Walk outputs, Walk terms, int position,
                       int part, int parts)
{
    int origin = walk_offsets(outputs, RANK, position).x;
    Value sum = 0;
    for (int i = part; i < terms.count; i += parts)
        sum += load_term(origin, i);
    return sum;
}

#if KERNEL_partial_sums
__kernel void partial_sums(INPUT(input), Walk outputs, Walk terms, __global Value *restrict sums,
                           int parts)
{
    int position = get_global_id(0), part = get_global_id(1);
    if (position < outputs.count && part < parts)
        sums[part * outputs.count + position] =
            sum_terms(input, outputs, terms, position, part, parts);
}
#endif

#if KERNEL_mean
/* With no `parts` it reads the input itself, and otherwise their partial sums. */
__kernel void mean(INPUT(input), Walk outputs, Walk terms, __global const Value *restrict sums,
                   int parts, OUTPUT(output), int in_zero, Factor factor, Bounds bounds)
{
    int position = get_global_id(0);
    if (position >= outputs.count)
        return;
    Value sum = parts ? 0 : sum_terms(input, outputs, terms, position, 0, 1);
    for (int part = 0; part < parts; part++)
        sum += sums[part * outputs.count + position];
#if QUANTIZED
    int steps = rescale(sum - terms.count * in_zero, factor.fraction, factor.exponent);
    store_one(output, position, to_code(steps, bounds));
#else
    store_one(output, position, sum / terms.count);
#endif
}
#endif

#if KERNEL_arg_max
/* An index is `words` little-endian words long. */
__kernel void arg_max(INPUT(input), Walk outputs, Walk terms, __global int *restrict output,
                      int words, int last_on_tie)
{
    int position = get_global_id(0);
    if (position >= outputs.count)
        return;
    int origin = walk_offsets(outputs, RANK, position).x, index = 0;
    Value largest = load_term(origin, 0);
    for (int i = 1; i < terms.count; i++) {
        Value x = load_term(origin, i);
        if (x > largest || (last_on_tie && x == largest)) {
            largest = x;
            index = i;
        }
    }
    for (int word = 0; word < words; word++)
        output[(size_t)position * words + word] = word ? 0 : index;
}
#endif
