/* The part of a tensor that one work-group holds, and how a layer reads and writes it. */
#include "epilogue.cl"
#include "chain_arguments.h"

/* Four channels, as they are stored. */
#if QUANTIZED
typedef int Quad;
#define quad_values(quad) unpack(quad)
#define quad_of(values) as_int(CONVERT(STORED, values))
#elif F16
typedef uint2 Quad;

INLINE Values quad_values(Quad quad)
{
    return vload_half4(0, (const half *)&quad);
}

INLINE Quad quad_of(Values values)
{
    Quad quad;
    vstore_half4(values, 0, (half *)&quad);
    return quad;
}
#else
typedef float4 Quad;
#define quad_values(quad) (quad)
#define quad_of(values) (values)
#endif

/* A quad is at origin + (y * width + x) * pitch + quad, in the coordinates of the whole tensor. */
typedef struct {
    int top, left, height, width, first_quad, quads;
    int origin, pitch;
    uint per_width, per_quads; /* for `divide` */
} Patch;

#define reciprocal(divisor) (0x80000000u / (uint)(divisor) + 1)

/* Exact while value * divisor is under 2^31. */
#define divide(value, by_reciprocal) ((int)mul_hi(2 * (uint)(value), by_reciprocal))

#define patch_index(patch, y, x, quad)                                                             \
    ((patch).origin + ((y) * (patch).width + (x)) * (patch).pitch + (quad))

/* The odd pitch spreads pixels over the banks of local memory. */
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
    __global const Quad *input, *addend;
    __global Quad *output;
    __global const int4 *constants;
    __local Quad *memory;
    __local Values *exchange;
    __local const Link *link;
    Patch from, to;
    int image;
    int is_last;
} Pass;

/* `is_first` is a literal, so each layer is compiled once for each address space. */
#define quad_at(pass, is_first, index) \
    ((is_first) ? *((pass)->input + index) : *((pass)->memory + index))
#define constants_at(pass, type, offset) ((__global const type *)((pass)->constants + (offset)))

INLINE int2 pixel_position(Patch patch, int pixel)
{
    int row = divide(pixel, patch.per_width);
    return (int2)(patch.left + pixel - row * patch.width, patch.top + row);
}

INLINE Scaling scaling_of(const Pass *pass, int quad)
{
    return scaling_at(constants_at(pass, int, pass->link->factors), 4 * quad, pass->link->epilogue);
}

INLINE void emit(const Pass *pass, Values sums, Scaling scaling, int2 at, int quad)
{
    __local const Link *link = pass->link;
    Values result = finish(sums, 0, scaling, link->epilogue);
    int pixel = (pass->image * link->y.size + at.y) * link->x.size + at.x;
    if (MAY_ADD && link->has_addend)
        result = add_values(result, quad_values(pass->addend[pixel * link->quads + quad]),
                            link->epilogue.addition);
    if (pass->is_last)
        pass->output[pixel * (link->epilogue.total_channels >> 2) +
                     (link->epilogue.first_channel >> 2) + quad] = quad_of(result);
    else
        pass->memory[patch_index(pass->to, at.y, at.x, quad)] = quad_of(result);
}
