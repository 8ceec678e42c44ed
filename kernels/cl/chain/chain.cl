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

/* Weights are packed as in operands.cl: a vector holds one word of four columns. */
#if QUANTIZED
#define QUAD_WORDS 1
typedef int4 Weights;
#define weight_values(weights) (weights)
#else
#define QUAD_WORDS 4
typedef Quad Weights;
#define weight_values(weights) quad_values(weights)
#endif
#define BLOCK_VECTORS (WEIGHT_BLOCK / 4)

/* The sums of ROWS pixels and four columns, and where their next terms are. */
typedef struct {
    Values sums[ROWS];
    int totals[ROWS], inputs[ROWS];
    __global const Weights *weights;
} Products;

/* `count` is a literal. All its weights are fetched before any is used, since there are too few
 * work-items to hide their latency. */
INLINE void add_quads(const Pass *pass, bool is_first, Products *products, int count)
{
    Values words[BATCH * QUAD_WORDS];
    UNROLL for (int j = 0; j < BATCH * QUAD_WORDS; j++)
        if (j < count * QUAD_WORDS)
            words[j] = weight_values(products->weights[j * BLOCK_VECTORS]);
    products->weights += count * QUAD_WORDS * BLOCK_VECTORS;
    UNROLL for (int k = 0; k < BATCH; k++)
    {
        EACH_ROW(i)
        {
            if (k >= count)
                continue;
            Quad x = quad_at(pass, is_first, products->inputs[i] + k);
#if QUANTIZED
            products->sums[i] = dot_words(x, words[k], products->sums[i]);
            if (WEIGHT_ZERO)
                products->totals[i] = dot_word(x, 0x01010101, products->totals[i]);
#else
            Lanes channels = {quad_values(x)};
            UNROLL for (int j = 0; j < 4; j++)
                products->sums[i] += channels.lane[j] * words[4 * k + j];
#endif
        }
    }
    EACH_ROW(i) products->inputs[i] += count;
}

/* Adds one lane's share of the sums. */
INLINE void add_share(const Pass *pass, bool is_first, Products *products, int quad, int lane)
{
    __local const Link *link = pass->link;
    int depth = pass->from.quads, first = lane * link->share;
    int left = clamp(depth - first, 0, link->share);
    products->weights = constants_at(pass, Weights, link->weights) + (uint)quad % BLOCK_VECTORS +
                        ((uint)quad / BLOCK_VECTORS * depth + first) * QUAD_WORDS * BLOCK_VECTORS;
    EACH_ROW(i) products->inputs[i] += first;
#pragma unroll 1
    for (; left >= BATCH; left -= BATCH)
        add_quads(pass, is_first, products, BATCH);
#pragma unroll 1
    for (; BATCH > 2 && left >= 2; left -= 2)
        add_quads(pass, is_first, products, 2);
    if (BATCH > 1 && left)
        add_quads(pass, is_first, products, 1);
#if WEIGHT_ZERO
    EACH_ROW(i) products->sums[i] -= link->weight_zero * products->totals[i];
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
        Values bias = constants_at(pass, Values, link->bias)[quad];
        Scaling scaling = scaling_of(pass, quad);
        Products products;
        EACH_ROW(i)
        {
            int2 at = pixel_position(to, min(group + i * groups, pixels - 1));
            products.inputs[i] = patch_index(pass->from, at.y, at.x, 0);
            products.sums[i] = lane ? (Values)0 : bias;
            products.totals[i] = 0;
        }
        add_share(pass, is_first, &products, quad, lane);
        EACH_ROW(i)
        {
            int pixel = group + i * groups;
            if (pixel < pixels && bits)
                pass->exchange[((pixel << bits) + lane) * to.quads + column] = products.sums[i];
            else if (pixel < pixels)
                emit(pass, products.sums[i], scaling, pixel_position(to, pixel), quad);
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
