/* Prepares all of a product's input in a launch of its own. To normalize a row, SPLIT work-items
 * share it; otherwise each group has one. */
#define PREPARED __global
#include "prepare.cl"

#if HAS_gains
#define merge(a, b, summing) ((a) + (b))
#define load_at(place) load_input(0, 0, row, place, V)
#include "shared_row.cl"
#endif

__kernel void prepare_rows(int rows, int length, float epsilon,
                           PREPARED_PARAMETERS OPERAND_PARAMETERS)
{
    int groups = length / 32;
#if HAS_gains
    FIND_ROW(rows)
    Values squares = 0;
    EACH_VECTOR(i)
    {
        Values x = value_of(i);
        squares += x * x;
    }
    float gain = rsqrt(join(squares, true, lane, first_join) / length + epsilon);
    for (int group = lane; group < length / 32; group += SPLIT)
        prepare_group(row, groups, group, gain, PREPARED_ARGUMENTS OPERAND_ARGUMENTS);
#else
    int group = get_global_id(0), row = get_global_id(1);
    if (group < groups && row < rows)
        prepare_group(row, groups, group, 1, PREPARED_ARGUMENTS OPERAND_ARGUMENTS);
#endif
}
