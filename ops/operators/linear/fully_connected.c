#include "ops/operators/support/product.h"
#include "ops/operators/support/weighted.h"

static const Field FIELDS[] = {
    {PARAM(matrix, units, int), "The number of outputs for each item of the batch.", COUNT_RANGE},
    BIAS_FIELD,
    ACTIVATION_FIELD,
    {NULL},
};

/* A plain vector is a batch of one. */
static int32_t batch_of(const Shape *input)
{
    return input->rank > 1 ? input->dims[0] : 1;
}

static int32_t depth_of(const Shape *input)
{
    return (int32_t)(shape_elements(input) / batch_of(input));
}

static bool operand(const Params *params, const Tensor *first, int slot, Operand *ret, Error *error)
{
    Shape weights = {2, {params->matrix.units, depth_of(&first->shape)}};
    *ret = weighted_operand(params, first, slot, weights, params->matrix.units);
    return !ret->name || require_param(params->matrix.units, "units", error);
}

static bool infer(const Graph *graph, Node *node, Tensor *output, Error *error)
{
    const Tensor *input = node_input(graph, node, INPUT_DATA);
    if (!expect_float_or_quantized(input, error))
        return false;
    const Tensor *weights = require_weights(graph, node, 2, "[units,k]", error);
    if (!weights)
        return false;
    if (weights->shape.dims[1] != depth_of(&input->shape))
        return fail(error, ERROR_INVALID,
                    "weights of shape %s read %d values, but each item of input %s has %d",
                    shape_text(&weights->shape).text, weights->shape.dims[1],
                    shape_text(&input->shape).text, depth_of(&input->shape));

    int32_t units = weights->shape.dims[0];
    output->shape = (Shape){2, {batch_of(&input->shape), units}};
    return settle_param(&node->params.matrix.units, units, "units", weights, error) &&
           settle_bias(graph, node, units, error);
}

typedef struct {
    Source input, weights;
    int32_t depth;
    Epilogue epilogue;
} Layer;

static void load_item(const void *context, Stretch run, float *ret)
{
    const Layer *layer = context;
    span_load(&layer->input, run.index * layer->depth + run.begin, 1, run.count, ret);
}

static void load_unit(const void *context, Stretch run, float *ret)
{
    const Layer *layer = context;
    span_load(&layer->weights, run.index * layer->depth + run.begin, 1, run.count, ret);
}

static void store(const void *context, Stretch run, const double *sums)
{
    const Layer *layer = context;
    epilogue_store(&layer->epilogue, run.index, run.begin, run.count, sums);
}

static bool reference(const Evaluation *evaluation, Error *error)
{
    const Shape *input = &evaluated_input(evaluation, INPUT_DATA)->shape;
    Layer layer = {input_source(evaluation, INPUT_DATA), input_source(evaluation, INPUT_WEIGHTS),
                   depth_of(input)};
    if (!epilogue_init(&layer.epilogue, evaluation, error))
        return false;
    product_run(&(Product){1, batch_of(input), evaluation->node->params.matrix.units, layer.depth,
                           load_item, load_unit, store, &layer},
                evaluation->threads);
    epilogue_done(&layer.epilogue);
    return true;
}

static Multiplier multiplier(const Graph *graph, const Node *node, int32_t channel)
{
    return product_multiplier(graph, node, channel, true, 1);
}

const Operator op_fully_connected = {
    .name = "fully_connected",
    .summary = "Multiplies each item of the batch, flattened in H,W,C order, by weights [units,k].",
    .example = "{\"op\":\"fully_connected\",\"input\":[1,1024],\"params\":{\"units\":1000}}",
    .fields = FIELDS,
    .kind = KIND_PRODUCT,
    WEIGHTED_OPERATOR,
    .operand = operand,
    .infer = infer,
    .macs = weighted_macs,
    .reference = reference,
    .bound = weighted_bound,
    .multiplier = multiplier,
};
