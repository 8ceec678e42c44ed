#include "ops/import/gguf/decoder.h"

#include <stdio.h>

#include "ops/import/gguf/architecture.h"
#include "ops/operators/linear/packed.h"

/* A longer prompt is read in equal chunks, as by llama.cpp, so that activations stay small. */
#define MAX_CHUNK 512

/* After the first failure every function here does nothing, and gives NO_TENSOR. */
typedef struct {
    const Gguf *file;
    const DecoderOptions *options;
    LanguageArchitecture sizes;
    Graph *graph;
    int32_t context;
    int rotations;
    bool *used; /* by tensor of the file */

    /* Of the nodes that are being added. */
    const char *stage;
    char block[24]; /* "blk.3.", or empty */
    int position;
    int32_t usual_position;

    bool failed;
    Error *error;
} Builder;

typedef struct {
    char text[96];
} Name;

static Name name_in_block(const Builder *b, const char *name, const char *suffix)
{
    Name whole;
    snprintf(whole.text, sizeof whole.text, "%s%s%s", b->block, name, suffix);
    return whole;
}

static Shape shape_of(const Builder *b, int tensor)
{
    return b->failed ? (Shape){0} : b->graph->tensors[tensor].shape;
}

/* Both stages ask for the same tensors, and the first adds them. */
static bool find(const Builder *b, const char *name, int *ret)
{
    *ret = b->failed ? NO_TENSOR : graph_find_tensor(b->graph, name);
    return b->failed || *ret != NO_TENSOR;
}

static int add_tensor(Builder *b, Tensor tensor)
{
    int index;
    if (!find(b, tensor.name, &index))
        b->failed = !graph_add_tensor(b->graph, &tensor, &index, b->error);
    return index;
}

static int add_state(Builder *b, const char *name, DType dtype, Shape shape)
{
    return add_tensor(b, (Tensor){(char *)name, .dtype = dtype, .shape = shape, .is_state = true});
}

/* The data to fill in, or NULL if that is done already or not wanted. */
static void *new_data(Builder *b, int tensor)
{
    if (b->failed || b->options->shapes_only || b->graph->tensors[tensor].data)
        return NULL;
    b->failed = !tensor_allocate(&b->graph->tensors[tensor], b->error);
    return b->graph->tensors[tensor].data;
}

static int add_run_of_integers(Builder *b, const char *name, int32_t first, int32_t count)
{
    int index = add_tensor(
        b, (Tensor){(char *)name, TENSOR_CONSTANT, .dtype = DTYPE_I32, .shape = {1, {count}}});
    int32_t *values = new_data(b, index);
    for (int32_t i = 0; values && i < count; i++)
        values[i] = first + i;
    return index;
}

static const GgufTensor *require(Builder *b, const char *name)
{
    const GgufTensor *found = b->failed ? NULL : gguf_tensor(b->file, name);
    if (!found && !b->failed)
        b->failed = !fail(b->error, ERROR_INVALID, "the file has no tensor \"%s\"", name);
    if (found)
        b->used[found - b->file->tensors] = true;
    return found;
}

/* Unpacks a norm's weights or a bias, unless `ret` is NULL. */
static void read_vector(Builder *b, const char *name, int32_t length, float *ret)
{
    const GgufTensor *source = require(b, name);
    if (source && !shape_equal(&source->shape, &(Shape){1, {length}}))
        b->failed = !fail(b->error, ERROR_INVALID, "tensor \"%s\" is %s, and must be [%d]", name,
                          shape_text(&source->shape).text, length);
    else if (source && ret)
        packed_unpack(source->type, source->bytes, length, ret);
}

static int add_vector(Builder *b, const char *name, TensorRole role, int32_t length)
{
    return add_tensor(b, (Tensor){(char *)name, TENSOR_CONSTANT, role, DTYPE_F32, {1, {length}}});
}

static int add_node(Builder *b, const char *name, Node node)
{
    if (b->failed)
        return NO_TENSOR;
    CLEANUP(free) char *whole = must_format("%s/%s%s", b->stage, b->block, name);
    int output = NO_TENSOR;
    node.name = whole;
    if (!graph_add_node(b->graph, &node, &output, b->error))
        b->failed = !fail_within(b->error, "layer %s%s", b->block, name);
    return output;
}

#define NODE(op, ...)                                                                              \
    ((Node){NULL, op, operator_defaults(op), {__VA_ARGS__}, COUNT_OF(((int[]){__VA_ARGS__}))})

static int store_in(Builder *b, int state, int value)
{
    if (b->failed)
        return NO_TENSOR;
    b->graph->tensors[value].is_update = true;
    b->graph->tensors[value].state = state;
    return value;
}

static void stack_matrix(Builder *b, Node *node, const char *matrix)
{
    const GgufTensor *source = require(b, matrix);
    if (!source)
        return;
    int *input = &node->inputs[node->input_count++];
    node->params.packed.type = source->type;
    if (!find(b, matrix, input))
        b->failed = !gguf_add_packed(b->graph, source, b->options->mapped, input, b->error);
}

static int add_packed(Builder *b, const char *name, const Operator *op, int input,
                      const char *matrix)
{
    Node node = NODE(op, input);
    stack_matrix(b, &node, matrix);
    return add_node(b, name, node);
}

static bool has_bias(const Builder *b, const char *layer)
{
    return gguf_tensor(b->file, name_in_block(b, layer, ".bias").text);
}

static int32_t units_of(Builder *b, const char *layer)
{
    const GgufTensor *matrix = require(b, name_in_block(b, layer, ".weight").text);
    return matrix ? matrix->shape.dims[0] : 0;
}

/* One product for several layers of the file, whose outputs then lie side by side. */
static int project_together(Builder *b, const char *name, const char *const *layers, int count,
                            int rows)
{
    Node node = NODE(&op_packed_matmul, rows);
    for (int i = 0; i < count; i++)
        stack_matrix(b, &node, name_in_block(b, layers[i], ".weight").text);
    int product = add_node(b, name, node);
    if (!has_bias(b, layers[0]))
        return product;
    int biases = add_vector(b, name_in_block(b, name, ".bias").text, ROLE_BIAS,
                            shape_of(b, product).dims[1]);
    float *values = new_data(b, biases);
    for (int32_t i = 0, first = 0; i < count; first += units_of(b, layers[i++]))
        read_vector(b, name_in_block(b, layers[i], ".bias").text, units_of(b, layers[i]),
                    values ? values + first : NULL);
    CLEANUP(free) char *sum = must_format("%s/bias", name);
    return add_node(b, sum, NODE(&op_add, product, biases));
}

static int project(Builder *b, const char *layer, int rows)
{
    return project_together(b, layer, &layer, 1, rows);
}

static int normalize_as(Builder *b, const char *name, const char *layer, int rows)
{
    Shape shape = shape_of(b, rows);
    int32_t length = shape.dims[MAX(shape.rank - 1, 0)];
    Name source = name_in_block(b, layer, ".weight");
    int weights = add_vector(b, source.text, ROLE_WEIGHTS, length);
    read_vector(b, source.text, length, new_data(b, weights));
    Node node = NODE(&op_rms_norm, rows, weights);
    node.params.norm.epsilon = b->sizes.epsilon;
    return add_node(b, name, node);
}

static int normalize(Builder *b, const char *layer, int rows)
{
    return normalize_as(b, layer, layer, rows);
}

static int reshape(Builder *b, const char *name, int input, Shape shape)
{
    Node node = NODE(&op_reshape, input);
    node.params.view.shape = shape;
    return add_node(b, name, node);
}

static int last_row(Builder *b, const char *name, int rows)
{
    Shape shape = shape_of(b, rows);
    Node node = NODE(&op_slice, rows);
    node.params.view.begin = (AxisList){2, {shape.dims[0] - 1, 0}};
    node.params.view.shape = (Shape){2, {1, shape.dims[1]}};
    return shape.dims[0] == 1 ? rows : add_node(b, name, node);
}

static int take_columns(Builder *b, const char *name, int rows, int32_t first, int32_t count)
{
    Node node = NODE(&op_slice, rows);
    node.params.view.begin = (AxisList){2, {0, first}};
    node.params.view.shape = (Shape){2, {shape_of(b, rows).dims[0], count}};
    return add_node(b, name, node);
}

static bool can_stack(Builder *b, const char *layer, const char *other)
{
    const GgufTensor *own = require(b, name_in_block(b, layer, ".weight").text);
    const GgufTensor *theirs = require(b, name_in_block(b, other, ".weight").text);
    return own && theirs && own->type == theirs->type && has_bias(b, layer) == has_bias(b, other);
}

static const char *const PROJECTIONS[MOST_STACKED] = {"attn_q", "attn_k", "attn_v"};

/* Queries, keys and values come from one product, as far as their weights have one type. Each
 * product gets a norm of its own, so that it can be fused. */
static void project_attention(Builder *b, int rows, int *ret)
{
    for (int first = 0, count; first < MOST_STACKED; first += count) {
        const char *const *layers = PROJECTIONS + first;
        for (count = 1; first + count < MOST_STACKED && can_stack(b, layers[0], layers[count]);)
            count++;
        CLEANUP(free) char *name = must_format("attn_%.*s", count, &"qkv"[first]);
        CLEANUP(free) char *norm = must_format("%s/norm", name);
        int normed = normalize_as(b, first ? norm : "attn_norm", "attn_norm", rows);
        int all = ret[first] = project_together(b, name, layers, count, normed);
        for (int32_t i = 0, begin = 0; count > 1 && i < count; begin += units_of(b, layers[i++]))
            ret[first + i] = take_columns(b, layers[i], all, begin, units_of(b, layers[i]));
    }
}

static int split_heads(Builder *b, const char *name, int rows, int32_t heads, bool normalized)
{
    CLEANUP(free) char *split = must_format("%s/heads", name);
    CLEANUP(free) char *norm = must_format("%s_norm", name);
    rows = reshape(b, split, rows, (Shape){3, {shape_of(b, rows).dims[0], heads, b->sizes.depth}});
    return normalized ? normalize(b, norm, rows) : rows;
}

static int use_cache(Builder *b, const char *name, Node node)
{
    node.params.cache.interleaved = b->sizes.interleaved;
    node.params.cache.usual_position = b->usual_position;
    return add_node(b, name, node);
}

static int attend(Builder *b, int rows)
{
    const LanguageArchitecture *a = &b->sizes;
    int projected[MOST_STACKED];
    project_attention(b, rows, projected);
    int queries = split_heads(b, PROJECTIONS[0], projected[0], a->heads, a->norms_heads);
    int keys = split_heads(b, PROJECTIONS[1], projected[1], a->cache_heads, a->norms_heads);
    int values = split_heads(b, PROJECTIONS[2], projected[2], a->cache_heads, false);
    int cache = add_state(b, name_in_block(b, "cache", "").text, DTYPE_F16,
                          (Shape){3, {2 * a->cache_heads, b->context, a->depth}});
    Node append = NODE(&op_cache_append, keys, cache, b->position, b->rotations, values);
    int updated = store_in(b, cache, use_cache(b, "cache_append", append));
    int attended = use_cache(
        b, "attention", NODE(&op_cached_attention, queries, updated, b->position, b->rotations));
    return reshape(b, "attention/rows", attended,
                   (Shape){2, {shape_of(b, rows).dims[0], a->heads * a->depth}});
}

/* Only the last token's logits are wanted, so the last block finishes no other row. */
static int add_block(Builder *b, int rows, bool is_last)
{
    int attended = attend(b, rows);
    if (is_last) {
        attended = last_row(b, "attention/last", attended);
        rows = last_row(b, "last", rows);
    }
    int mixed = project(b, "attn_output", attended);
    rows = add_node(b, "attn_residual", NODE(&op_add, mixed, rows));
    int normed = normalize(b, "ffn_norm", rows);
    int gate = project(b, "ffn_gate", normed);
    gate = add_node(b, "ffn_silu", NODE(&op_silu, gate));
    int up = project(b, "ffn_up", normed);
    int down = project(b, "ffn_down", add_node(b, "ffn_gated", NODE(&op_mul, up, gate)));
    return add_node(b, "ffn_residual", NODE(&op_add, down, rows));
}

static int add_logits(Builder *b, int tokens)
{
    static const char EMBEDDINGS[] = "token_embd.weight", OUTPUT[] = "output.weight";
    int rows = add_packed(b, "token_embd", &op_packed_gather, tokens, EMBEDDINGS);
    for (int32_t layer = 0; layer < b->sizes.layers && !b->failed; layer++) {
        snprintf(b->block, sizeof b->block, "blk.%d.", layer);
        rows = add_block(b, rows, layer == b->sizes.layers - 1);
    }
    b->block[0] = '\0';
    int logits = add_packed(b, "logits", &op_packed_matmul, normalize(b, "output_norm", rows),
                            gguf_tensor(b->file, OUTPUT) ? OUTPUT : EMBEDDINGS);
    const GgufTensor *embeddings = require(b, EMBEDDINGS);
    if (embeddings && embeddings->shape.dims[0] != shape_of(b, logits).dims[1])
        b->failed = !fail(b->error, ERROR_INVALID, "\"%s\" and \"%s\" differ in their vocabulary",
                          EMBEDDINGS, OUTPUT);
    return logits;
}

static int reduce_row(Builder *b, const char *name, const Operator *op, int row)
{
    Node node = NODE(op, row);
    node.params.reduce.axes = (AxisList){1, {1}};
    node.params.reduce.keep_dims = false;
    return add_node(b, name, node);
}

/* The least id among those with the largest logit. Reductions share a row among work-items, where
 * arg_max would give the whole vocabulary to one. */
static void choose_token(Builder *b, int logits)
{
    int32_t vocabulary = shape_of(b, logits).dims[1];
    int ids = add_run_of_integers(b, "ids", 0, vocabulary);
    int last_id = add_run_of_integers(b, "last_id", vocabulary - 1, 1);
    int largest = reduce_row(b, "greedy/largest", &op_reduce_max, logits);
    int is_largest = add_node(b, "greedy/is_largest", NODE(&op_equal, logits, largest));
    int candidates = add_node(b, "greedy/candidates", NODE(&op_where, ids, last_id, is_largest));
    int token = add_state(b, DECODER_TOKEN, DTYPE_I32, (Shape){1, {1}});
    store_in(b, token, reduce_row(b, "greedy/token", &op_reduce_min, candidates));
}

/* Gives its logits. */
static int add_stage(Builder *b, int tokens, int32_t runs)
{
    int first_node = b->graph->node_count, logits = add_logits(b, tokens);
    choose_token(b, logits);
    CLEANUP(free) char *name = must_format("%s/tokens", b->stage);
    int count = add_run_of_integers(b, name, shape_of(b, tokens).dims[0], 1);
    int next = add_state(b, "position", DTYPE_I32, (Shape){1, {1}});
    store_in(b, next, add_node(b, "advance", NODE(&op_add, b->position, count)));
    b->graph->stages[b->graph->stage_count++] = (Stage){first_node, b->graph->node_count, runs};
    return logits;
}

static int add_input(Builder *b, const char *name, int32_t length)
{
    return add_tensor(
        b, (Tensor){(char *)name, TENSOR_INPUT, .dtype = DTYPE_I32, .shape = {1, {length}}});
}

static void add_prefill(Builder *b)
{
    const DecoderOptions *options = b->options;
    int32_t chunks = DIV_UP(options->prompt, MAX_CHUNK), chunk = DIV_UP(options->prompt, chunks);
    int prompt = add_input(b, DECODER_PROMPT, chunk);
    b->stage = "prefill";
    b->position = add_input(b, DECODER_START, 1);
    b->usual_position = options->depth + (options->prompt - chunk) / 2;
    int logits = add_stage(b, prompt, chunks);
    if (!b->failed)
        graph_add_output(b->graph, logits);
}

static void add_decode(Builder *b)
{
    const DecoderOptions *options = b->options;
    b->stage = "decode";
    b->position = graph_find_tensor(b->graph, "position");
    b->usual_position = options->depth + options->prompt + options->generate / 2;
    int logits = add_stage(b, graph_find_tensor(b->graph, DECODER_TOKEN), options->generate);
    store_in(b, add_state(b, DECODER_LOGITS, DTYPE_F32, shape_of(b, logits)), logits);
}

/* A tensor that no layer reads belongs to some feature that would be silently left out. */
static bool check_all_are_used(const Builder *b, Error *error)
{
    for (const GgufTensor *each = b->file->tensors; each < b->file->tensors + b->file->tensor_count;
         each++)
        if (each != b->sizes.rope_factors && !b->used[each - b->file->tensors])
            return fail(error, ERROR_UNSUPPORTED, "tensor \"%s\" is no part of a supported layer",
                        gguf_label(each->name).text);
    return true;
}

bool decoder_build(const Gguf *file, const DecoderOptions *options, Graph **ret, Error *error)
{
    CLEANUP(graph_free) Graph *graph = graph_new(LAYOUT_NHWC);
    CLEANUP(free) bool *used = must_calloc(file->tensor_count + 1, sizeof *used);
    Builder b = {file, options, .graph = graph, .used = used, .error = error};
    if (!architecture_read(file, &b.sizes, error))
        return false;
    b.context = options->depth + options->prompt + options->generate;
    b.rotations = add_tensor(&b, (Tensor){"rotations", TENSOR_CONSTANT, .dtype = DTYPE_F32,
                                          .shape = {3, {b.context, 2, b.sizes.depth}}});
    add_prefill(&b);
    add_decode(&b);
    float *rotations = new_data(&b, b.rotations);
    if (rotations)
        architecture_rotations(&b.sizes, b.context, rotations);
    if (b.failed || !check_all_are_used(&b, error))
        return false;
    *ret = TAKE(graph);
    return true;
}

int32_t decoder_vocabulary(const Graph *graph)
{
    return last_dimension(&graph->tensors[graph->outputs[0]].shape);
}

int32_t decoder_chunk(const Graph *graph)
{
    return graph->tensors[graph_find_tensor(graph, DECODER_PROMPT)].shape.dims[0];
}
