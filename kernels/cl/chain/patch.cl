/* A patch is the part of a tensor that one work-group holds in local memory. This file has how a
 * layer of a chain reads and writes it. */
#include "finish.cl"
#include "chain_arguments.h"

/* Four channels, as they are stored. */
#if QUANTIZED
typedef int Quad;
#define quad_values(four) unpack(four)
#define quad_of(values) as_int(CONVERT(STORED, values))
#elif F16
typedef uint2 Quad;

INLINE Values quad_values(Quad four)
{
    return LOAD(half, 4, (const half *)&four);
}

INLINE Quad quad_of(Values values)
{
    Quad four;
    STORE(half, 4, values, (half *)&four);
    return four;
}
#else
typedef float4 Quad;
#define quad_values(four) (four)
#define quad_of(values) (values)
#endif

/* Quad q of pixel (y, x), in the whole tensor's coordinates, is at origin + (y * width + x) * pitch
 * + q in local memory. */
typedef struct {
    int top, left, height, width, first_quad, quads;
    int origin, pitch;
    uint per_width, per_quads; /* for `divide` */
} Patch;

#define reciprocal(divisor) (0x80000000u / (uint)(divisor) + 1)

/* Integer division by multiplying with a `reciprocal`. It is exact while value * divisor is under
 * 2^31. */
#define divide(value, by_reciprocal) ((int)mul_hi(2 * (uint)(value), by_reciprocal))

#define patch_index(patch, y, x, four)                                                             \
    ((patch).origin + ((y) * (patch).width + (x)) * (patch).pitch + (four))

/* Works out a layer's patch for one tile. The pitch is odd, to avoid bank conflicts in local
 * memory. */
INLINE void plan_patch(__local Patch *patch, __global const Link *link, int tile_y, int tile_x,
                       int slice)
{
    int top = tile_y * link->y.step - link->y.lead, left = tile_x * link->x.step - link->x.lead;
    int height = min(top + link->y.span, link->y.size) - max(top, 0);
    int width = min(left + link->x.span, link->x.size) - max(left, 0);
    int first_quad = link->slice_quads < link->quads ? slice * link->slice_quads : 0;
    int quads = min(link->slice_quads, link->quads - first_quad), pitch = link->slice_quads | 1;
    patch->top = max(top, 0);
    patch->left = max(left, 0);
    patch->height = height;
    patch->width = width;
    patch->first_quad = first_quad;
    patch->quads = quads;
    patch->origin = link->place - (max(top, 0) * width + max(left, 0)) * pitch - first_quad;
    patch->pitch = pitch;
    patch->per_width = reciprocal(width);
    patch->per_quads = reciprocal(quads);
}

/* Everything that one layer of one work-group needs. */
typedef struct {
    __global const int4 *constants;
    __local Quad *memory;
    __local Values *exchange;
    __local const Link *link;
    Patch from, to;
    int image, in_channels;
    int is_last;
} Pass;

/* Locates a pixel of a layer's input, for quad_at: (y, x) for the first layer, which reads global
 * memory, and (0, its index in local memory) for the others. */
#define input_place(pass, is_first, y, x)                                                          \
    ((is_first) ? (int2)(y, x) : (int2)(0, patch_index((pass)->from, y, x, 0)))

/* Reads a quad of a layer's input. `is_first` is a compile-time constant, so the test for global or
 * local memory costs nothing. */
INLINE Quad quad_at(const Pass *pass, bool is_first, int2 place, int index, OPERAND_PARAMETERS)
{
    if (!is_first)
        return pass->memory[place.s1 + index];
#if RAW_input
    return *(__global const Quad *)input_at(pass->image, place.s0, place.s1, 4 * index);
#else
    return quad_of(
        load_input(pass->image, place.s0, place.s1, 4 * index, pass->in_channels - 4 * index));
#endif
}

#define constants_at(pass, type, offset) ((__global const type *)((pass)->constants + (offset)))

INLINE int2 pixel_position(Patch patch, int pixel)
{
    int row = divide(pixel, patch.per_width);
    return (int2)(patch.left + pixel - row * patch.width, patch.top + row);
}

INLINE Channels channels_of(const Pass *pass, int four)
{
    __local const Link *link = pass->link;
    return channels_in(constants_at(pass, int, link->table), 4 * four, link->finishing.table_length);
}

/* Finishes one quad of sums, which already include their bias, and writes it to the output or the
 * next layer's patch. With RAGGED, lanes past the layer's last channel are zeroed. */
INLINE void emit(const Pass *pass, Values sums, Channels own, int2 at, int four, OPERAND_PARAMETERS)
{
    __local const Link *link = pass->link;
    int count = link->channels - 4 * four;
    Values result = finish(sums, 0, own, link->finishing);
    result = apply_tail_of(result, pass->image, at.y, at.x, 4 * four, count, link->tail,
                           OPERAND_ARGUMENTS);
    if (pass->is_last) {
        store_output(result, pass->image, at.y, at.x, 4 * four, count);
        return;
    }
#if RAGGED
    result = (Ints)(0, 1, 2, 3) < count ? result : (Values)0;
#endif
    pass->memory[patch_index(pass->to, at.y, at.x, four)] = quad_of(result);
}
