/* Recognises two matrix products with a softmax between them. What is done to the scores on their
 * way becomes attention's scale and mask. */
#include <math.h>

#include "ops/operators/linear/matmul.h"
#include "ops/passes/passes.h"
#include "ops/passes/recognize/rewrite.h"

#define MAX_SCORE_STEPS 12

/* Adding this leaves nothing of a score, so it does what putting it in the score's place does. */
#define SWALLOWS_SCORES (-1e20)

/* A node between the first product and the softmax, and which of its inputs the scores are. */
typedef struct {
    int node, slot;
} ScoreStep;

typedef struct {
    int product;                      /* the first one's node */
    ScoreStep steps[MAX_SCORE_STEPS]; /* the last first */
    int step_count;
} ScorePath;

static bool same_matrices(const Shape *a, const Shape *b)
{
    return a->rank > 1 && b->rank > 1 && shape_elements(a) == shape_elements(b) &&
           row_count(a) == row_count(b) && last_dimension(a) == last_dimension(b);
}

/* Whether the node hands on one input's matrices, perhaps scaled or masked. */
static bool passes_scores(const Graph *graph, const Node *node, int slot)
{
    const Tensor *scores = node_input(graph, node, slot), *output = node_output(graph, node);
    double number = NAN;
    if (node->input_count > 1)
        is_scalar_constant(graph, node->inputs[1 - slot], &number);
    if (!dtype_is_float(scores->dtype) || !same_matrices(&scores->shape, &output->shape) ||
        node->params.activation != ACTIVATION_NONE)
        return false;
    if (node->op == &op_mul || (node->op == &op_div && slot == 0))
        return number > 0 && isfinite(number);
    if (node->op == &op_where)
        return number <= SWALLOWS_SCORES;
    return node->op == &op_add || (node->op == &op_sub && slot == 0) || node->op == &op_reshape ||
           node->op == &op_cast;
}

/* NOLINTNEXTLINE(misc-no-recursion): MAX_SCORE_STEPS bounds it. */
static bool find_path(const Graph *graph, int scores, ScorePath *path)
{
    int index = graph_producer(graph, scores);
    if (index < 0 || !graph_sole_reader(graph, scores))
        return false;
    const Node *node = &graph->nodes[index];
    path->product = index;
    if (node->op == &op_matmul)
        return true;
    for (int slot = 0; slot < MIN(node->input_count, 2) && path->step_count < MAX_SCORE_STEPS;
         slot++) {
        path->steps[path->step_count++] = (ScoreStep){index, slot};
        if (node->inputs[slot] != NO_TENSOR &&
            node->inputs[!slot && node->input_count > 1] != NO_TENSOR &&
            passes_scores(graph, node, slot) && find_path(graph, node->inputs[slot], path))
            return true;
        path->step_count--;
    }
    return false;
}

/* PyTorch turns the NaNs of a query that sees no key into zeros, as attention does. */
static bool clears_nans(const Graph *graph, const Node *node)
{
    double number;
    const Node *test =
        node->op == &op_where ? producer_of_kind(graph, node->inputs[2], &op_is_nan) : NULL;
    return test && test->inputs[0] == node->inputs[1] &&
           graph_reader_count(graph, node->inputs[1]) == 2 &&
           !graph_is_output(graph, node->inputs[1]) &&
           is_scalar_constant(graph, node->inputs[0], &number) && number == 0;
}

/* The softmax whose results only this tensor's reader takes; else NULL. */
static const Node *find_softmax(const Graph *graph, int shares)
{
    for (bool unshared = false; graph_producer(graph, shares) >= 0;) {
        const Node *node = &graph->nodes[graph_producer(graph, shares)];
        if (!unshared && !graph_sole_reader(graph, shares))
            return NULL;
        if (node->op == &op_softmax)
            return node;
        unshared = clears_nans(graph, node);
        if (!unshared &&
            !((node->op == &op_reshape || node->op == &op_cast) && passes_scores(graph, node, 0)))
            return NULL;
        shares = node->inputs[unshared];
    }
    return NULL;
}

/* The scores so far are scale * Q K^T + mask, and have this shape. */
typedef struct {
    const Rewrite *rewrite;
    DType dtype;
    Shape shape;
    double scale;
    int mask;
} Scores;

static void scale_scores(Scores *scores, double factor)
{
    scores->scale *= factor;
    if (scores->mask != NO_TENSOR && factor != 1)
        scores->mask = rewrite_pair(scores->rewrite, &op_mul, scores->mask,
                                    rewrite_scalar(scores->rewrite, scores->dtype, factor));
}

/* The mask is written out along the batches only if it differs between them. */
static void reshape_scores(Scores *scores, Shape shape)
{
    const Rewrite *rewrite = scores->rewrite;
    if (scores->mask >= 0 && !shape_equal(&scores->shape, &shape)) {
        Shape own = rewrite->graph->tensors[scores->mask].shape;
        int32_t rows = own.rank > 1 ? row_count(&own) : 1, columns = last_dimension(&own);
        Shape batches = {0};
        if (shape_elements(&own) > (int64_t)rows * columns) {
            batches = batch_shape(&shape);
            scores->mask =
                rewrite_to_shape(rewrite, &op_broadcast, scores->mask,
                                 matrices_shape(batch_shape(&scores->shape), rows, columns));
        }
        scores->mask = rewrite_to_shape(rewrite, &op_reshape, scores->mask,
                                        matrices_shape(batches, rows, columns));
    }
    scores->shape = shape;
}

static void apply_step(Scores *scores, ScoreStep step)
{
    const Rewrite *rewrite = scores->rewrite;
    Node node = rewrite->graph->nodes[step.node];
    int other = node.inputs[1 - step.slot];
    double number = 1;
    reshape_scores(scores, node.op == &op_reshape ? node.params.view.shape : scores->shape);
    scores->shape = node_output(rewrite->graph, &node)->shape;
    if (node.op == &op_mul || node.op == &op_div) {
        is_scalar_constant(rewrite->graph, other, &number);
        scale_scores(scores, node.op == &op_mul ? number : 1 / number);
    } else if (node.op == &op_add && scores->mask == NO_TENSOR) {
        scores->mask = other;
    } else if (node.input_count > 1) {
        node.inputs[step.slot] =
            scores->mask == NO_TENSOR ? rewrite_scalar(rewrite, scores->dtype, 0) : scores->mask;
        scores->mask = rewrite_add(rewrite, node.op, NULL, node.inputs, node.input_count);
    }
}

/* Exporters multiply the queries or the keys by the scale, which would cost a launch. */
static int find_scaling(const Graph *graph, int tensor, double *ret_factor)
{
    *ret_factor = 1;
    while (graph_producer(graph, tensor) >= 0 && graph_sole_reader(graph, tensor)) {
        const Node *node = &graph->nodes[graph_producer(graph, tensor)];
        double number;
        if ((node->op == &op_mul || node->op == &op_div) &&
            node->params.activation == ACTIVATION_NONE &&
            is_scalar_constant(graph, node->inputs[1], &number) && number > 1e-6 && number < 1e6) {
            *ret_factor = node->op == &op_mul ? number : 1 / number;
            return graph_producer(graph, tensor);
        }
        if (!node->op->view)
            break;
        tensor = node->inputs[0];
    }
    return -1;
}

static bool is_causal(const Graph *graph, const Scores *scores)
{
    const Tensor *mask = scores->mask < 0 ? NULL : &graph->tensors[scores->mask];
    int32_t queries = row_count(&scores->shape), keys = last_dimension(&scores->shape);
    if (!mask || mask->kind != TENSOR_CONSTANT || queries > keys ||
        !same_matrices(&mask->shape, &(Shape){2, {queries, keys}}))
        return false;
    for (int32_t i = 0; i < queries * keys; i++) {
        double added = element_get(mask->dtype, mask->data, i);
        if (i % keys > i / keys + keys - queries ? !(added <= SWALLOWS_SCORES) : added != 0)
            return false;
    }
    return true;
}

static int transposed(const Rewrite *rewrite, int matrices)
{
    Params params = operator_defaults(&op_permute);
    int rank = rewrite->graph->tensors[matrices].shape.rank;
    params.view.perm = order_moving_last(rank, rank - 2);
    return rewrite_add(rewrite, &op_permute, &params, &matrices, 1);
}

/* The values' batches may be written another way than the queries' and the keys'. */
static int values_for(const Rewrite *rewrite, const Shape *scores)
{
    const Node *second = &rewrite->graph->nodes[rewrite->old];
    const Shape *shares = &node_input(rewrite->graph, second, 0)->shape,
                *own = &node_input(rewrite->graph, second, 1)->shape;
    if (shape_equal(shares, scores))
        return second->inputs[1];
    Shape batches = batch_shape(shares), of_values = batch_shape(own);
    if (!shape_equal(&batches, &of_values))
        return NOT_MADE;
    return rewrite_to_shape(
        rewrite, &op_reshape, second->inputs[1],
        matrices_shape(batch_shape(scores), row_count(own), last_dimension(own)));
}

static void recognize_at(Graph *graph, int second)
{
    const Node *softmax = find_softmax(graph, graph->nodes[second].inputs[0]);
    ScorePath path = {0};
    if (!softmax || !(softmax->params.softmax.beta > 0) ||
        !find_path(graph, softmax->inputs[0], &path))
        return;
    double beta = softmax->params.softmax.beta, factors[2];
    Node first = graph->nodes[path.product];
    int scalings[] = {find_scaling(graph, first.inputs[0], factors),
                      find_scaling(graph, first.inputs[1], factors + 1)};
    Rewrite rewrite = {graph, second};
    Shape shape = node_output(graph, &first)->shape;
    Scores scores = {&rewrite, node_output(graph, &first)->dtype, shape, factors[0] * factors[1],
                     NO_TENSOR};
    while (path.step_count > 0)
        apply_step(&scores, path.steps[--path.step_count]);
    scale_scores(&scores, beta);
    reshape_scores(&scores, shape);

    Params params = operator_defaults(&op_attention);
    params.attention.scale = (float)scores.scale;
    params.attention.causal = is_causal(graph, &scores);
    int inputs[] = {first.inputs[0], transposed(&rewrite, first.inputs[1]),
                    values_for(&rewrite, &shape),
                    params.attention.causal ? NO_TENSOR : scores.mask};
    if (!isnormal(params.attention.scale) ||
        !rewrite_replace(&rewrite, rewrite_add(&rewrite, &op_attention, &params, inputs,
                                               3 + (inputs[3] != NO_TENSOR))))
        return;
    for (int i = 0; i < 2; i++)
        if (scalings[i] >= 0)
            rewrite_replace(&(Rewrite){graph, scalings[i]}, graph->nodes[scalings[i]].inputs[0]);
}

void recognize_attention(Graph *graph)
{
    for (int i = 0, count = graph->node_count; i < count; i++)
        if (graph->nodes[i].op == &op_matmul)
            recognize_at(graph, i);
}
