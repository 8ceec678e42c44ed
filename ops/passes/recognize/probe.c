#include "ops/passes/recognize/probe.h"

#include <math.h>

#include "ops/passes/recognize/rewrite.h"

#define MAX_WIDTH 16384
#define LEAST_VALUES 64

/* The small ones tell one epsilon from another. */
static const double ROW_SCALES[] = {1, -1, 3.7, 0.4, 2e-3, 3e-6};

bool probe_start(Probe *probe, const Graph *graph, int source)
{
    const Tensor *tensor = &graph->tensors[source];
    *probe = (Probe){graph, .width = last_dimension(&tensor->shape)};
    probe->width = probe->width > MAX_WIDTH ? 1 : probe->width;
    probe->rows = (int32_t)COUNT_OF(ROW_SCALES) * DIV_UP(LEAST_VALUES, probe->width);
    probe->known[probe->known_count++].tensor = source;
    return tensor->kind != TENSOR_CONSTANT && dtype_is_float(tensor->dtype) &&
           tensor->reader_count > 1;
}

static void draw_source(Probe *probe)
{
    double *values = must_calloc((size_t)probe->rows * probe->width, sizeof *values);
    for (int32_t row = 0; row < probe->rows; row++)
        for (int32_t i = 0; i < probe->width; i++) {
            double size = 1.4 + 0.5 * sin(1.0 + 2.4 * i + (row < 2 ? 0 : row * row));
            values[row * probe->width + i] =
                ROW_SCALES[row % COUNT_OF(ROW_SCALES)] * (i % 2 ? -size : size + 0.3);
        }
    probe->known[0].values = values;
}

void probe_done(Probe *probe)
{
    for (int i = 0; i < probe->known_count; i++)
        free(probe->known[i].values);
}

static const Probed *find_known(const Probe *probe, int tensor)
{
    for (int i = 0; i < probe->known_count; i++)
        if (probe->known[i].tensor == tensor)
            return &probe->known[i];
    return NULL;
}

static bool is_smooth(const Node *node)
{
    static const Operator *const SMOOTH[] = {&op_add,
                                             &op_sub,
                                             &op_mul,
                                             &op_div,
                                             &op_neg,
                                             &op_square,
                                             &op_squared_difference,
                                             &op_pow,
                                             &op_sqrt,
                                             &op_rsqrt,
                                             &op_reciprocal,
                                             &op_erf,
                                             &op_tanh,
                                             &op_logistic,
                                             &op_exp,
                                             &op_reshape,
                                             &op_mean,
                                             &op_reduce_sum};
    for (size_t i = 0; i < COUNT_OF(SMOOTH); i++)
        if (node->op == SMOOTH[i])
            return node->params.activation == ACTIVATION_NONE ||
                   node->params.activation == ACTIVATION_RELU;
    return false;
}

/* Keras and Flax keep rounding from making a variance negative, which changes nothing else. */
static bool cuts_off_negatives(const Graph *graph, const Node *node)
{
    double low = NAN;
    for (int slot = 0; node->op == &op_maximum && slot < node->input_count; slot++)
        is_scalar_constant(graph, node->inputs[slot], &low);
    if (node->params.activation == ACTIVATION_NONE)
        return node->op == &op_relu || low == 0;
    return node->params.activation == ACTIVATION_RELU && is_smooth(node);
}

RowMoments probe_moments(const Probe *probe, int32_t row, bool centred)
{
    const double *x = probe->known[0].values + row * probe->width;
    RowMoments moments = {0};
    for (int32_t i = 0; centred && i < probe->width; i++)
        moments.mean += x[i] / probe->width;
    for (int32_t i = 0; i < probe->width; i++)
        moments.variance += (x[i] - moments.mean) * (x[i] - moments.mean) / probe->width;
    return moments;
}

static bool is_variance(const Probe *probe, const Probed *y)
{
    bool is = y->is_statistic;
    for (int32_t row = 0; is && row < probe->rows; row++)
        is = fabs(y->values[row] / probe_moments(probe, row, true).variance - 1) < 1e-9;
    return is;
}

/* Whether the node computes each of the source's rows from that row alone. */
static bool keeps_rows(const Probe *probe, const Node *node, bool gives_statistic)
{
    const Shape *output = &node_output(probe->graph, node)->shape;
    for (int slot = 0; slot < node->input_count; slot++) {
        const Tensor *input = node_input(probe->graph, node, slot);
        const Probed *known = find_known(probe, node->inputs[slot]);
        int64_t count = shape_elements(&input->shape);
        bool whole_rows = last_dimension(&input->shape) == probe->width, kept;
        if (node->op->kind == KIND_REDUCTION)
            kept = known && !known->is_statistic && gives_statistic && whole_rows &&
                   node->params.reduce.axes.count == 1 &&
                   node->params.reduce.axes.values[0] == input->shape.rank - 1;
        else if (known)
            kept = count == shape_elements(output) ||
                   (last_dimension(&input->shape) == 1 && last_dimension(output) == probe->width &&
                    !gives_statistic);
        else
            kept = input->kind == TENSOR_CONSTANT &&
                   (count == 1 || (count == probe->width && whole_rows && !gives_statistic));
        if (!kept)
            return false;
    }
    return true;
}

static void load_row(const Probe *probe, int tensor, int32_t row, int32_t count, double *ret)
{
    const Probed *known = find_known(probe, tensor);
    const Tensor *constant = &probe->graph->tensors[tensor];
    bool is_scalar = shape_elements(&constant->shape) == 1;
    for (int32_t i = 0; i < count; i++)
        ret[i] = known ? known->values[known->is_statistic ? row : row * probe->width + i]
                       : element_get(constant->dtype, constant->data, is_scalar ? 0 : i);
}

static void evaluate(const Probe *probe, const Node *node, const Probed *output)
{
    bool reduces = node->op->kind == KIND_REDUCTION;
    int32_t count = output->is_statistic && !reduces ? 1 : probe->width;
    CLEANUP(free) double *operands = must_calloc(2 * (size_t)count, sizeof *operands);
    for (int32_t row = 0; row < probe->rows; row++) {
        for (int slot = 0; slot < node->input_count; slot++)
            load_row(probe, node->inputs[slot], row, count, operands + slot * count);
        for (int32_t i = 0; i < count; i++) {
            if (reduces)
                output->values[row] += operands[i] / (node->op == &op_mean ? count : 1);
            else
                output->values[row * count + i] =
                    node->op->only_reshapes
                        ? operands[i]
                        : node->op->row.real((Reals){operands[i], operands[count + i]});
        }
    }
}

const Probed *probe_follow(Probe *probe, const Node *node)
{
    const Probed *x = find_known(probe, node->inputs[0]),
                 *y = node->input_count > 1 ? find_known(probe, node->inputs[1]) : NULL;
    bool cuts = cuts_off_negatives(probe->graph, node);
    if ((!x && !y) || probe->known_count == MAX_PROBED || !(cuts || is_smooth(node)))
        return NULL;
    int64_t all = shape_elements(&probe->graph->tensors[probe->known[0].tensor].shape);
    int64_t count = shape_elements(&node_output(probe->graph, node)->shape);
    Probed output = {node->output, .is_statistic = count != all};
    if ((count != all && count != all / probe->width) ||
        !keeps_rows(probe, node, output.is_statistic))
        return NULL;
    if (!probe->known[0].values)
        draw_source(probe);
    output.mixes = output.is_statistic || (x && x->mixes) || (y && y->mixes);
    output.values = must_calloc((size_t)probe->rows * probe->width, sizeof(double));
    evaluate(probe, node, &output);
    if (cuts && !is_variance(probe, &output)) {
        free(output.values);
        return NULL;
    }
    if (output.is_statistic && node->op == &op_add && !(x && y))
        probe->number_count += is_scalar_constant(probe->graph, node->inputs[x != NULL],
                                                  &probe->numbers[probe->number_count]);
    probe->known[probe->known_count] = output;
    return &probe->known[probe->known_count++];
}
