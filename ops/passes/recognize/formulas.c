/* Recognises GELU and the normalizations of a row by their values. */
#include <math.h>

#include "ops/passes/recognize/probe.h"
#include "ops/passes/recognize/rewrite.h"

/* How far a formula's values may be from the layer's. A file rounds constants such as the root of 2
 * to its own type. */
#define FLOAT_AGREEMENT 4e-6
#define HALF_AGREEMENT 1e-3

static double agreement(const Probe *probe)
{
    return probe->graph->tensors[probe->known[0].tensor].dtype == DTYPE_F16 ? HALF_AGREEMENT
                                                                            : FLOAT_AGREEMENT;
}

/* NaN counts as far. */
static double further(double distance, double other)
{
    return isnan(other) ? INFINITY : MAX(distance, other);
}

static double distance_from(const Probe *probe, const Probed *y, const Operator *op)
{
    double distance = 0;
    for (int32_t i = 0; i < probe->rows * probe->width; i++) {
        double x = probe->known[0].values[i];
        distance = further(distance, fabs((y->values[i] - op->row.real((Reals){x})) / x));
    }
    return distance;
}

static int as_gelu(const Rewrite *rewrite, const Probe *probe, const Probed *y)
{
    double exact = distance_from(probe, y, &op_gelu),
           by_tanh = distance_from(probe, y, &op_gelu_tanh);
    if (MIN(exact, by_tanh) > agreement(probe))
        return NOT_MADE;
    return rewrite_add(rewrite, exact < by_tanh ? &op_gelu : &op_gelu_tanh, NULL,
                       &probe->known[0].tensor, 1);
}

typedef struct {
    bool centres;
    double epsilon;
    double *gains, *shifts;
} Normalization;

static void normalize_row(const Probe *probe, int32_t row, const Normalization *norm, double *ret)
{
    const double *x = probe->known[0].values + row * probe->width;
    RowMoments moments = probe_moments(probe, row, norm->centres);
    for (int32_t i = 0; i < probe->width; i++)
        ret[i] = (x[i] - moments.mean) / sqrt(moments.variance + norm->epsilon);
}

/* The two opposite rows give each channel's gain and shift, and the others must agree. */
static bool fit(const Probe *probe, const Probed *y, const Normalization *norm)
{
    int32_t width = probe->width;
    CLEANUP(free) double *normalized = must_calloc(width, sizeof *normalized);
    normalize_row(probe, 0, norm, normalized);
    for (int32_t i = 0; i < width; i++) {
        norm->gains[i] = (y->values[i] - y->values[width + i]) / 2 / normalized[i];
        norm->shifts[i] = norm->centres ? (y->values[i] + y->values[width + i]) / 2 : 0;
    }
    for (int32_t row = 0; row < probe->rows; row++) {
        normalize_row(probe, row, norm, normalized);
        for (int32_t i = 0; i < width; i++) {
            double error =
                fabs(normalized[i] * norm->gains[i] + norm->shifts[i] - y->values[row * width + i]);
            if (!(error <= FLOAT_AGREEMENT * (fabs(norm->gains[i]) + fabs(norm->shifts[i]))))
                return false;
        }
    }
    return true;
}

static int add_channels(const Rewrite *rewrite, const Probe *probe, TensorRole role,
                        const double *numbers)
{
    DType dtype = rewrite->graph->tensors[probe->known[0].tensor].dtype;
    int made = rewrite_constant(rewrite, role == ROLE_BIAS ? "bias" : "weights", role, dtype,
                                (Shape){1, {probe->width}});
    for (int32_t i = 0; made != NOT_MADE && i < probe->width; i++)
        element_set(dtype, rewrite->graph->tensors[made].data, i, numbers[i]);
    return made;
}

static int as_normalization(const Rewrite *rewrite, const Probe *probe, const Probed *y)
{
    CLEANUP(free) double *numbers = must_calloc(2 * (size_t)probe->width, sizeof *numbers);
    for (int i = 0; i < 2 * probe->number_count; i++) {
        Normalization norm = {i % 2 == 0, probe->numbers[i / 2], numbers, numbers + probe->width};
        if (!fit(probe, y, &norm))
            continue;
        const Operator *op = norm.centres ? &op_layer_norm : &op_rms_norm;
        Params params = operator_defaults(op);
        params.norm.epsilon = (float)norm.epsilon;
        int inputs[] = {
            probe->known[0].tensor, add_channels(rewrite, probe, ROLE_WEIGHTS, norm.gains),
            norm.centres ? add_channels(rewrite, probe, ROLE_BIAS, norm.shifts) : NO_TENSOR};
        return rewrite_add(rewrite, op, &params, inputs, 2 + norm.centres);
    }
    return NOT_MADE;
}

/* Each node that matches is replaced. Those before the last are then dead, unless others read them.
 */
static void recognize_from(Graph *graph, int source, int node_count)
{
    CLEANUP(probe_done) Probe probe;
    if (!probe_start(&probe, graph, source))
        return;
    int last = graph_last_reader(graph, source);
    for (int i = graph_producer(graph, source) + 1; i <= MIN(last, node_count - 1); i++) {
        const Probed *y = probe_follow(&probe, &graph->nodes[i]);
        if (!y)
            continue;
        last = MAX(last, graph_last_reader(graph, y->tensor));
        Rewrite rewrite = {graph, i};
        if (!y->is_statistic && !graph->nodes[i].op->only_reshapes)
            rewrite_replace(&rewrite, (y->mixes ? as_normalization : as_gelu)(&rewrite, &probe, y));
    }
}

void recognize_formulas(Graph *graph)
{
    int node_count = graph->node_count;
    for (int i = 0; i < graph->input_count; i++)
        recognize_from(graph, graph->inputs[i], node_count);
    for (int i = 0; i < node_count; i++)
        recognize_from(graph, graph->nodes[i].output, node_count);
}
