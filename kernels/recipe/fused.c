/* Generates OpenCL C for a step's fused element-wise nodes: its head (prologue) and its tail
 * (epilogue).
 *
 * Each node's result is rounded as if it were stored, so fusion changes no value. */
#include <math.h>
#include <string.h>

#include "kernels/recipe/prelude.h"
#include "ops/half.h"

typedef struct {
    Prelude *prelude;
    const Site *site;
    const Frame *frame;
    Buffer body;
    int given;   /* the tensor that the kernel passes in as `value`, or NO_TENSOR */
    int *values; /* the tensor that each variable holds */
    int value_count;
} Expression;

static Term declare(Expression *expression, int tensor)
{
    *APPEND(expression->values, expression->value_count) = tensor;
    return term("v%d", expression->value_count - 1);
}

/* Maps consecutive integers to consecutive floats, so that floats can be binary-searched. */
static float float_at(int64_t rank)
{
    return float_of_bits(rank < 0 ? (uint32_t)-rank | 0x80000000U : (uint32_t)rank);
}

/* Fills a table of 257 quantization thresholds: entry i is the smallest float that quantizes to the
 * i-th code. Both ends are NaN, so that comparisons with them are false. */
static void fill_thresholds(const Site *site, int node, void *data)
{
    const Node *quantize = &site->graph->nodes[node];
    const Tensor *output = node_output(site->graph, quantize);
    float *thresholds = data;
    thresholds[0] = thresholds[256] = NAN;
    for (int index = 1; index < 256; index++) {
        int32_t code = dtype_min_code(output->dtype) + index;
        int64_t above = bits_of_float(INFINITY), below = -above;
        while (above - below > 1) {
            int64_t middle = below + (above - below) / 2;
            *(element_quantize(quantize, output, float_at(middle)) >= code ? &above : &below) =
                middle;
        }
        thresholds[index] = float_at(above);
    }
}

static void fill_codes(const Site *site, int node, void *data)
{
    element_table(site->graph, &site->graph->nodes[node], data);
}

static void add_ints(Expression *expression, const int32_t *values, int count)
{
    for (int i = 0; i < count; i++)
        buffer_format(&expression->body, "%s%s", i ? ", " : "",
                      prelude_int(expression->prelude, values[i]).text);
}

static void add_floats(Expression *expression, float first, float second)
{
    buffer_format(&expression->body, "%s, ", prelude_float(expression->prelude, first).text);
    buffer_add_text(&expression->body, prelude_float(expression->prelude, second).text);
}

/* The functions below emit statements that compute the result `r`, of type T, from the operands. */

/* Emits the expression once per vector lane, each behind a branch. Without the branches Mesa keeps
 * the expression's constants in registers across lanes. The isnan test changes no result, since a
 * NaN would give a NaN. */
static void add_lanes_apart(Expression *expression, const char *rule)
{
    buffer_add_text(&expression->body, "T r = x;");
    for (int lane = 0; lane < expression->frame->width; lane++)
        buffer_format(&expression->body,
                      " { typedef float T; T x = r.s%x; if (!isnan(x)) r.s%x = %s; }", lane, lane,
                      rule);
}

static void add_real_rule(Expression *expression, const Node *node)
{
    Buffer *body = &expression->body;
    for (const Field *field = node->op->fields; field->name; field++) {
        bool is_a = field->offset == offsetof(Params, map.a);
        if (field->type == &field_float)
            buffer_format(
                body, "float %c = %s; ", is_a ? 'a' : 'b',
                prelude_float(expression->prelude, is_a ? node->params.map.a : node->params.map.b)
                    .text);
    }
    if (node->op->has_many_constants && is_mali(expression->site->device) &&
        expression->frame->width > 1)
        add_lanes_apart(expression, node->op->row.opencl);
    else
        buffer_format(body, "T r = %s;", node->op->row.opencl);
    if (node->params.activation == ACTIVATION_NONE)
        return;
    RealRange bounds = activation_bounds(node->params.activation);
    buffer_add_text(body, " r = held(T, r, ");
    add_floats(expression, bounds.low, bounds.high);
    buffer_add_text(body, ");");
}

static void add_pair_rule(Expression *expression, const Node *node)
{
    const Graph *graph = expression->site->graph;
    const Tensor *output = node_output(graph, node);
    Quant x = node_input(graph, node, 0)->quant, y = node_input(graph, node, 1)->quant;
    AddScaling scaling = node->op->row.pair->scaling(x, y, output->quant);
    CodeRange codes = activation_codes(node->params.activation, output->dtype, output->quant);
    int32_t numbers[] = {x.zero_point,
                         y.zero_point,
                         scaling.first.fraction,
                         scaling.first.exponent,
                         scaling.second.fraction,
                         scaling.second.exponent,
                         scaling.sum.fraction,
                         scaling.sum.exponent,
                         output->quant.zero_point,
                         codes.low,
                         codes.high};
    buffer_format(&expression->body, "COMBINE_CODES((%s), ", node->op->row.pair->opencl);
    add_ints(expression, numbers, COUNT_OF(numbers));
    buffer_add_text(&expression->body, ")");
}

static void add_code_rule(Expression *expression, const Node *node)
{
    const Graph *graph = expression->site->graph;
    const Tensor *output = node_output(graph, node);
    if (node->op->row.clamps && same_encoding(node_input(graph, node, 0), output)) {
        int32_t ends[] = {quantize_real(node->params.map.a, output->dtype, output->quant),
                          quantize_real(node->params.map.b, output->dtype, output->quant)};
        buffer_add_text(&expression->body, "T r = held(T, x, ");
        add_ints(expression, ends, 2);
        buffer_add_text(&expression->body, ");");
        return;
    }
    Argument table = argument_constant(fill_codes, (int)(node - graph->nodes), 256);
    buffer_format(&expression->body, "LOOK_UP(%d, %s)", expression->frame->width,
                  prelude_pointer(expression->prelude, table, output->dtype, false).text);
}

static void add_conversion(Expression *expression, const Node *node)
{
    const Graph *graph = expression->site->graph;
    const Tensor *input = node_input(graph, node, 0), *output = node_output(graph, node);
    Buffer *body = &expression->body;
    if (dtype_is_float(output->dtype)) {
        buffer_format(body, "DEQUANTIZE(%d, ", expression->frame->width);
        add_floats(expression, input->quant.scale, (float)input->quant.zero_point);
    } else {
        int32_t lowest = dtype_min_code(output->dtype);
        Argument table =
            argument_constant(fill_thresholds, (int)(node - graph->nodes), 257 * sizeof(float));
        buffer_format(body, "QUANTIZE(%d, %s, %d, ", expression->frame->width,
                      prelude_pointer(expression->prelude, table, DTYPE_F32, false).text, lowest);
        add_floats(expression, output->quant.scale, (float)(output->quant.zero_point - lowest));
    }
    buffer_add_text(body, ")");
}

static const char *cast_expression(DType from, DType to)
{
    if (to == DTYPE_BOOL)
        return "x != 0";
    bool saturates = dtype_is_float(from) && !dtype_is_float(to);
    if (dtype_is_quantized(to))
        return to == DTYPE_QASYMM8 ? (saturates ? "(uchar)convert_int_sat(x)" : "(uchar)x")
                                   : (saturates ? "(char)convert_int_sat(x)" : "(char)x");
    return !saturates ? "x" : to == DTYPE_I64 ? "convert_long_sat(x)" : "convert_int_sat(x)";
}

/* Emits a cast, comparison or integer operator one lane at a time, because OpenCL does not mix
 * vector types, and its vector comparisons give -1 for true. */
static void add_lane_rule(Expression *expression, const Node *node, const Term *operands)
{
    const Graph *graph = expression->site->graph;
    const ElementWise *row = &node->op->row;
    DType from = node_input(graph, node, 0)->dtype, to = node_output(graph, node)->dtype;
    Buffer *body = &expression->body;
    int width = expression->frame->width;
    for (int slot = 0; slot < node->input_count; slot++)
        buffer_format(body, "LANES_OF(%s, %d) in%d = {%s}; ",
                      value_type(node_input(graph, node, slot)->dtype, 1).text, width, slot,
                      operands[slot].text);
    buffer_format(body, "LANES_OF(%s, %d) out; EACH_LANE(i, %d, %d) { typedef %s T; ",
                  value_type(to, 1).text, width, width, width, value_type(to, 1).text);
    for (int slot = 0; slot < node->input_count; slot++)
        buffer_format(body, "%s %c = in%d.lane[i]; ",
                      value_type(node_input(graph, node, slot)->dtype, 1).text, "xyz"[slot], slot);
    buffer_format(body, "out.lane[i] = %s; } T r = out.all;",
                  row->casts ? cast_expression(from, to) : dtype_is_float(from) ? row->opencl : row->opencl_integer ?: row->opencl);
}

static bool goes_by_lane(const Graph *graph, const Node *node)
{
    DType last = node_input(graph, node, node->input_count - 1)->dtype;
    return node->op->row.casts || node->op->row.tests ||
           !(dtype_is_float(last) || dtype_is_quantized(last));
}

static Term value_of(Expression *expression, int tensor, const Shape *seen_as);

static Term compute(Expression *expression, const Node *node)
{
    const Graph *graph = expression->site->graph;
    const Tensor *output = node_output(graph, node);
    DType from = node_input(graph, node, 0)->dtype;
    Term operands[3];
    for (int slot = 0; slot < node->input_count; slot++)
        operands[slot] = value_of(expression, node->inputs[slot], &output->shape);

    Buffer *body = &expression->body;
    int width = expression->frame->width;
    Term result = declare(expression, node->output), type = value_type(output->dtype, width);
    buffer_format(body, "    %s %s; { typedef %s T; ", type.text, result.text, type.text);
    bool by_lane = goes_by_lane(graph, node);
    for (int slot = 0; slot < node->input_count && !by_lane; slot++)
        buffer_format(body, "%s %c = %s; ", value_type(from, width).text, "xy"[slot],
                      operands[slot].text);
    if (by_lane)
        add_lane_rule(expression, node, operands);
    else if (dtype_is_quantized(from) != dtype_is_quantized(output->dtype))
        add_conversion(expression, node);
    else if (!dtype_is_quantized(from))
        add_real_rule(expression, node);
    else if (node->op->row.pair)
        add_pair_rule(expression, node);
    else
        add_code_rule(expression, node);
    buffer_format(body, " %s = r; }\n", result.text);
    return result;
}

/* Emits the load of an operand. A float scalar constant is passed by value, which is cheaper than a
 * buffer. */
static Term load(Expression *expression, int tensor, const Shape *seen_as)
{
    const Tensor *stored = &expression->site->graph->tensors[tensor];
    bool is_whole = shape_elements(&stored->shape) == shape_elements(seen_as);
    Term value = declare(expression, is_whole ? tensor : NO_TENSOR);
    if (stored->kind == TENSOR_CONSTANT && dtype_is_float(stored->dtype) &&
        shape_elements(&stored->shape) == 1) {
        float number = stored->data ? (float)element_get(stored->dtype, stored->data, 0) : 0;
        buffer_format(&expression->body, "    %s %s = %s;\n",
                      value_type(stored->dtype, expression->frame->width).text, value.text,
                      prelude_float(expression->prelude, number).text);
        return value;
    }
    Place place = place_of(expression->site, tensor);
    view_broadcast(&place.view, &stored->shape, seen_as);
    emit_read(expression->prelude, &expression->body, value.text, &place, expression->frame);
    return value;
}

/* The variable that holds a tensor, as an operand of a result of the shape `seen_as`. */
static Term value_of(Expression *expression, int tensor, const Shape *seen_as)
{
    const Site *site = expression->site;
    for (int i = 0; i < expression->value_count; i++)
        if (expression->values[i] == tensor)
            return term("v%d", i);
    int producer = graph_producer(site->graph, tensor);
    if (producer < 0 || &site->program->steps[site->program->step_of[producer]] != site->step)
        return load(expression, tensor, seen_as);

    const Node *node = &site->graph->nodes[producer];
    DType dtype = site->graph->tensors[tensor].dtype;
    const Node *twin = site_twin(site);
    Term value;
    if (tensor == expression->given || node == twin) {
        value = declare(expression, tensor);
        buffer_format(&expression->body, "    %s %s = value%s;\n",
                      value_type(dtype, expression->frame->width).text, value.text,
                      node == twin ? ".hi"
                      : twin       ? ".lo"
                                   : "");
    } else if (node->op->only_reshapes) {
        return value_of(expression, node->inputs[0], &node_input(site->graph, node, 0)->shape);
    } else {
        value = compute(expression, node);
    }
    if (dtype == DTYPE_F16 && tensor != site->step->output)
        buffer_format(&expression->body, "    ROUND_TO_HALF(%d, %s)\n", expression->frame->width,
                      value.text);
    return value;
}

static void expression_done(Expression *expression)
{
    buffer_done(&expression->body);
    free(expression->values);
}

void prelude_input(Prelude *prelude, const Site *site, const Frame *frame)
{
    const Node *norm = site_norm(site);
    int input = (norm ?: site->node)->inputs[0];
    if (norm) {
        Place gains = place_of(site, norm->inputs[INPUT_WEIGHTS]);
        prelude_load(prelude, "gains", &gains,
                     &(Frame){{0, 0, 0, last_dimension(&site->input->shape)}, frame->width});
    }
    if (norm || !site_has_head(site)) {
        Place place = place_of(site, input);
        prelude_load(prelude, "input", &place, frame);
        return;
    }
    Expression head = {prelude, site, frame, .given = NO_TENSOR};
    Term value = value_of(&head, input, &site->input->shape);
    buffer_format(&head.body, "    return %s;\n", value.text);
    buffer_add_text(&prelude->text, "#define RAW_input 0\n");
    emit_function(prelude, "load_input", value_type(site->input->dtype, frame->width).text, NULL,
                  &head.body);
    expression_done(&head);
}

static Expression tail_of(Prelude *prelude, const Site *site, const Frame *frame, bool clamped)
{
    const Node *last_done = clamped ? site_leading_clamp(site) ?: site->node : site->node;
    return (Expression){prelude, site, frame,
                        .given = site->node->op->kind == KIND_ELEMENT_WISE ? NO_TENSOR
                                                                           : last_done->output};
}

void prelude_output(Prelude *prelude, const Site *site, const Frame *frame, bool clamped)
{
    Expression tail = tail_of(prelude, site, frame, clamped);
    int output = site->step->output;
    Term value = value_of(&tail, output, &site->graph->tensors[output].shape);
    Place place = place_of(site, output);
    emit_write(prelude, &tail.body, value.text, &place, frame);
    int width = frame->width * (site_twin(site) ? 2 : 1);
    emit_function(prelude, "store_output", "void", value_type(site->output->dtype, width).text,
                  &tail.body);
    expression_done(&tail);
}

char *prelude_tail(Prelude *prelude, const Site *site, const Frame *frame)
{
    Expression tail = tail_of(prelude, site, frame, true);
    int output = site->step->output;
    if (tail.given == output)
        return NULL;
    Term value = value_of(&tail, output, &site->graph->tensors[output].shape);
    buffer_format(&tail.body, "    value = %s;\n", value.text);
    char *text = buffer_take(&tail.body);
    expression_done(&tail);
    return text;
}
