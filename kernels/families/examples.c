/* Channels are multiples of four, so that images can hold them. The other sizes are odd, so that
 * tiles and work-groups hang over the edges. */
#include "kernels/families/examples.h"

#define JOBS(name, ...) static const char name[] = #__VA_ARGS__

/* clang-format off */
JOBS(CONV, {"op": "conv2d", "input": [2, 13, 11, 24],
            "params": {"filters": 40, "kernel": 3, "pad": 1, "activation": "relu6"}});
JOBS(MATRIX, {"op": "fully_connected", "input": [37, 72], "params": {"units": 40}});
JOBS(VECTOR, {"op": "fully_connected", "input": [1, 528], "params": {"units": 100}});
JOBS(DEPTHWISE, {"op": "depthwise_conv2d", "input": [2, 13, 11, 48],
                 "params": {"kernel": 3, "pad": 1, "activation": "relu6"}});
JOBS(BLOCK, {"graph": {"inputs": [{"name": "x", "shape": [1, 13, 11, 16]}], "layers": [
    {"op": "conv2d", "params": {"filters": 48, "kernel": 1, "activation": "relu6"}},
    {"op": "depthwise_conv2d", "params": {"kernel": 3, "pad": 1, "activation": "relu6"}},
    {"op": "conv2d", "params": {"filters": 24, "kernel": 1}}]}});
JOBS(POOL, {"op": "avg_pool2d", "input": [2, 13, 11, 16],
            "params": {"kernel": 3, "stride": 2, "pad": 1}});
JOBS(SOFTMAX, {"op": "softmax", "input": [7, 200]});
JOBS(RESIZE, {"op": "resize_bilinear", "input": [1, 7, 9, 16], "params": {"size": [13, 21]}});
JOBS(ELEMENTS, {"op": "add", "input": [2, 13, 11, 16]}, {"op": "xor", "input": [2, 13, 11, 16]});
JOBS(COPY, {"op": "permute", "input": [2, 13, 11, 16], "params": {"perm": [0, 2, 1, 3]}});
JOBS(LRN, {"op": "lrn", "input": [1, 7, 9, 16]});
JOBS(RECURRENT, {"op": "lstm", "input": [5, 3, 16], "params": {"units": 32}});
JOBS(TRANSPOSED, {"op": "transpose_conv2d", "input": [1, 7, 5, 12],
                  "params": {"filters": 16, "kernel": 3, "stride": 2}});
JOBS(MATMUL, {"op": "matmul", "input": [3, 21, 72], "params": {"n": 40}});
JOBS(PACKED, {"op": "packed_matmul", "input": [21, 256], "params": {"n": 40, "type": "q4_k"}});
JOBS(REDUCE, {"op": "mean", "input": [2, 13, 11, 48]},
             {"op": "reduce_max", "input": [37, 3, 16], "params": {"axes": [1]}});
JOBS(REMAP, {"op": "pad", "input": [1, 7, 9, 16],
             "params": {"before": [0, 2, 1, 0], "after": [0, 1, 3, 0], "fill": "reflect"}});
JOBS(GATHER, {"op": "gather", "input": [50, 48], "tensors": {"indices": {"shape": [21]}}});
JOBS(SEARCH, {"op": "arg_max", "input": [37, 100]});
JOBS(CUMSUM, {"op": "cumsum", "input": [7, 100]});
JOBS(TOP_K, {"op": "top_k", "input": [7, 300], "params": {"k": 5}});
JOBS(NORM, {"op": "layer_norm", "input": [21, 192]});
JOBS(ATTENTION, {"op": "attention", "input": [3, 21, 32], "params": {"causal": true},
                 "tensors": {"keys": {"shape": [3, 75, 32]}, "values": {"shape": [3, 75, 32]}}});
JOBS(DECODING, {"op": "cached_attention", "input": [1, 6, 48], "params": {"context": 333, "heads": 2},
                "tensors": {"position": {"values": [301]}}});
JOBS(APPEND_ROWS, {"op": "cache_append", "input": [7, 3, 32], "params": {"context": 21}});
JOBS(BICUBIC, {"op": "resize_bicubic", "input": [1, 7, 9, 16], "params": {"size": [13, 21]}});
/* clang-format on */

#define EXAMPLE(name, use, jobs)                                                                   \
    static const FamilyExample example_##name = {&family_##name, use, jobs}

/* Also covers the family's plain kernel, which is rare because it runs only when the tiled one
 * cannot. */
#define EXAMPLE_AND_PLAIN(name, use, jobs)                                                         \
    EXAMPLE(name, use, jobs);                                                                      \
    EXAMPLE(name##_plain, USE_RARE, jobs)

EXAMPLE(conv_plain, USE_RARE, CONV);
EXAMPLE(conv_direct, USE_COMMON, CONV);
EXAMPLE(conv_gemm, USE_COMMON, CONV);
EXAMPLE(conv_staged, USE_COMMON, CONV);
EXAMPLE(conv_winograd, USE_COMMON, CONV);
EXAMPLE_AND_PLAIN(matrix, USE_COMMON, MATRIX);
EXAMPLE(matvec, USE_COMMON, VECTOR);
EXAMPLE_AND_PLAIN(depthwise, USE_COMMON, DEPTHWISE);
EXAMPLE(depthwise_dot, USE_COMMON, DEPTHWISE);
EXAMPLE(chain, USE_OCCASIONAL, BLOCK);
EXAMPLE_AND_PLAIN(pool, USE_COMMON, POOL);
EXAMPLE_AND_PLAIN(softmax, USE_COMMON, SOFTMAX);
EXAMPLE_AND_PLAIN(resize, USE_OCCASIONAL, RESIZE);
EXAMPLE_AND_PLAIN(elementwise, USE_COMMON, ELEMENTS);
EXAMPLE_AND_PLAIN(copy, USE_OCCASIONAL, COPY);
EXAMPLE(lrn_plain, USE_OCCASIONAL, LRN);
EXAMPLE_AND_PLAIN(recurrent, USE_OCCASIONAL, RECURRENT);
EXAMPLE_AND_PLAIN(transpose_conv, USE_OCCASIONAL, TRANSPOSED);
EXAMPLE_AND_PLAIN(matmul, USE_OCCASIONAL, MATMUL);
EXAMPLE_AND_PLAIN(packed, USE_OCCASIONAL, PACKED);
EXAMPLE(packed_staged, USE_OCCASIONAL, PACKED);
EXAMPLE_AND_PLAIN(reduce, USE_OCCASIONAL, REDUCE);
EXAMPLE_AND_PLAIN(remap, USE_OCCASIONAL, REMAP);
EXAMPLE_AND_PLAIN(gather, USE_OCCASIONAL, GATHER);
EXAMPLE(search_plain, USE_OCCASIONAL, SEARCH);
EXAMPLE(cumsum_plain, USE_OCCASIONAL, CUMSUM);
EXAMPLE_AND_PLAIN(top_k, USE_OCCASIONAL, TOP_K);
EXAMPLE_AND_PLAIN(norm, USE_OCCASIONAL, NORM);
EXAMPLE_AND_PLAIN(attention, USE_OCCASIONAL, ATTENTION);
EXAMPLE(attention_shared, USE_OCCASIONAL, ATTENTION);
EXAMPLE(attention_teams, USE_OCCASIONAL, DECODING);
EXAMPLE(cache_append_plain, USE_OCCASIONAL, APPEND_ROWS);
EXAMPLE_AND_PLAIN(bicubic, USE_OCCASIONAL, BICUBIC);

/* A family that has no example does not compile. */
const FamilyExample *const FAMILY_EXAMPLES[] = {
#define FAMILY(name) &example_##name,
#include "kernels/families/list.h"
#undef FAMILY
    NULL,
};
