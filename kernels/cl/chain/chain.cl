/* Several 1x1 and depthwise 3x3 convolutions in one launch. A work-group takes one tile of the last
 * layer's output through all of them, and computes again whatever its neighbours need too. The
 * layers come from a table, so one program serves every chain. V is 4. */
#include "patch.cl"
#if QUANTIZED
#include "dot.cl"
#endif

#define EACH_TASK(task, count)                                                                     \
    _Pragma("unroll 1") for (int task = get_local_id(0); task < (count); task += get_local_size(0))
#define EACH_ROW(i) UNROLL for (int i = 0; i < ROWS; i++)

/* Weights are Values, [tap][quad], without their zero point; the input's is in the bias. */
INLINE void run_depthwise(const Pass *pass, bool is_first)
{
    __local const Link *link = pass->link;
    Patch from = pass->from, to = pass->to;
    Quad padding = quad_of((Values)(Value)link->in_zero);
    EACH_TASK(task, to.height * to.width * to.quads)
    {
        int pixel = divide(task, to.per_quads), quad = to.first_quad + task - pixel * to.quads;
        __global const Values *taps = constants_at(pass, Values, link->weights + quad);
        Values sums = constants_at(pass, Values, link->bias)[quad];
        Scaling scaling = scaling_of(pass, quad);
        int2 at = pixel_position(to, pixel);
        int top = at.y * link->stride_h - link->pad_top;
        int left = at.x * link->stride_w - link->pad_left;
        int corner = patch_index(from, top, left, quad);
        UNROLL for (int tap = 0; tap < 9; tap++)
        {
            bool inside = (uint)(top - from.top + tap / 3) < (uint)from.height &&
                          (uint)(left - from.left + tap % 3) < (uint)from.width;
            int index = corner + (tap / 3 * from.width + tap % 3) * from.pitch;
            Quad value = inside ? quad_at(pass, is_first, index) : padding;
            sums += quad_values(value) * taps[tap * link->quads];
        }
        emit(pass, sums, scaling, at, quad);
    }
}

/* The words of one quad of the sum, for four columns; packed as in operands.cl. */
#if QUANTIZED
#define QUAD_WORDS 1
#define load_weights(weights, index) (((__global const int4 *)(weights))[index])
#else
#define QUAD_WORDS 4
#define load_weights(weights, index) quad_values(((__global const Quad *)(weights))[index])
#endif

/* Adds one lane's share of the sums of ROWS pixels. It fetches BATCH quads' weights before it uses
 * any, since there are too few work-items to hide their latency. */
INLINE void add_products(const Pass *pass, bool is_first, const int *starts, int quad, int lane,
                         Values *sums)
{
    __local const Link *link = pass->link;
    __global const int4 *weights = pass->constants + link->weights;
    int depth = pass->from.quads, lanes = 1 << link->lane_bits, totals[ROWS];
    int column = (quad >> 2) * depth * QUAD_WORDS * 4 + (quad & 3);
    EACH_ROW(i) totals[i] = 0;
#pragma unroll 1
    for (int first = lane; first < depth; first += BATCH * lanes) {
        Values words[BATCH][QUAD_WORDS];
        UNROLL for (int b = 0; b < BATCH; b++)
            UNROLL for (int j = 0; j < QUAD_WORDS; j++)
                words[b][j] = load_weights(
                    weights, column + 4 * (min(first + b * lanes, depth - 1) * QUAD_WORDS + j));
        UNROLL for (int b = 0; b < BATCH; b++)
        {
            int k = first + b * lanes;
            EACH_ROW(i)
            {
                Quad x = k < depth ? quad_at(pass, is_first, starts[i] + k) : (Quad)0;
#if QUANTIZED
                sums[i] = dot_words(x, words[b][0], sums[i]);
                if (WEIGHT_ZERO)
                    totals[i] = dot_word(x, 0x01010101, totals[i]);
#else
                Lanes channels = {quad_values(x)};
                UNROLL for (int j = 0; j < 4; j++)
                    sums[i] += channels.lane[j] * words[b][j];
#endif
            }
        }
    }
#if WEIGHT_ZERO
    EACH_ROW(i) sums[i] -= link->weight_zero * totals[i];
#endif
}

INLINE void run_pointwise(const Pass *pass, bool is_first)
{
    __local const Link *link = pass->link;
    Patch to = pass->to;
    int pixels = to.height * to.width, groups = DIV_UP((uint)pixels, ROWS), bits = link->lane_bits;
    EACH_TASK(task, groups * to.quads << bits)
    {
        int rest = divide(task, to.per_quads), column = task - rest * to.quads;
        int quad = to.first_quad + column, group = rest >> bits, lane = rest - (group << bits);
        Values bias = constants_at(pass, Values, link->bias)[quad], sums[ROWS];
        Scaling scaling = scaling_of(pass, quad);
        int starts[ROWS];
        EACH_ROW(i)
        {
            int2 at = pixel_position(to, min(group + i * groups, pixels - 1));
            starts[i] = patch_index(pass->from, at.y, at.x, 0);
            sums[i] = 0;
        }
        add_products(pass, is_first, starts, quad, lane, sums);
        EACH_ROW(i)
        {
            int pixel = group + i * groups;
            if (pixel < pixels && bits)
                pass->exchange[((pixel << bits) + lane) * to.quads + column] =
                    lane ? sums[i] : sums[i] + bias;
            else if (pixel < pixels)
                emit(pass, sums[i] + bias, scaling, pixel_position(to, pixel), quad);
        }
    }
}

INLINE void join_lanes(const Pass *pass)
{
    Patch to = pass->to;
    int bits = pass->link->lane_bits;
    EACH_TASK(task, bits ? to.height * to.width * to.quads : 0)
    {
        int pixel = divide(task, to.per_quads), column = task - pixel * to.quads;
        Scaling scaling = scaling_of(pass, to.first_quad + column);
        __local const Values *parts = pass->exchange + (pixel << bits) * to.quads + column;
        Values sums = 0;
#pragma unroll 2
        for (int lane = 0; lane < 1 << bits; lane++)
            sums += parts[lane * to.quads];
        emit(pass, sums, scaling, pixel_position(to, pixel), to.first_quad + column);
    }
}

/* The three dimensions count slices of the channels, tile columns, and every image's tile rows. */
__kernel void chain(__global const Quad *restrict input, __global Quad *restrict output,
                    __global const Quad *restrict addend, __global const int4 *restrict constants,
                    __global const Link *restrict table, Chain chain, __local int4 *memory)
{
    __local Link links[MAX_LINKS];
    __local Patch patches[MAX_LINKS];
    int image = (uint)get_global_id(2) / (uint)chain.tile_rows;
    EACH_TASK(word, chain.link_count * (int)(sizeof(Link) / sizeof(int)))
    ((__local int *)links)[word] = ((__global const int *)table)[word];
    EACH_TASK(i, chain.link_count)
    plan_patch(&patches[i], &table[i], get_global_id(2) - image * chain.tile_rows, get_global_id(1),
               group_index(0));
    barrier(CLK_LOCAL_MEM_FENCE);

    int origin = image * chain.in_h * chain.in_w * chain.in_quads;
    Patch whole = {0, 0, chain.in_h, chain.in_w, 0, chain.in_quads, origin, chain.in_quads, 0, 0};
    Pass pass = {input, addend, output, constants, (__local Quad *)memory,
                 (__local Values *)(memory + chain.exchange), links, whole, whole, image, false};
#pragma unroll 1
    for (int i = 0; i < chain.link_count; i++) {
        pass.link = &links[i];
        pass.from = pass.to;
        pass.to = patches[i];
        pass.is_last = i == chain.link_count - 1;
        if (links[i].is_depthwise && i == 0)
            run_depthwise(&pass, true);
        else if (links[i].is_depthwise)
            run_depthwise(&pass, false);
        else if (i == 0)
            run_pointwise(&pass, true);
        else
            run_pointwise(&pass, false);
        barrier(CLK_LOCAL_MEM_FENCE);
        join_lanes(&pass);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}
