/* Normalizes sets of `length` elements. With GROUPED, a set is `width` channels of each pixel of
 * one item; otherwise it is one row. The variance is taken about the mean, in a second pass. */
#define merge(a, b, summing) ((a) + (b))
#include "shared_row.cl"

#if GROUPED
#define pixel_of(place) ((int)((uint)(place) / (uint)width))
#else
#define pixel_of(place) 0
#endif
#define channel_of(place) ((place)-pixel_of(place) * width)
#define load_at(place) load_input(item, pixel_of(place), group, channel_of(place), V)

INLINE void store_scaled(Values y, int item, int pixel, int group, int channel, OPERAND_PARAMETERS)
{
#if HAS_weights
    y *= load_weights(0, 0, group, channel, V);
#endif
#if HAS_bias
    y += load_bias(0, 0, group, channel, V);
#endif
    store_output(y, item, pixel, group, channel, V);
}

__kernel void norm(int sets, int length, int groups, int width, float epsilon, OPERAND_PARAMETERS)
{
    FIND_ROW(sets)
    int item = GROUPED ? (uint)row / (uint)groups : row, group = GROUPED ? row - item * groups : 0;
#if HELD
    Values kept[HELD];
    EACH_VECTOR(i) kept[i] = load_at(place_of(i));
#endif
    float mean = 0, count = length;
#if CENTRES
    Values sums = 0;
    EACH_VECTOR(i) sums += value_of(i);
    mean = join(sums, true, lane, first_join) / count;
#endif
    Values squares = 0;
    EACH_VECTOR(i)
    {
        Values distance = value_of(i) - mean;
        squares += distance * distance;
    }
    float gain = rsqrt(join(squares, true, lane, second_join) / count + epsilon);
#define STORE_VECTOR(i)                                                                            \
    store_scaled((value_of(i) - mean) * gain, item, pixel_of(place_of(i)), group,                  \
                 channel_of(place_of(i)), OPERAND_ARGUMENTS)
#if HELD
#define STORE_HELD(i) if (place_of(i) < length) STORE_VECTOR(i)
    REPEAT(HELD, STORE_HELD)
#else
    EACH_VECTOR(i) STORE_VECTOR(i);
#endif
}
