/* A chain: several 1x1 and depthwise convolutions in one launch, optionally starting with a global
 * average. A work-group takes one tile of the last layer's output through all the layers, keeping
 * intermediate values in local memory and recomputing the borders that it shares with neighbouring
 * tiles. The layers come from a table, so one program serves all chains with the same tails
 * (epilogues). V is 4. */
#include "patch.cl"
#if QUANTIZED
#include "dot.cl"
#endif

#define EACH_TASK(task, count)                                                                     \
    _Pragma("unroll 1") for (int task = get_local_id(0); task < (count); task += get_local_size(0))
#define MOST_SIDE 5
#define EACH_ROW(i) UNROLL for (int i = 0; i < ROWS; i++)

/* A depthwise layer. Its weights are Values indexed [tap][quad], with their zero point already
 * subtracted. The input's zero point is folded into the bias. */
INLINE void run_depthwise(const Pass *pass, bool is_first, int side, OPERAND_PARAMETERS)
{
    __local const Link *link = pass->link;
    Patch from = pass->from, to = pass->to;
    Quad padding = quad_of((Values)(Value)link->in_zero);
    EACH_TASK(task, to.height * to.width * to.quads)
    {
        int pixel = divide(task, to.per_quads), four = to.first_quad + task - pixel * to.quads;
        __global const Values *taps = constants_at(pass, Values, link->weights + four);
        Channels own = channels_of(pass, four);
        Values sums = own.bias;
        int2 at = pixel_position(to, pixel);
        int top = at.y * link->stride_h - link->pad_top;
        int left = at.x * link->stride_w - link->pad_left;
        UNROLL for (int tap = 0; tap < MOST_SIDE * MOST_SIDE; tap++)
        {
            int y = top + tap / side, x = left + tap % side;
            if (tap >= side * side)
                continue;
            bool inside = (uint)(y - from.top) < (uint)from.height &&
                          (uint)(x - from.left) < (uint)from.width;
            int2 place = input_place(pass, is_first, y, x);
            Quad value = inside ? quad_at(pass, is_first, place, four, OPERAND_ARGUMENTS) : padding;
            sums += quad_values(value) * taps[tap * link->quads];
        }
        emit(pass, sums, own, at, four, OPERAND_ARGUMENTS);
    }
}

/* Weights are packed as in rows.cl: a vector holds one word of four columns. */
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
    int totals[ROWS];
    int2 pixels[ROWS];
    int next;
    __global const Weights *weights;
} Products;

/* Adds `count` quads to the sums; `count` must be a compile-time constant. All the weights are
 * fetched before any is used, since there are too few work-items to hide their latency. */
INLINE void add_quads(const Pass *pass, bool is_first, Products *products, int count,
                      OPERAND_PARAMETERS)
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
            Quad x = quad_at(pass, is_first, products->pixels[i], products->next + k,
                             OPERAND_ARGUMENTS);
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
    products->next += count;
}

/* Adds one lane's share of the sums. */
INLINE void add_share(const Pass *pass, bool is_first, Products *products, int four, int lane,
                      OPERAND_PARAMETERS)
{
    __local const Link *link = pass->link;
    int depth = pass->from.quads, first = lane * link->share;
    int left = clamp(depth - first, 0, link->share);
    products->weights = constants_at(pass, Weights, link->weights) + (uint)four % BLOCK_VECTORS +
                        ((uint)four / BLOCK_VECTORS * depth + first) * QUAD_WORDS * BLOCK_VECTORS;
    products->next = first;
#pragma unroll 1
    for (; left >= BATCH; left -= BATCH)
        add_quads(pass, is_first, products, BATCH, OPERAND_ARGUMENTS);
#pragma unroll 1
    for (; BATCH > 2 && left >= 2; left -= 2)
        add_quads(pass, is_first, products, 2, OPERAND_ARGUMENTS);
    if (BATCH > 1 && left)
        add_quads(pass, is_first, products, 1, OPERAND_ARGUMENTS);
#if WEIGHT_ZERO
    EACH_ROW(i) products->sums[i] -= link->weight_zero * products->totals[i];
#endif
}

INLINE void run_pointwise(const Pass *pass, bool is_first, OPERAND_PARAMETERS)
{
    __local const Link *link = pass->link;
    Patch to = pass->to;
    int pixels = to.height * to.width, groups = DIV_UP((uint)pixels, ROWS), bits = link->lane_bits;
    EACH_TASK(task, groups * to.quads << bits)
    {
        int rest = divide(task, to.per_quads), column = task - rest * to.quads;
        int four = to.first_quad + column, group = rest >> bits, lane = rest - (group << bits);
        Channels own = channels_of(pass, four);
        Products products;
        EACH_ROW(i)
        {
            int2 at = pixel_position(to, min(group + i * groups, pixels - 1));
            products.pixels[i] = input_place(pass, is_first, at.y, at.x);
            products.sums[i] = lane ? (Values)0 : own.bias;
            products.totals[i] = 0;
        }
        add_share(pass, is_first, &products, four, lane, OPERAND_ARGUMENTS);
        EACH_ROW(i)
        {
            int pixel = group + i * groups;
            if (pixel < pixels && bits)
                pass->exchange[((pixel << bits) + lane) * to.quads + column] = products.sums[i];
            else if (pixel < pixels)
                emit(pass, products.sums[i], own, pixel_position(to, pixel), four, OPERAND_ARGUMENTS);
        }
    }
}

/* Sums the chain's input over its pixels. `finish` then divides by their number. */
INLINE void run_mean(const Pass *pass, OPERAND_PARAMETERS)
{
    Patch from = pass->from, to = pass->to;
    int pixels = from.height * from.width, bits = pass->link->lane_bits;
    from.per_width = reciprocal(from.width);
    EACH_TASK(task, to.quads << bits)
    {
        int lane = divide(task, to.per_quads), four = to.first_quad + task - lane * to.quads;
        Values sums = 0;
#pragma unroll 1
        for (int first = lane; first < pixels; first += 2 * BATCH << bits) {
            UNROLL for (int k = 0; k < 2 * BATCH; k++)
            {
                int pixel = first + (k << bits);
                int2 at = pixel_position(from, min(pixel, pixels - 1));
                Values x = quad_values(quad_at(pass, true, at.yx, four, OPERAND_ARGUMENTS));
                sums += pixel < pixels ? x : (Values)0;
            }
        }
        if (bits)
            pass->exchange[task] = sums;
        else
            emit(pass, sums, channels_of(pass, four), (int2)0, four, OPERAND_ARGUMENTS);
    }
}

INLINE void join_lanes(const Pass *pass, OPERAND_PARAMETERS)
{
    Patch to = pass->to;
    int bits = pass->link->lane_bits;
    EACH_TASK(task, bits ? to.height * to.width * to.quads : 0)
    {
        int pixel = divide(task, to.per_quads), column = task - pixel * to.quads;
        Channels own = channels_of(pass, to.first_quad + column);
        __local const Values *parts = pass->exchange + (pixel << bits) * to.quads + column;
        Values sums = 0;
#pragma unroll 2
        for (int lane = 0; lane < 1 << bits; lane++)
            sums += parts[lane * to.quads];
        emit(pass, sums, own, pixel_position(to, pixel), to.first_quad + column, OPERAND_ARGUMENTS);
    }
}

/* Runs one layer. `sides` is a compile-time bit mask of the window sizes that can occur, so that
 * code for the others is dropped. */
INLINE void run_link(const Pass *pass, bool is_first, int sides, OPERAND_PARAMETERS)
{
    int side = pass->link->side;
    if (sides == 1 << MEAN_SIDE)
        run_mean(pass, OPERAND_ARGUMENTS);
    else if (sides & 1 << 5 && side == 5)
        run_depthwise(pass, is_first, 5, OPERAND_ARGUMENTS);
    else if (sides & 1 << 3 && side == 3)
        run_depthwise(pass, is_first, 3, OPERAND_ARGUMENTS);
    else if (sides & 1 << 1)
        run_pointwise(pass, is_first, OPERAND_ARGUMENTS);
}

/* The three dimensions count slices of the channels, tile columns, and every image's tile rows. */
__kernel void chain(__global const int4 *restrict constants, __global const Link *restrict table,
                    Chain chain, __local int4 *memory, OPERAND_PARAMETERS)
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

    Patch whole = {0, 0, chain.in_h, chain.in_w, 0, chain.in_quads, 0, 0, 0, 0};
    Pass pass = {constants, (__local Quad *)memory, (__local Values *)(memory + chain.exchange),
                 links, whole, whole, image, chain.in_channels, false};
#pragma unroll 1
    for (int i = 0; i < chain.link_count; i++) {
        pass.link = &links[i];
        pass.from = pass.to;
        pass.to = patches[i];
        pass.is_last = i == chain.link_count - 1;
        if (i == 0)
            run_link(&pass, true, FIRST_SIDES, OPERAND_ARGUMENTS);
        else
            run_link(&pass, false, LATER_SIDES, OPERAND_ARGUMENTS);
        barrier(CLK_LOCAL_MEM_FENCE);
        join_lanes(&pass, OPERAND_ARGUMENTS);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}
