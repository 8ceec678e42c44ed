/* Rearranges GGUF blocks for the device: all their bodies first, and then all their rests. */
#include <string.h>

#include "kernels/families/packed/packed.h"
#include "ops/operators/linear/packed.h"

#define LOAD_BYTES 16

/* A mapped file's pages are given back after so many blocks, so that the process never holds much
 * of it beside the copy. */
#define BLOCKS_AT_A_TIME 32768

/* A type without scales counts as blocks of one group. The rest is where the scale lies: at the
 * block's start or at its end. */
typedef struct {
    int32_t weights, bytes;
    int32_t body_at, body_bytes, rest_at, rest_bytes;
} Block;

static Block block_of(PackedType type)
{
    int32_t weights = MAX(PACKED_TYPES[type].weights, PACKED_GROUP);
    int32_t bytes = (int32_t)packed_bytes(type, weights), rest = bytes % LOAD_BYTES;
    int32_t rest_at = MAX(PACKED_TYPES[type].scale_at, 0);
    return (Block){weights, bytes, rest_at ? 0 : rest, bytes - rest, rest_at, rest};
}

/* Copies of a fixed size compile to single moves. */
static void split_blocks(Block block, const char *from, int64_t count, char *bodies, char *rests)
{
    for (int64_t i = 0; i < count; i++, from += block.bytes) {
        for (int at = 0; at < block.body_bytes; at += LOAD_BYTES, bodies += LOAD_BYTES)
            memcpy(bodies, from + block.body_at + at, LOAD_BYTES);
        for (int at = 0; at < block.rest_bytes; at += 2, rests += 2)
            memcpy(rests, from + block.rest_at + at, 2);
    }
}

static void fill_matrix(const Site *site, int setting, void *data)
{
    (void)setting;
    const PackedParams *matrix = matrix_of(site);
    Block block = block_of(matrix->type);
    char *bodies = data;
    char *rests = bodies + (int64_t)matrix->rows * matrix->depth / block.weights * block.body_bytes;
    for (int slot = INPUT_WEIGHTS; slot < site->node->input_count; slot++) {
        const Tensor *weights = node_input(site->graph, site->node, slot);
        int64_t blocks = packed_weight_count(site->graph, site->node, slot) / block.weights;
        for (int64_t first = 0; first < blocks; first += BLOCKS_AT_A_TIME) {
            int64_t count = MIN(blocks - first, BLOCKS_AT_A_TIME);
            split_blocks(block, (const char *)weights->data + first * block.bytes, count, bodies,
                         rests);
            tensor_release_pages(weights, first * block.bytes, count * block.bytes);
            bodies += count * block.body_bytes;
            rests += count * block.rest_bytes;
        }
    }
}

Argument matrix_argument(const Node *node)
{
    const PackedParams *matrix = &node->params.packed;
    Argument argument =
        argument_constant(fill_matrix, (int)matrix->type,
                          packed_bytes(matrix->type, (int64_t)matrix->rows * matrix->depth));
    argument.weights_of = node;
    return argument;
}

void define_matrix(Launch *launch, PackedType type, int run)
{
    launch_define(launch, term("PACKED_%s", PACKED_TYPES[type].name).text, 1);
    launch_define(launch, "BLOCK_WEIGHTS", block_of(type).weights);
    launch_define(launch, "BLOCK_BYTES", block_of(type).bytes);
    launch_define(launch, "RUN", run);
}
