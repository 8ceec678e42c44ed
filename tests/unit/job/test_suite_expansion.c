#include "tests/unit/job/job_support.h"

#include "formats/job/suite.h"

static json_t *expanded(const char *text)
{
    CLEANUP(json_decref) json_t *suite = quoted_json(text);
    json_t *jobs = NULL;
    bool dry_run;
    Error error;
    if (!suite_expand(suite, NULL, &jobs, &dry_run, &error))
        print_error("%s: %s\n", error.pointer, error.detail);
    assert_non_null(jobs);
    return jobs;
}

static json_t *job_at(const json_t *jobs, size_t index)
{
    return json_object_get(json_array_get(jobs, index), "job");
}

static void a_sweep_runs_every_combination(void **state)
{
    (void)state;
    CLEANUP(json_decref)
    json_t *jobs = expanded("{'job':{'op':'max_pool2d','input':[1,8,8,4],'params':{'kernel':2}},"
                            "'sweep':{'input.3':[5,6,7],'params.stride':[1,2]},'repeat':2}");
    assert_int_equal(json_array_size(jobs), 12);
    assert_json_is(job_at(jobs, 0),
                   "{'op':'max_pool2d','input':[1,8,8,5],'params':{'kernel':2,'stride':1}}");
    assert_json_is(job_at(jobs, 3),
                   "{'op':'max_pool2d','input':[1,8,8,6],'params':{'kernel':2,'stride':2}}");
    assert_true(json_equal(job_at(jobs, 3), job_at(jobs, 9)));
}

static void a_list_keeps_each_jobs_place(void **state)
{
    (void)state;
    CLEANUP(json_decref)
    json_t *jobs =
        expanded("{'jobs':[{'model':'lenet'},{'model':'vgg16'}],'sweep':{'measure.runs':[3]}}");
    assert_json_is(json_array_get(jobs, 1),
                   "{'job':{'model':'vgg16','measure':{'runs':3}},'pointer':'/jobs/1'}");
}

static void layers_are_distinct_and_keep_the_run_options(void **state)
{
    (void)state;
    CLEANUP(json_decref)
    json_t *jobs = expanded("{'layers_of':{'model':'mobilenet','dtype':'uint8','tune':'off'},"
                            "'op':'depthwise_conv2d','sweep':{'layout':['nhwc','nchw']}}");
    assert_int_equal(json_array_size(jobs), 2 * 9);
    assert_json_is(json_object_get(job_at(jobs, 0), "input"), "[1,112,112,32]");
    assert_json_is(json_object_get(job_at(jobs, 1), "input"), "[1,32,112,112]");
    assert_json_is(json_object_get(job_at(jobs, 1), "dtype"), "'qasymm8'");
    assert_json_is(json_object_get(job_at(jobs, 1), "tune"), "'off'");
}

static bool has_twin(const Graph *network, const Graph *layer)
{
    for (int i = 0; i < network->node_count; i++) {
        const Node *node = &network->nodes[i];
        if (node->op == layer->nodes[0].op &&
            node_work(network, node).bytes == graph_work(layer).bytes &&
            node_work(network, node).macs == graph_work(layer).macs &&
            shape_equal(&node_output(network, node)->shape,
                        &node_output(layer, layer->nodes)->shape))
            return true;
    }
    return false;
}

static void each_layer_job_does_that_layers_work(void **state)
{
    (void)state;
    static const char *const NAMES[] = {"alexnet", "googlenet", "mobilenet_v2", "resnet50"};
    for (size_t i = 0; i < COUNT_OF(NAMES); i++) {
        CLEANUP(free) char *body = must_format("{'model':'%s','conv_method':'winograd'}", NAMES[i]);
        CLEANUP(free)
        char *suite = must_format("{'layers_of':%s,'sweep':{'layout':['nchw','nhwc']}}", body);
        CLEANUP(graph_free) Graph *network = NULL;
        job_free(job_built(body, BUILD_SHAPES, &network));
        CLEANUP(json_decref) json_t *jobs = expanded(suite);
        assert_true(json_array_size(jobs) > 20);
        for (size_t index = 0; index < json_array_size(jobs); index++) {
            CLEANUP(graph_free) Graph *layer = NULL;
            job_free(job_built_from(job_at(jobs, index), BUILD_SHAPES, &layer));
            assert_true(has_twin(network, layer));
        }
    }
}

#define LENET "{'job':{'model':'lenet'},"

static void mistakes_are_refused(void **state)
{
    (void)state;
    static const Refusal CASES[] = {
        {"{}", "", "exactly one"},
        {LENET "'jobs':[{}]}", "", "exactly one"},
        {"{'jobs':[]}", "/jobs", "list of 0"},
        {"{'jobs':[{},3]}", "/jobs/1", "got 3"},
        {LENET "'swep':{}}", "/swep", "\"sweep\""},
        {LENET "'op':'add'}", "/op", "layers_of"},
        {LENET "'repeat':0}", "/repeat", "got 0"},
        {LENET "'sweep':{'batch':[]}}", "/sweep/batch", "one or more"},
        {LENET "'sweep':{'batch':[1,0]}}", "/sweep/batch/1", "got 0"},
        {LENET "'sweep':{'measure.run':[1]}}", "/sweep/measure.run/0", "\"runs\""},
        {LENET "'sweep':{'model.x':[1]}}", "/sweep/model.x", "no member"},
        {LENET "'sweep':{'measure..runs':[1]}}", "/sweep/measure..runs", "empty"},
        {LENET "'sweep':{'batch':[1,2]},'repeat':60000}", "", "120000 jobs"},
        {"{'layers_of':{'model':'lenet','batch':0}}", "/layers_of/batch", "got 0"},
        {"{'layers_of':{'model':'lenet'},'op':'lrn'}", "/op", "no lrn layer"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        CLEANUP(json_decref) json_t *suite = quoted_json(CASES[i].body);
        CLEANUP(json_decref) json_t *jobs = NULL;
        bool dry_run;
        Error error;
        assert_error_is(&CASES[i], suite_expand(suite, NULL, &jobs, &dry_run, &error), &error);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sweep_runs_every_combination),
        cmocka_unit_test(a_list_keeps_each_jobs_place),
        cmocka_unit_test(layers_are_distinct_and_keep_the_run_options),
        cmocka_unit_test(each_layer_job_does_that_layers_work),
        cmocka_unit_test(mistakes_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
