/* ONNX's LSTM, GRU and RNN. The usual forms are one layer for each direction. The others are
 * written out step by step. */
#include <string.h>

#include "ops/import/onnx/reader.h"

enum { SEQUENCE, WEIGHTS, RECURRENT, BIASES, LENGTHS, FIRST_HIDDEN, FIRST_CELL, PEEPHOLES };
enum { FORWARD, REVERSE, BOTH_WAYS };

/* One direction. Its lists are cut into gates in ONNX's order: i, o, f, c or z, r, h. */
typedef struct {
    OnnxLayer *layer;
    Formula *f;
    int direction, gates;
    int32_t units;
    const Operator *activations[3];
    bool is_usual, linear_before_reset;
    bool with_cells;      /* each step's result has the cells after the hidden state */
    const Value *lengths; /* NULL if all sequences have all steps */
    float clip;
    Value x, hidden, cell;
} Recurrence;

/* This direction's share of an input, or zeros. */
static Value own_part(const Recurrence *r, int index, Shape shape)
{
    if (onnx_input(r->layer, index))
        return reshaped(r->f, part_of(r->f, r->layer->inputs[index], 0, r->direction, 1), shape);
    return filled(r->f, r->x.dtype, shape, 0);
}

static Value weights_of(const Recurrence *r, int index)
{
    return own_part(
        r, index,
        (Shape){2, {r->gates * r->units, index == WEIGHTS ? r->x.shape.dims[2] : r->units}});
}

static Value bias_of(const Recurrence *r, int index)
{
    int32_t length = r->gates * r->units;
    return part_of(r->f, own_part(r, BIASES, (Shape){1, {2 * length}}), 0,
                   index == WEIGHTS ? 0 : length, length);
}

static Value gate(const Recurrence *r, Value all, int axis, int index)
{
    return part_of(r->f, all, axis, index * r->units, r->units);
}

/* In the order of the graph's operators. */
static Value reordered(const Recurrence *r, Value all, TensorRole role)
{
    const int *order = r->gates == 4 ? (int[]){0, 2, 3, 1} : (int[4]){1, 0, 2};
    Value parts[4];
    for (int i = 0; i < r->gates; i++)
        parts[i] = gate(r, all, 0, order[i]);
    Value whole = STEP(r->f, lower_concat, parts, r->gates, 0);
    whole.role = role;
    return whole;
}

static bool is_all(const Value *value, double number)
{
    return !value || (value_is_uniform(value) && value_real(value, 0) == number);
}

static Value as_one_layer(const Recurrence *r)
{
    Formula *f = r->f;
    Value of_input = bias_of(r, WEIGHTS), of_state = bias_of(r, RECURRENT);
    Value bias = reordered(r, binary(f, &op_add, of_input, of_state), ROLE_BIAS);
    if (r->gates == 3)
        bias =
            joined(f, joined(f, part_of(f, bias, 0, 0, 2 * r->units), gate(r, of_input, 0, 2), 0),
                   gate(r, of_state, 0, 2), 0);
    Value weights = reordered(r, weights_of(r, WEIGHTS), ROLE_WEIGHTS),
          recurrent = reordered(r, weights_of(r, RECURRENT), ROLE_WEIGHTS);
    bool from_zero = is_all(&r->hidden, 0) && is_all(&r->cell, 0);
    Value state = unsqueezed(
        f, r->gates == 4 && !from_zero ? joined(f, r->hidden, r->cell, 1) : r->hidden, 0);
    const Value *inputs[] = {&r->x, &weights, &bias, &recurrent, from_zero ? NULL : &state};
    Params params = operator_defaults(r->layer->rule->op);
    params.matrix.with_cells = r->with_cells;
    return STEP(f, importer_emit, r->layer->rule->op, &params, inputs, COUNT_OF(inputs));
}

static Value activated(const Recurrence *r, int index, Value x)
{
    if (r->clip > 0 && index < 2)
        x = with_number(r->f, &op_minimum, with_number(r->f, &op_maximum, x, -r->clip), r->clip);
    return unary(r->f, r->activations[index], x);
}

static Value lstm_gate(const Recurrence *r, Value sums, int index)
{
    Value sum = gate(r, sums, 1, index);
    if (onnx_input(r->layer, PEEPHOLES) && index < 3)
        sum = binary(r->f, &op_add, sum,
                     binary(r->f, &op_mul, r->cell,
                            gate(r, own_part(r, PEEPHOLES, (Shape){1, {3 * r->units}}), 0, index)));
    return activated(r, index == 3, sum);
}

static void advance(Recurrence *r, Value from_input, Value recurrent, Value bias)
{
    Formula *f = r->f;
    Value from_state = binary(f, &op_add, multiplied(f, r->hidden, recurrent), bias);
    Value sums = binary(f, &op_add, from_input, from_state);
    if (r->gates == 1) {
        r->hidden = activated(r, 0, sums);
    } else if (r->gates == 4) {
        Value kept = binary(f, &op_mul, lstm_gate(r, sums, 2), r->cell);
        r->cell = binary(f, &op_add, kept,
                         binary(f, &op_mul, lstm_gate(r, sums, 0), lstm_gate(r, sums, 3)));
        r->hidden = binary(f, &op_mul, lstm_gate(r, sums, 1), activated(r, 2, r->cell));
    } else {
        Value update = activated(r, 0, gate(r, sums, 1, 0)),
              reset = activated(r, 0, gate(r, sums, 1, 1));
        Value remembered = binary(f, &op_mul, reset,
                                  r->linear_before_reset ? gate(r, from_state, 1, 2) : r->hidden);
        if (!r->linear_before_reset)
            remembered =
                gate(r, binary(f, &op_add, multiplied(f, remembered, recurrent), bias), 1, 2);
        Value candidate =
            activated(r, 1, binary(f, &op_add, gate(r, from_input, 1, 2), remembered));
        r->hidden = binary(f, &op_add, candidate,
                           binary(f, &op_mul, update, binary(f, &op_sub, r->hidden, candidate)));
    }
}

/* As a tensor of the graph, so that all steps read one copy. */
static Value stored_once(Formula *f, Value value)
{
    int tensor = NO_TENSOR;
    f->failed = f->failed || !importer_store(f->importer, &value, &tensor);
    return f->failed ? value : value_of_tensor(f->importer->graph, tensor);
}

static Value step_by_step(Recurrence *r)
{
    static const AxisList TRANSPOSED = {2, {1, 0}};
    Formula *f = r->f;
    int32_t steps = r->x.shape.dims[0], batch = r->x.shape.dims[1];
    Value weights = permuted(f, weights_of(r, WEIGHTS), TRANSPOSED);
    Value recurrent = stored_once(f, permuted(f, weights_of(r, RECURRENT), TRANSPOSED)),
          bias = stored_once(f, bias_of(r, RECURRENT));
    Value from_inputs = binary(f, &op_add, multiplied(f, r->x, weights), bias_of(r, WEIGHTS));
    CLEANUP(free) Value *states = must_calloc(MIN(steps, MAX_NODES), sizeof *states);
    if (steps > MAX_NODES)
        FORMULA_FAIL(f, ERROR_UNSUPPORTED, "it has %d steps of an unusual form", steps);
    for (int32_t step = 0; step < steps && !f->failed; step++) {
        advance(r,
                reshaped(f, part_of(f, from_inputs, 0, step, 1),
                         (Shape){2, {batch, r->gates * r->units}}),
                recurrent, bias);
        states[step] =
            unsqueezed(f, r->with_cells ? joined(f, r->hidden, r->cell, 1) : r->hidden, 0);
    }
    return STEP(f, lower_concat, states, steps, 0);
}

static bool read_activations(Recurrence *r)
{
    static const char *const NAMES[] = {"Sigmoid", "Tanh", "Relu"};
    static const Operator *const OPS[] = {&op_logistic, &op_tanh, &op_relu};
    const Onnx__AttributeProto *list = ONNX_ATTRIBUTE(r->layer, "activations", STRINGS);
    size_t count = MAX(r->gates - 1, 1);
    for (size_t i = 0; i < count; i++) {
        size_t usual = i > 0 || r->gates == 1, found = 0, place = r->direction * count + i;
        const char *name = list && place < list->n_strings
                               ? importer_name(r->f->importer, (char *)list->strings[place].data,
                                               list->strings[place].len)
                               : NAMES[usual];
        while (found < COUNT_OF(NAMES) && strcmp(name, NAMES[found]) != 0)
            found++;
        if (found == COUNT_OF(NAMES))
            return onnx_refuse_text(r->layer, "an activation", name);
        r->activations[i] = OPS[found];
        r->is_usual &= found == usual;
    }
    return true;
}

static Value backwards(const Recurrence *r, Value x)
{
    AxisRange range = axis_range(x.shape.dims[0], -1, INT32_MIN, -1);
    return r->lengths ? onnx_reversed_sequences(r->f, x, *r->lengths)
                      : STEP(r->f, lower_slice_axis, &x, 0, range);
}

/* Gives each sequence's last step, and clears the steps after it. */
static Value take_last_step(const Recurrence *r, Value *all)
{
    Formula *f = r->f;
    int32_t steps = r->x.shape.dims[0];
    if (!r->lengths)
        return part_of(f, *all, 0, steps - 1, 1);
    Value lengths =
        reshaped(f, cast_to(f, *r->lengths, DTYPE_I64), (Shape){3, {1, r->x.shape.dims[1], 1}});
    *all = choose(f, binary(f, &op_less, counting(f, steps, 2), lengths), *all,
                  number(f, all->dtype, 0));
    Value last = with_number(f, &op_sub, lengths, 1);
    last = STEP(f, lower_broadcast, &last, &(Shape){1, {all->shape.dims[2]}});
    return STEP(f, lower_gather_elements, all, &last, 0);
}

/* Gives Y, Y_h and Y_c, each with an axis of size 1 for the direction. */
static void run_direction(Recurrence r, bool reverses, Value *ret)
{
    Formula *f = r.f;
    Shape state = {2, {r.x.shape.dims[1], r.units}};
    f->failed = f->failed || !read_activations(&r);
    r.x = reverses ? backwards(&r, r.x) : r.x;
    r.hidden = own_part(&r, FIRST_HIDDEN, state);
    r.cell = own_part(&r, FIRST_CELL, state);
    if (f->failed)
        return;
    Value all = r.is_usual ? as_one_layer(&r) : step_by_step(&r);
    Value last = take_last_step(&r, &all), hidden = gate(&r, all, 2, 0);
    ret[0] = unsqueezed(f, reverses ? backwards(&r, hidden) : hidden, 1);
    ret[1] = gate(&r, last, 2, 0);
    ret[2] = gate(&r, last, 2, r.with_cells);
}

static bool convert_recurrent(OnnxLayer *layer)
{
    static const Choice DIRECTIONS[] = {
        {"forward", FORWARD}, {"reverse", REVERSE}, {"bidirectional", BOTH_WAYS}, {NULL}};
    static const AxisList SWAPPED = {3, {1, 0, 2}}, BATCH_FIRST = {4, {2, 0, 1, 3}};
    Formula f = {layer->importer};
    const Operator *op = layer->rule->op;
    Recurrence r = {layer,
                    &f,
                    .gates = op ? (op == &op_lstm ? 4 : 3) : 1,
                    .clip = onnx_real(layer, "clip", 0),
                    .linear_before_reset = onnx_integer(layer, "linear_before_reset", 0),
                    .with_cells = op == &op_lstm && onnx_output_is_read(layer, 2)};
    bool batch_first = onnx_integer(layer, "layout", 0);
    int ways;
    if (!onnx_choice(layer, "direction", DIRECTIONS, &ways) ||
        !onnx_require(layer, "input_forget", 0) ||
        !importer_window(layer->importer, "hidden_size",
                         onnx_integer(layer, "hidden_size", layer->inputs[RECURRENT].shape.dims[2]),
                         1, &r.units))
        return false;
    if (layer->inputs[SEQUENCE].shape.rank != 3 || value_is_empty(&layer->inputs[SEQUENCE]))
        return fail(layer->importer->error, ERROR_INVALID,
                    "its input must have 3 axes, and no empty one");
    for (int i = SEQUENCE; i <= FIRST_CELL && batch_first; i = i == SEQUENCE ? FIRST_HIDDEN : i + 1)
        if (onnx_input(layer, i))
            layer->inputs[i] = permuted(&f, layer->inputs[i], SWAPPED);
    r.x = layer->inputs[SEQUENCE];
    r.lengths =
        is_all(onnx_input(layer, LENGTHS), r.x.shape.dims[0]) ? NULL : &layer->inputs[LENGTHS];
    r.is_usual = op && r.clip <= 0 && (op == &op_lstm || r.linear_before_reset) &&
                 is_all(onnx_input(layer, PEEPHOLES), 0);

    Value *y = layer->outputs, others[3] = {{0}};
    run_direction(r, ways == REVERSE, y);
    r.direction = 1;
    if (ways == BOTH_WAYS)
        run_direction(r, true, others);
    for (int i = 0; i < 3; i++) {
        y[i] = ways == BOTH_WAYS ? joined(&f, y[i], others[i], i == 0) : y[i];
        y[i] = batch_first ? permuted(&f, y[i], i == 0 ? BATCH_FIRST : SWAPPED) : y[i];
    }
    return !f.failed;
}

/* Its weights are transposed codes, with a scale for each direction or for each column. */
static bool convert_quantized_lstm(OnnxLayer *layer)
{
    enum { FIRST_SCALE = PEEPHOLES + 1, INPUT_COUNT = FIRST_SCALE + 4 };
    Formula f = {layer->importer};
    for (int i = FIRST_SCALE; i < INPUT_COUNT; i++) {
        if (!onnx_input(layer, i))
            return fail(f.importer->error, ERROR_INVALID, "input %d is missing", i);
        Value numbers = unsqueezed(&f, cast_to(&f, layer->inputs[i], DTYPE_F32), 1);
        layer->inputs[i] = numbers.shape.rank == 2 ? unsqueezed(&f, numbers, 2) : numbers;
    }
    for (int i = WEIGHTS, scale = FIRST_SCALE; i <= RECURRENT; i++, scale += 2) {
        Value steps =
            binary(&f, &op_sub, cast_to(&f, layer->inputs[i], DTYPE_F32), layer->inputs[scale + 1]);
        layer->inputs[i] = permuted(&f, binary(&f, &op_mul, steps, layer->inputs[scale]),
                                    (AxisList){3, {0, 2, 1}});
    }
    if (f.importer->options.warnings)
        warning_add(f.importer->options.warnings, "layers_in_float",
                    "This quantized model runs layer \"%.200s\" in float: lstm has no 8-bit form.",
                    f.importer->layer);
    return !f.failed && convert_recurrent(layer);
}

const OnnxRule ONNX_RECURRENT_RULES[] = {
    {"LSTM", convert_recurrent, 3, 8, RULE_FLOATS | RULE_SEVERAL_OUTPUTS | RULE_FROM_FIRST_OPSET,
     &op_lstm},
    {"GRU", convert_recurrent, 3, 6, RULE_FLOATS | RULE_SEVERAL_OUTPUTS | RULE_FROM_FIRST_OPSET,
     &op_gru},
    {"RNN", convert_recurrent, 3, 6, RULE_FLOATS | RULE_SEVERAL_OUTPUTS | RULE_FROM_FIRST_OPSET},
    {"com.microsoft.DynamicQuantizeLSTM", convert_quantized_lstm, 3, 12,
     RULE_FLOATS | RULE_SEVERAL_OUTPUTS, &op_lstm},
    {0},
};
