/* Convolutions computed here in the ways that kernels do, and held against the reference. */
#include "tests/unit/measure/noise.h"

#include <string.h>

#include "ops/verify.h"

#define TILE 6 /* the input's side: one tile of F(4x4,3x3) or F(2x2,5x5) */
#define FILTERS 8
#define MAX_TERMS (25 * 1024)

typedef struct {
    const char *name;
    double input_low, input_high, weight_low, weight_high, bias;
    Activation activation;
    bool opposed; /* the second half of each sum takes back the first */
} DataKind;

static const DataKind KINDS[] = {
    {"centred", -1, 1, -1, 1, 0.5},
    {"after a ReLU", 0, 6, -0.1, 0.1, 0.1},
    {"positive", 0, 1, 0, 1, 0},
    {"mostly clamped", -1, 1, -1, 1, -20, ACTIVATION_RELU6},
    {"cancelling", 0, 1, 0, 1, 0, .opposed = true},
    {"constant", 0.1, 0.1, 0.3, 0.3, 0},
    {"large bias", -1, 1, -1, 1, 1000},
};

typedef struct {
    Graph *graph;
    const DataKind *kind;
    DType dtype;
    int kernel, channels, side, terms;
    float *input, *weights, *residual; /* as stored */
    void *actual;
    float strictness; /* divides the bounds */
} Case;

static float *draw(uint64_t *state, int count, double low, double high)
{
    float *values = must_calloc((size_t)count, sizeof *values);
    for (int i = 0; i < count; i++)
        values[i] = (float)(low + (high - low) * next_uniform(state));
    return values;
}

/* Rounds `values` to the type as it stores them. */
static int add_tensor(const Case *c, const char *name, TensorRole role, Shape shape, float *values)
{
    Tensor tensor = {(char *)name, TENSOR_CONSTANT, role, c->dtype, shape};
    Error error;
    int index = 0;
    assert_true(tensor_allocate(&tensor, &error));
    for (int64_t i = 0; i < shape_elements(&shape); i++) {
        element_set(c->dtype, tensor.data, i, values[i]);
        values[i] = (float)element_get(c->dtype, tensor.data, i);
    }
    assert_true(graph_add_tensor(c->graph, &tensor, &index, &error));
    return index;
}

static void oppose_halves(const Case *c)
{
    int half = c->channels / 2;
    for (int i = 0; i < TILE * TILE * c->channels; i++)
        if (i % c->channels >= half)
            c->input[i] = c->input[i - half];
    for (int i = 0; i < FILTERS * c->terms; i++)
        if (i % c->channels >= half)
            c->weights[i] = -c->weights[i - half];
}

static Case case_new(const DataKind *kind, DType dtype, int kernel, int channels, double residual)
{
    uint64_t state = (uint64_t)channels;
    int side = TILE - kernel + 1;
    Case c = {graph_new(LAYOUT_NHWC),    kind, dtype, kernel, channels, side,
              kernel * kernel * channels};
    c.input = draw(&state, TILE * TILE * channels, kind->input_low, kind->input_high);
    c.weights = draw(&state, FILTERS * c.terms, kind->weight_low, kind->weight_high);
    c.residual = draw(&state, side * side * FILTERS, -residual, residual);
    CLEANUP(free) float *bias = draw(&state, FILTERS, kind->bias, kind->bias);
    if (kind->opposed)
        oppose_halves(&c);

    Node node = {"conv", &op_conv2d, operator_defaults(&op_conv2d), .input_count = 3};
    Node add = {"sum", &op_add, operator_defaults(&op_add), .input_count = 2};
    node.params.activation = kind->activation;
    node.inputs[0] =
        add_tensor(&c, "x", ROLE_ACTIVATION, (Shape){4, {1, TILE, TILE, channels}}, c.input);
    node.inputs[1] = add_tensor(&c, "w", ROLE_WEIGHTS,
                                (Shape){4, {FILTERS, kernel, kernel, channels}}, c.weights);
    node.inputs[2] = add_tensor(&c, "b", ROLE_BIAS, (Shape){1, {FILTERS}}, bias);
    add.inputs[1] =
        add_tensor(&c, "r", ROLE_ACTIVATION, (Shape){4, {1, side, side, FILTERS}}, c.residual);
    Error error;
    int output;
    assert_true(graph_add_node(c.graph, &node, &add.inputs[0], &error));
    assert_true(!residual || graph_add_node(c.graph, &add, &output, &error));
    c.actual = must_calloc((size_t)side * side * FILTERS, sizeof(float));
    c.strictness = 1;
    return c;
}

static void case_done(Case *c)
{
    graph_free(c->graph);
    free(c->input);
    free(c->weights);
    free(c->residual);
    free(c->actual);
}

static float bias_of(const Case *c)
{
    return (float)element_get(c->dtype, c->graph->tensors[2].data, 0);
}

/* Rounds once, after the activation and the residual. */
static void store(const Case *c, int index, float sum)
{
    sum = c->kind->activation == ACTIVATION_RELU6 ? CLAMP(sum, 0, 6) : sum;
    element_set(c->dtype, c->actual, index, sum + c->residual[index]);
}

static bool passes(const Case *c, Summation summation)
{
    const Tensor *output = node_output(c->graph, c->graph->nodes);
    Subgraph all = {c->graph, (int[]){0, 1}, c->graph->node_count, summation};
    Expected expected;
    Error error;
    assert_true(expect_nodes(&all, NULL, NULL, &expected, &error));
    Comparison comparison = compare_tensors(output, &expected, 0, c->actual);
    expected_done(&expected);
    return comparison.passed && comparison.closeness * c->strictness <= 1;
}

typedef float Adder(const float *terms, int count, float start);

static float in_order(const float *terms, int count, float sum)
{
    for (int i = 0; i < count; i++)
        sum += terms[i];
    return sum;
}

static float positives_first(const float *terms, int count, float sum)
{
    for (int i = 0; i < 2 * count; i++)
        sum += (terms[i % count] > 0) == (i < count) ? terms[i % count] : 0;
    return sum;
}

static float as_half(float value)
{
    return half_to_float(float_to_half(value));
}

static float in_half_runs(const float *terms, int count, float sum)
{
    for (int begin = 0; begin < count; begin += 16) {
        float run = 0;
        for (int i = begin; i < MIN(begin + 16, count); i++)
            run = as_half(run + as_half(terms[i]));
        sum += run;
    }
    return sum;
}

static float without_the_last(const float *terms, int count, float sum)
{
    return in_order(terms, count - 1, sum);
}

static bool passes_directly(const Case *c, Adder *adder)
{
    static float terms[MAX_TERMS];
    int row_length = c->kernel * c->channels;
    for (int index = 0; index < c->side * c->side * FILTERS; index++) {
        int pixel = index / FILTERS, corner = pixel / c->side * TILE + pixel % c->side;
        for (int i = 0; i < c->terms; i++)
            terms[i] = c->weights[index % FILTERS * c->terms + i] *
                       c->input[(corner + i / row_length * TILE) * c->channels + i % row_length];
        store(c, index, adder(terms, c->terms, bias_of(c)));
    }
    bool in_half = c->dtype == DTYPE_F16 && (adder == in_half_runs || adder == without_the_last);
    return passes(c, in_half ? SUM_IN_HALF : SUM_IN_FLOAT);
}

/* Toom-Cook at 0, 1, -1, 2, -2 and infinity. */
static const float POINTS[] = {0, 1, -1, 2, -2};
static const float POINT_SCALES[] = {1 / 4.0F, -1 / 6.0F, -1 / 6.0F, 1 / 24.0F, 1 / 24.0F};
static const float INPUT_TRANSFORM[TILE][TILE] = {
    {4, 0, -5, 0, 1, 0},  {0, -4, -4, 1, 1, 0}, {0, 4, -4, -1, 1, 0},
    {0, -2, -1, 2, 1, 0}, {0, 2, -1, -2, 1, 0}, {0, 4, 0, -5, 0, 1},
};

static float power_at(int point, int power, int powers)
{
    return point == TILE - 1 ? (float)(power == powers - 1) : powf(POINTS[point], (float)power);
}

/* matrix * values * matrix transposed, for a `rows` by `columns` matrix. */
static void transform(const float *matrix, int rows, int columns, const float *values, int stride,
                      float *ret)
{
    float half_done[TILE][TILE] = {{0}};
    memset(ret, 0, (size_t)rows * rows * sizeof *ret);
    for (int i = 0; i < rows * columns; i++)
        for (int k = 0; k < columns; k++)
            half_done[i / columns][i % columns] +=
                matrix[i / columns * TILE + k] * values[(k * columns + i % columns) * stride];
    for (int i = 0; i < rows * rows; i++)
        for (int k = 0; k < columns; k++)
            ret[i] += half_done[i / rows][k] * matrix[i % rows * TILE + k];
}

static bool passes_by_winograd(const Case *c)
{
    float for_weights[TILE * TILE], for_outputs[TILE * TILE];
    for (int i = 0; i < TILE * TILE; i++) {
        int point = i / TILE, power = i % TILE;
        for_weights[i] =
            power_at(point, power, c->kernel) * (point < TILE - 1 ? POINT_SCALES[point] : 1);
        for_outputs[power * TILE + point] = power_at(point, power, c->side);
    }
    for (int filter = 0; filter < FILTERS; filter++) {
        float sums[TILE * TILE] = {0}, input[TILE * TILE], weights[TILE * TILE],
                          outputs[TILE * TILE];
        for (int channel = 0; channel < c->channels; channel++) {
            transform((const float *)INPUT_TRANSFORM, TILE, TILE, c->input + channel, c->channels,
                      input);
            transform(for_weights, TILE, c->kernel, c->weights + filter * c->terms + channel,
                      c->channels, weights);
            for (int i = 0; i < TILE * TILE; i++)
                sums[i] += input[i] * weights[i];
        }
        transform(for_outputs, c->side, TILE, sums, 1, outputs);
        for (int pixel = 0; pixel < c->side * c->side; pixel++)
            store(c, pixel * FILTERS + filter, outputs[pixel] + bias_of(c));
    }
    return passes(c, SUM_BY_WINOGRAD);
}

/* With room to spare, since a real tensor has a million more values in which to be unlucky. In f16
 * the last rounding takes most of a bound. */
static void assert_honest_kernels_pass(Case *c)
{
    c->strictness = c->dtype == DTYPE_F32 ? 1.5F : 1;
    bool passed[] = {
        passes_directly(c, in_order),
        passes_directly(c, positives_first),
        passes_by_winograd(c),
        c->dtype != DTYPE_F16 || passes_directly(c, in_half_runs),
    };
    for (size_t way = 0; way < COUNT_OF(passed); way++)
        if (!passed[way])
            print_error("%s, %s, kernel %d, %d channels: way %zu fails\n", c->kind->name,
                        dtype_name(c->dtype), c->kernel, c->channels, way);
    assert_null(memchr(passed, false, sizeof passed));
}

static void test_honest_kernels_pass(void **unused)
{
    (void)unused;
    static const int shapes[][2] = {{3, 2}, {3, 32}, {3, 512}, {5, 2}, {5, 64}};
    for (const DataKind *kind = KINDS; kind < KINDS + COUNT_OF(KINDS); kind++) {
        for (size_t i = 0; i < 2 * COUNT_OF(shapes); i++) {
            Case c = case_new(kind, i % 2 ? DTYPE_F16 : DTYPE_F32, shapes[i / 2][0],
                              shapes[i / 2][1], 0);
            assert_honest_kernels_pass(&c);
            case_done(&c);
        }
    }
}

static void test_a_fused_add_may_round_once(void **unused)
{
    (void)unused;
    Case c = case_new(&KINDS[6], DTYPE_F16, 3, 4, 1000);
    assert_true(passes_directly(&c, in_order));
    case_done(&c);
}

static void assert_dropped_term_fails(const DataKind *kind, DType dtype, int kernel, int channels)
{
    Case c = case_new(kind, dtype, kernel, channels, 0);
    assert_true(passes_directly(&c, in_order));
    assert_false(passes_directly(&c, without_the_last));
    case_done(&c);
}

static void test_a_dropped_term_fails(void **unused)
{
    (void)unused;
    for (int kind = 0; kind < 5; kind++)
        assert_dropped_term_fails(&KINDS[kind], DTYPE_F32, 3, 512);
    assert_dropped_term_fails(&KINDS[0], DTYPE_F32, 5, 1024);
    assert_dropped_term_fails(&KINDS[0], DTYPE_F16, 3, 512);
    assert_dropped_term_fails(&KINDS[1], DTYPE_F16, 3, 512);
    assert_dropped_term_fails(&KINDS[2], DTYPE_F16, 3, 32);
}

static void test_an_infinity_must_be_the_expected_one(void **unused)
{
    (void)unused;
    Tensor tensor = {.dtype = DTYPE_F32, .shape = {1, {6}}};
    float expected[] = {1, 1, INFINITY, 1, -INFINITY, 1};
    const float actual[] = {1, NAN, INFINITY, 1.5F, INFINITY, INFINITY};
    Comparison comparison = compare_tensors(&tensor, &(Expected){expected}, 1, actual);
    assert_false(comparison.passed);
    assert_int_equal(comparison.wrong_count, 3);
    assert_int_equal(comparison.first_wrong, 1);
    assert_true(isinf(comparison.max_abs_error));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_honest_kernels_pass),
        cmocka_unit_test(test_a_fused_add_may_round_once),
        cmocka_unit_test(test_a_dropped_term_fails),
        cmocka_unit_test(test_an_infinity_must_be_the_expected_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
