/* Generated weights keep every layer of the built-in networks alive.
 *
 * Without arguments it runs the small networks. `test_liveness SEEDS [NETWORK...]` runs the named
 * networks, or all ten, with that many seeds, and prints each run's extremes. */
#include <math.h>
#include <stdio.h>

#include "tests/unit/passes/sketch.h"

#include "formats/job/job.h"

#define FIRST_SEED 42

typedef struct {
    double least, most;
} Extremes;

typedef struct {
    Extremes root_mean_square; /* floats */
    Extremes codes_spanned, saturated, nonzero;
    double peak, top_probability;
    int top_class, likely_classes;
} Health;

static void widen(Extremes *extremes, double value)
{
    *extremes = (Extremes){MIN(extremes->least, value), MAX(extremes->most, value)};
}

static double real_value(const Tensor *tensor, int64_t index)
{
    double value = element_get(tensor->dtype, tensor->data, index);
    return dtype_is_float(tensor->dtype) ? value
                                         : tensor->quant.scale * (value - tensor->quant.zero_point);
}

static void examine_layer(const Tensor *tensor, Health *health)
{
    bool codes = dtype_is_quantized(tensor->dtype);
    int64_t count = shape_elements(&tensor->shape), nonzero = 0, saturated = 0;
    double squares = 0;
    Extremes values = {INFINITY, -INFINITY};
    for (int64_t i = 0; i < count; i++) {
        double value = real_value(tensor, i), stored = element_get(tensor->dtype, tensor->data, i);
        squares += value * value;
        nonzero += value != 0;
        saturated +=
            codes && value != 0 &&
            (stored == dtype_min_code(tensor->dtype) || stored == dtype_max_code(tensor->dtype));
        widen(&values, stored);
    }
    assert_true(isfinite(squares));
    widen(&health->root_mean_square, sqrt(squares / (double)count));
    widen(&health->nonzero, (double)nonzero / (double)count);
    widen(&health->saturated, (double)saturated / (double)count);
    widen(&health->codes_spanned, codes ? values.most - values.least : 0);
    health->peak = MAX(health->peak, MAX(values.most, -values.least));
}

static void examine_softmax(const Tensor *tensor, Health *health)
{
    for (int i = 0; i < shape_elements(&tensor->shape); i++) {
        double probability = real_value(tensor, i);
        health->likely_classes += probability >= 0.5 / 256;
        if (probability > health->top_probability) {
            health->top_probability = probability;
            health->top_class = i;
        }
    }
}

static Graph *build(const char *request, DType dtype, int seed)
{
    CLEANUP(json_decref) json_t *body = json_loads(request, 0, NULL), *files = json_object();
    json_object_set_new(body, "dtype", json_string(dtype_name(dtype)));
    json_object_set_new(body, "seed", json_integer(seed));
    CLEANUP(job_free) Job *job = NULL;
    Graph *graph;
    assert_succeeds(job_parse(body, &job, &error));
    assert_succeeds(job_build(job, files, BUILD_DATA, &NEVER_CANCELLED, &graph, &error));
    return graph;
}

static bool is_healthy(const Health *health, DType dtype, int64_t classes)
{
    bool alive = health->nonzero.least > 0.1 && health->root_mean_square.least > 0.1;
    bool in_range = dtype_is_float(dtype)
                        ? health->peak < 200
                        : health->codes_spanned.least >= 48 && health->saturated.most < 0.02;
    bool peaked = health->top_probability > 1.5 / (double)classes &&
                  health->top_probability < 0.99 && health->likely_classes >= 3;
    return alive && in_range && peaked;
}

static Health check_network(const char *request, DType dtype, int seed, bool verbose)
{
    CLEANUP(graph_free) Graph *graph = build(request, dtype, seed);
    sketch_evaluate(graph);
    const Extremes none = {INFINITY, -INFINITY};
    Health health = {none, none, none, none};
    const Tensor *output = &graph->tensors[graph->outputs[0]];
    for (int i = 0; i < graph->node_count; i++)
        if (node_output(graph, &graph->nodes[i]) != output)
            examine_layer(node_output(graph, &graph->nodes[i]), &health);
    examine_softmax(output, &health);

    bool healthy = is_healthy(&health, dtype, shape_elements(&output->shape));
    if (verbose || !healthy)
        print_message("%s %s seed %d: rms %.2f to %.2f, peak %.0f, nonzero >= %.2f, codes >= %.0f, "
                      "saturated <= %.4f, top %.3f of %d likely%s\n",
                      request, dtype_name(dtype), seed, health.root_mean_square.least,
                      health.root_mean_square.most, health.peak, health.nonzero.least,
                      health.codes_spanned.least, health.saturated.most, health.top_probability,
                      health.likely_classes, healthy ? "" : " UNHEALTHY");
    assert_true(healthy);
    return health;
}

static void test_small_networks(void **state)
{
    (void)state;
    const char *narrow =
        "{\"model\":\"mobilenet\",\"params\":{\"multiplier\":0.25,\"resolution\":128}}";
    for (size_t i = 0; i < COUNT_OF(SKETCH_DTYPES); i++) {
        check_network("{\"model\":\"lenet\"}", SKETCH_DTYPES[i], FIRST_SEED, false);
        Health first = check_network(narrow, SKETCH_DTYPES[i], FIRST_SEED, false);
        Health second = check_network(narrow, SKETCH_DTYPES[i], FIRST_SEED + 1, false);
        assert_int_not_equal(first.top_class, second.top_class);
    }
}

typedef struct {
    const char *network;
    int seeds;
} Survey;

static void test_survey(void **state)
{
    const Survey *survey = *state;
    CLEANUP(free) char *request = must_format("{\"model\":\"%s\"}", survey->network);
    for (size_t i = 0; i < COUNT_OF(SKETCH_DTYPES); i++)
        for (int seed = FIRST_SEED; seed < FIRST_SEED + survey->seeds; seed++)
            check_network(request, SKETCH_DTYPES[i], seed, true);
}

int main(int argc, char **argv)
{
    if (argc == 1) {
        const struct CMUnitTest tests[] = {cmocka_unit_test(test_small_networks)};
        return cmocka_run_group_tests(tests, NULL, NULL);
    }
    static const char *const ALL[] = {"lenet",        "mobilenet", "mobilenet_v2", "squeezenet",
                                      "squeezenet11", "alexnet",   "googlenet",    "resnet50",
                                      "vgg16",        "vgg19"};
    int failures = 0, count = argc > 2 ? argc - 2 : (int)COUNT_OF(ALL);
    for (int i = 0; i < count; i++) {
        Survey survey = {argc > 2 ? argv[i + 2] : ALL[i], (int)strtol(argv[1], NULL, 10)};
        const struct CMUnitTest tests[] = {cmocka_unit_test_prestate(test_survey, &survey)};
        failures += cmocka_run_group_tests(tests, NULL, NULL);
    }
    return failures > 0;
}
