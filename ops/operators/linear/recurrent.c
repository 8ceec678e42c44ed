/* One LSTM or GRU layer. Its state stays in float, also where the tensors are f16. */
#include "ops/operators/linear/recurrent.h"

#include <math.h>

#include "ops/operators/support/product.h"
#include "ops/operators/support/weighted.h"

enum { GATE_INPUT, GATE_FORGET, GATE_CANDIDATE, GATE_OUTPUT };
enum { GRU_RESET, GRU_UPDATE, GRU_FROM_INPUT, GRU_FROM_STATE };

static const Field FIELDS[] = {
    {PARAM(matrix, units, int), "The width H of the state and of the output.", .min = 1,
     .max = MAX_EXTENT},
    BIAS_FIELD,
    {NULL},
};

static bool expect_sequence(const Tensor *input, Error *error)
{
    return expect_rank(input, 3, "steps, batch and features", error) && expect_float(input, error);
}

static bool operand_of(const Operator *op, const Params *params, const Tensor *first, int slot,
                       Operand *ret, Error *error)
{
    if (!expect_sequence(first, error) || !require_param(params->matrix.units, "units", error))
        return false;
    int32_t gates = gates_of(op) * params->matrix.units;
    if (slot == INPUT_STATE) {
        *ret = (Operand){0};
    } else if (slot == INPUT_RECURRENT) {
        *ret = weights_operand(first, (Shape){2, {gates, params->matrix.units}});
        ret->name = "recurrent_weights";
    } else {
        *ret = weighted_operand(params, first, slot, (Shape){2, {gates, first->shape.dims[2]}},
                                SUMS_PER_UNIT * params->matrix.units);
    }
    return true;
}

static bool lstm_operand(const Params *params, const Tensor *first, int slot, Operand *ret,
                         Error *error)
{
    return operand_of(&op_lstm, params, first, slot, ret, error);
}

static bool gru_operand(const Params *params, const Tensor *first, int slot, Operand *ret,
                        Error *error)
{
    return operand_of(&op_gru, params, first, slot, ret, error);
}

static bool infer(const Graph *graph, Node *node, Tensor *output, Error *error)
{
    const Tensor *input = node_input(graph, node, INPUT_DATA);
    if (!expect_sequence(input, error))
        return false;
    const Tensor *weights = require_weights(graph, node, 2, "[gates*units,features]", error);
    if (!weights)
        return false;
    int32_t gates = weights->shape.dims[0], units = gates / gates_of(node->op);
    if (gates % gates_of(node->op) != 0 || units > MAX_EXTENT ||
        weights->shape.dims[1] != input->shape.dims[2])
        return fail(error, ERROR_INVALID, "the weights must have shape [%d*units,%d], not %s",
                    gates_of(node->op), input->shape.dims[2], shape_text(&weights->shape).text);

    const char *what = "the recurrent weights";
    Shape all_gates = {3, {input->shape.dims[0], input->shape.dims[1], SUMS_PER_UNIT * units}};
    Shape state = {3, {1, input->shape.dims[1], states_of(node->op) * units}};
    output->shape.dims[2] = node->params.matrix.with_cells ? state.dims[2] : units;
    return settle_param(&node->params.matrix.units, units, "units", weights, error) &&
           settle_bias(graph, node, SUMS_PER_UNIT * units, error) &&
           require_input(graph, node, INPUT_RECURRENT, what, input->dtype, error) &&
           expect_optional_input(graph, node, INPUT_RECURRENT, what, input->dtype,
                                 &(Shape){2, {gates, units}}, error) &&
           expect_optional_input(graph, node, INPUT_STATE, "the first state", input->dtype, &state,
                                 error) &&
           (shape_check(&all_gates, error) || fail_within(error, "the gates of all steps"));
}

static int64_t macs(const Graph *graph, const Node *node)
{
    const int32_t *dims = node_input(graph, node, INPUT_DATA)->shape.dims;
    int64_t units = node->params.matrix.units;
    return gates_of(node->op) * units * dims[0] * dims[1] * (dims[2] + units);
}

/* Adds rows times weights to the gates. */
typedef struct {
    Source rows, weights;
    int32_t depth, gate_count, units;
    bool skips_third; /* the third gate's rows go to the fourth sums */
    float *gates;
} Projection;

static void load_row(const void *context, Stretch run, float *ret)
{
    const Projection *projection = context;
    span_load(&projection->rows, run.index * projection->depth + run.begin, 1, run.count, ret);
}

static void load_gate(const void *context, Stretch run, float *ret)
{
    const Projection *projection = context;
    span_load(&projection->weights, run.index * projection->depth + run.begin, 1, run.count, ret);
}

static void add_to_gates(const void *context, Stretch run, const double *sums)
{
    const Projection *projection = context;
    float *gates = &projection->gates[run.index * SUMS_PER_UNIT * projection->units];
    for (int32_t i = 0, row = run.begin; i < run.count; i++, row++) {
        bool moves = projection->skips_third && row >= GRU_FROM_INPUT * projection->units;
        float *gate = &gates[row + (moves ? projection->units : 0)];
        *gate = (float)(*gate + sums[i]);
    }
}

static void project(const Projection *projection, int32_t rows, int threads)
{
    product_run(&(Product){1, rows, projection->gate_count, projection->depth, load_row, load_gate,
                           add_to_gates, projection},
                threads);
}

static double sigmoid(double x)
{
    return 1 / (1 + exp(-x));
}

static void advance_gru(const float *gates, int32_t units, float *hidden)
{
    for (int32_t i = 0; i < units; i++) {
        double update = sigmoid(gates[GRU_UPDATE * units + i]);
        double candidate =
            tanh(gates[GRU_FROM_INPUT * units + i] +
                 sigmoid(gates[GRU_RESET * units + i]) * gates[GRU_FROM_STATE * units + i]);
        hidden[i] = (float)(candidate + update * (hidden[i] - candidate));
    }
}

static void advance_lstm(const float *gates, int32_t units, float *cell, float *hidden)
{
    for (int32_t i = 0; i < units; i++) {
        double candidate = gates[GATE_CANDIDATE * units + i];
        double state = sigmoid(gates[GATE_FORGET * units + i]) * cell[i] +
                       sigmoid(gates[GATE_INPUT * units + i]) * tanh(candidate);
        cell[i] = (float)state;
        hidden[i] = (float)(sigmoid(gates[GATE_OUTPUT * units + i]) * tanh(state));
    }
}

static bool reference(const Evaluation *evaluation, Error *error)
{
    const int32_t *dims = evaluated_input(evaluation, INPUT_DATA)->shape.dims;
    int32_t steps = dims[0], batch = dims[1], units = evaluation->node->params.matrix.units;
    bool is_gru = evaluation->node->op == &op_gru;
    int32_t gate_count = SUMS_PER_UNIT * units, rows = gates_of(evaluation->node->op) * units,
            state_size = batch * units;
    CLEANUP(free)
    float *gates = checked_alloc((uint64_t)steps * batch * gate_count * sizeof(float), error);
    CLEANUP(free) float *cell = checked_alloc((uint64_t)state_size * sizeof(float), error);
    CLEANUP(free) float *hidden = checked_alloc((uint64_t)state_size * sizeof(float), error);
    if (!gates || !cell || !hidden)
        return false;

    Source bias = input_source(evaluation, INPUT_BIAS);
    for (int32_t row = 0; bias.data && row < steps * batch; row++)
        span_load(&bias, 0, 1, gate_count, &gates[row * gate_count]);
    project(&(Projection){input_source(evaluation, INPUT_DATA),
                          input_source(evaluation, INPUT_WEIGHTS), dims[2], rows, units, false,
                          gates},
            steps * batch, evaluation->threads);

    Source first = input_source(evaluation, INPUT_STATE);
    for (int32_t item = 0; first.data && item < batch; item++) {
        int32_t row = item * states_of(evaluation->node->op) * units;
        span_load(&first, row, 1, units, &hidden[item * units]);
        if (!is_gru)
            span_load(&first, row + units, 1, units, &cell[item * units]);
    }

    int32_t width = last_dimension(&evaluated_output(evaluation)->shape);
    Projection recurrence = {
        {DTYPE_F32, hidden}, input_source(evaluation, INPUT_RECURRENT), units, rows, units, is_gru};
    for (int32_t step = 0; step < steps; step++) {
        recurrence.gates = &gates[step * batch * gate_count];
        project(&recurrence, batch, evaluation->threads);
        for (int32_t item = 0; item < batch; item++) {
            const float *own = &recurrence.gates[item * gate_count];
            if (is_gru)
                advance_gru(own, units, &hidden[item * units]);
            else
                advance_lstm(own, units, &cell[item * units], &hidden[item * units]);
            int32_t row = (step * batch + item) * width;
            span_store(evaluation, row, units, &hidden[item * units]);
            if (width > units)
                span_store(evaluation, row + units, units, &cell[item * units]);
        }
    }
    return true;
}

/* The largest sum of magnitudes in any row of an input, or 0 if the node lacks it. */
static double heaviest_row(const Evaluation *evaluation, int slot, int32_t length)
{
    const Tensor *input = node_input(evaluation->graph, evaluation->node, slot);
    double heaviest = 0, sum = 0;
    for (int64_t i = 0; input && i < shape_elements(&input->shape); i++) {
        sum = (i % length ? sum : 0) + fabs(element_get(input->dtype, evaluation->inputs[slot], i));
        heaviest = MAX(heaviest, sum);
    }
    return heaviest;
}

/* Each gate is a sum over the input and the state, and passes on at most its own error. The state
 * mixes an item's units and steps, so all of them share the bound of the largest input so far. */
static bool bound(const Bounding *bounding, Error *error)
{
    (void)error;
    const Evaluation *expected = bounding->expected;
    const Tensor *input = evaluated_input(expected, INPUT_DATA);
    int32_t batch = input->shape.dims[1], features = input->shape.dims[2];
    int32_t units = expected->node->params.matrix.units;
    double weights = heaviest_row(expected, INPUT_WEIGHTS, features) +
                     heaviest_row(expected, INPUT_RECURRENT, units);
    double rounding = summation_error(expected, (int64_t)features + units) * weights;
    double bias =
        MAX(heaviest_row(expected, INPUT_BIAS, 1), heaviest_row(expected, INPUT_STATE, 1));
    const Tensor *output = evaluated_output(expected);
    int32_t width = last_dimension(&output->shape);
    for (int32_t item = 0; item < batch; item++) {
        double largest = MAX(bias, 1), carried = 0;
        for (int32_t row = item; row < input->shape.dims[0] * batch; row += batch) {
            for (int32_t i = row * features; i < (row + 1) * features; i++) {
                largest = fmax(largest, fabs(element_get(input->dtype, expected->inputs[0], i)));
                carried = fmax(carried, bounding->carried[0] ? bounding->carried[0][i] : 0);
            }
            /* A gate's error is multiplied by the cell, which tanh has not limited. */
            for (int32_t i = row * width; i < (row + 1) * width; i++) {
                double cell =
                    i % width < units ? 0 : element_get(output->dtype, expected->output, i);
                bounding->bounds[i] =
                    (float)(((rounding + 64 * FLOAT_ROUNDING) * largest + carried * weights) *
                            (1 + fabs(cell)));
            }
        }
    }
    bound_storing(bounding);
    return true;
}

#define RECURRENT_OPERATOR                                                                         \
    .fields = FIELDS, .min_inputs = 4, .max_inputs = 5, .kind = KIND_PRODUCT,                      \
    .uses = {USE_ANY, USE_WEIGHTS, USE_BIAS, USE_WEIGHTS, USE_ANY}, .scale_rule = SCALE_OWN,       \
    .infer = infer, .macs = macs, .reference = reference, .bound = bound, .batch_axis = 1

const Operator op_lstm = {
    .name = "lstm",
    .summary = "One LSTM layer over [steps,batch,features], from a zero state, with gates in the "
               "order i,f,g,o. Float only.",
    .example = "{\"op\":\"lstm\",\"input\":[16,1,64],\"params\":{\"units\":128}}",
    RECURRENT_OPERATOR,
    .operand = lstm_operand,
};

const Operator op_gru = {
    .name = "gru",
    .summary =
        "One GRU layer over [steps,batch,features], from a zero state, as PyTorch's. Gates are in "
        "the order r,z,n, and the bias has the state's share of n as a fourth part. Float only.",
    .example = "{\"op\":\"gru\",\"input\":[16,1,64],\"params\":{\"units\":128}}",
    RECURRENT_OPERATOR,
    .operand = gru_operand,
};
