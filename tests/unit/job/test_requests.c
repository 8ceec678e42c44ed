/* Requests written back, workload keys, A/B jobs and the graphs that jobs become. */
#include <string.h>

#include "tests/unit/job/job_support.h"

#include "formats/job/ck/programs.h"

static Digest workload_of(const char *text)
{
    CLEANUP(job_free) Job *job = job_built(text, BUILD_SHAPES, NULL);
    return job_workload(job, NULL);
}

static void assert_round_trip(const json_t *body)
{
    CLEANUP(job_free) Job *job = job_built_from(body, BUILD_SHAPES, NULL);
    CLEANUP(json_decref) json_t *request = job_request(job);
    CLEANUP(job_free) Job *again = job_built_from(request, BUILD_SHAPES, NULL);
    CLEANUP(json_decref) json_t *request_again = job_request(again);
    assert_true(json_equal(request, request_again));
    assert_string_equal(job_workload(job, NULL).hex, job_workload(again, NULL).hex);
    if (job->native) {
        CLEANUP(json_decref) json_t *native = job_native_request(job);
        assert_round_trip(native);
    }
}

static void every_example_round_trips(void **state)
{
    (void)state;
    CLEANUP(json_decref) json_t *catalogue = operators_json();
    CLEANUP(json_decref) json_t *networks = networks_json();
    json_array_extend(catalogue, networks);
    assert_true(json_array_size(catalogue) > 40);
    for (size_t i = 0; i < json_array_size(catalogue); i++)
        assert_round_trip(json_object_get(json_array_get(catalogue, i), "example"));
}

static void every_ck_program_round_trips(void **state)
{
    (void)state;
    for (const CkProgram *program = CK_PROGRAMS; program->name; program++) {
        CLEANUP(json_decref)
        json_t *body =
            quoted_json("{'ck':{'env':{'CK_IN_SHAPE_C':2,'CK_IN_SHAPE_H':'8','CK_IN_SHAPE_W':8.0,"
                        "'CK_OUT_SHAPE_C':2,'CK_OUT_SHAPE_H':4,'CK_OUT_SHAPE_W':16}}}");
        json_object_set_new(json_object_get(body, "ck"), "program", json_string(program->name));
        assert_round_trip(body);
    }
}

static void defaults_are_filled_in(void **state)
{
    (void)state;
    CLEANUP(job_free) Job *job = job_built("{'model':'MobileNet'}", BUILD_SHAPES, NULL);
    CLEANUP(json_decref) json_t *request = job_request(job);
    assert_json_is(request,
                   "{'model':'mobilenet','dtype':'f32','layout':'nhwc','batch':1,'seed':42,"
                   "'params':{'multiplier':1.0,'resolution':224},'tune':'quick',"
                   "'conv_method':'auto','storage':'auto',"
                   "'verify':true,'profile':false,'keep':false,'tags':[],"
                   "'measure':{'precision':0.01,'max_seconds':2.0,'transfers':false,"
                   "'pin_governor':false,'counters':false},'timeout_s':1800.0,'priority':0}");
}

#define ADD "{'op':'add','input':[2,2]"

static void workload_ignores_spelling_and_how_it_is_run(void **state)
{
    (void)state;
    static const char *const SAME[] = {
        "{'op':'ADD','input':['2',2.0],'dtype':'Float32','seed':'42','params':null}",
        "{'op':'add','input':[1,2],'batch':2,'params':{'activation':'none'}}",
        "{'op':'add','input':[2,2],'storage':'image'}",
        ADD ",'device':'cpu','tune':'full','measure':{'runs':3},'tags':'x','keep':true}",
        ADD ",'tensors':{'output':{'values':[1,2,3,4],'tolerance':9}}}",
    };
    static const char *const OTHER[] = {
        ADD ",'seed':1}",
        ADD ",'dtype':'f16'}",
        ADD ",'batch':3}",
        ADD ",'params':{'activation':'relu'}}",
        ADD ",'tensors':{'input':{'fill':1}}}",
    };
    Digest plain = workload_of(ADD "}");
    for (size_t i = 0; i < COUNT_OF(SAME); i++)
        assert_string_equal(workload_of(SAME[i]).hex, plain.hex);
    for (size_t i = 0; i < COUNT_OF(OTHER); i++)
        assert_string_not_equal(workload_of(OTHER[i]).hex, plain.hex);
    assert_string_equal(workload_of(ADD ",'tensors':{'input':{'values':[1,2,0.5,4]}}}").hex,
                        workload_of(ADD ",'tensors':{'input':{'values':['1',2.0,'.5',4]}}}").hex);
    assert_string_not_equal(workload_of("{'ck':{'program':'softmax-armcl-opencl'}}").hex,
                            workload_of("{'op':'softmax','input':[1,3],'layout':'nchw'}").hex);
}

static void workload_goes_by_a_files_content(void **state)
{
    (void)state;
    CLEANUP(json_decref)
    json_t *files = quoted_json("{'a':{'sha256':'11'},'b':{'sha256':'11'},'c':{'sha256':'22'}}");
    Digest keys[3];
    for (int i = 0; i < 3; i++) {
        CLEANUP(json_decref) json_t *body = json_pack("{s:s#}", "model", &"abc"[i], 1);
        CLEANUP(job_free) Job *job = NULL;
        Error error;
        assert_true(job_parse(body, &job, &error));
        keys[i] = job_workload(job, files);
    }
    assert_string_equal(keys[0].hex, keys[1].hex);
    assert_string_not_equal(keys[0].hex, keys[2].hex);
}

static void files_are_named_with_their_fields(void **state)
{
    (void)state;
    CLEANUP(json_decref)
    json_t *body = quoted_json(
        "{'model':'m','labels':'l','tensors':{'a/b':{'file':'t'}},'versus':{'model':'n'}}");
    CLEANUP(job_free) Job *job = NULL;
    Error error;
    assert_true(job_parse(body, &job, &error));
    CLEANUP(json_decref) json_t *names = job_file_names(job);
    assert_json_is(names,
                   "{'m':'/model','l':'/labels','t':'/tensors/a~1b/file','n':'/versus/model'}");
    job_fail_missing_file("mobilnet", "/model", &error);
    assert_non_null(strstr(error.detail, "\"mobilenet\""));
}

/* Side B must be the same whether it comes from the posted job or from the stored request. */
static void assert_side_b(const char *text, const char *expected)
{
    CLEANUP(job_free) Job *posted = job_built(text, BUILD_SHAPES, NULL);
    CLEANUP(json_decref) json_t *request = job_request(posted);
    assert_round_trip(request);
    CLEANUP(job_free) Job *stored = job_built_from(request, BUILD_SHAPES, NULL);
    Digest wanted = workload_of(expected);
    for (int i = 0; i < 2; i++) {
        CLEANUP(job_free) Job *side_b = NULL;
        Error error;
        assert_true(job_side_b(i ? stored : posted, &side_b, &error));
        assert_null(side_b->versus);
        assert_string_equal(job_workload(side_b, NULL).hex, wanted.hex);
    }
}

static void side_b_is_merged_over_the_job(void **state)
{
    (void)state;
    assert_side_b("{'op':'avg_pool2d','input':[1,4,4,2],'params':{'kernel':2},"
                  "'versus':{'op':'max_pool2d','params':{'stride':2}}}",
                  "{'op':'max_pool2d','input':[1,4,4,2],'params':{'kernel':2,'stride':2}}");
    assert_side_b("{'op':'relu','input':[1,4,5,2],'versus':{'layout':'nchw'}}",
                  "{'op':'relu','input':[1,2,4,5],'layout':'nchw'}");
    assert_side_b("{'model':'mobilenet','dtype':'f16','versus':{'model':'lenet'}}",
                  "{'model':'lenet','dtype':'f16'}");
    assert_side_b("{'ck':{'program':'conv-armcl-opencl'},"
                  "'versus':{'ck':{'program':'directconv-armcl-opencl-uint8'}}}",
                  "{'ck':{'program':'directconv-armcl-opencl-uint8'}}");
}

static const Tensor *tensor_named(const Graph *graph, const char *name)
{
    int index = job_find_tensor(graph, name);
    assert_int_not_equal(index, NO_TENSOR);
    return &graph->tensors[index];
}

static void nchw_values_become_logical(void **state)
{
    (void)state;
    CLEANUP(graph_free) Graph *graph = NULL;
    CLEANUP(job_free)
    Job *job = job_built(
        "{'op':'relu','layout':'nchw','input':[1,2,1,3],'tensors':{"
        "'input':{'values':[1,2,3,4,5,6]},'output':{'values':[7,8,9,10,11,12],'tolerance':0.5}}}",
        BUILD_DATA, &graph);
    assert_memory_equal(tensor_named(graph, "input")->data, ((float[]){1, 4, 2, 5, 3, 6}), 24);

    CLEANUP(free) void *expected = NULL;
    double tolerance;
    Error error;
    assert_true(job_expected_output(job, NULL, graph, &expected, &tolerance, &error));
    assert_memory_equal(expected, ((float[]){7, 10, 8, 11, 9, 12}), 24);
    assert_true(tolerance == 0.5);
}

static void partial_quantization_is_completed(void **state)
{
    (void)state;
    CLEANUP(graph_free) Graph *graph = NULL;
    CLEANUP(job_free)
    Job *job = job_built(
        "{'op':'conv2d','dtype':'uint8','input':[1,4,4,2],'params':{'filters':3,'kernel':1},"
        "'tensors':{'input':{'fill':9,'scale':0.5},'weights':{'scale':0.25},"
        "'output':{'zero_point':7}}}",
        BUILD_DATA, &graph);
    assert_int_equal(((uint8_t *)tensor_named(graph, "input")->data)[31], 9);
    assert_int_equal(tensor_named(graph, "input")->quant.zero_point, 0);
    assert_int_equal(tensor_named(graph, "weights")->quant.zero_point, 128);
    assert_int_equal(tensor_named(graph, "output")->quant.zero_point, 7);
    assert_true(tensor_named(graph, "output")->quant.scale > 0);
    assert_int_equal(job->kind, JOB_OP);
}

static void graph_inputs_take_their_role_from_their_reader(void **state)
{
    (void)state;
    CLEANUP(graph_free) Graph *graph = NULL;
    CLEANUP(job_free)
    Job *job = job_built(
        "{'layout':'nchw','dtype':'int8','batch':3,'graph':{'inputs':["
        "{'name':'x','shape':[1,4,8,9]},{'name':'w','shape':[1,3,3,8]},{'name':'b','shape':[8]}],"
        "'layers':[{'op':'depthwise_conv2d','inputs':['x','w','b']},"
        "{'name':'pw','op':'conv2d','params':{'filters':5,'kernel':1}},"
        "{'op':'reshape','params':{'shape':[1,210]}}]}}",
        BUILD_SHAPES, &graph);
    assert_string_equal(shape_text(&tensor_named(graph, "x")->shape).text, "[3,8,9,4]");
    assert_string_equal(shape_text(&tensor_named(graph, "w")->shape).text, "[1,3,3,8]");
    assert_int_equal(tensor_named(graph, "w")->role, ROLE_WEIGHTS);
    assert_int_equal(tensor_named(graph, "w")->kind, TENSOR_INPUT);
    assert_int_equal(tensor_named(graph, "b")->dtype, DTYPE_I32);
    assert_int_equal(tensor_named(graph, "pw/weights")->kind, TENSOR_CONSTANT);
    assert_string_equal(shape_text(&tensor_named(graph, "output")->shape).text, "[3,210]");
    assert_round_trip(job->body);
}

static void networks_have_their_published_work(void **state)
{
    (void)state;
    static const struct {
        const char *name;
        int64_t params, macs;
    } PUBLISHED[] = {
        {"alexnet", 60965224, 724406816},     {"googlenet", 6998552, 1582671872},
        {"lenet", 431080, 2293000},           {"mobilenet", 4222057, 568741376},
        {"mobilenet_v2", 3489097, 300775552}, {"resnet50", 25530472, 4089184256},
        {"squeezenet", 1248424, 818924576},   {"squeezenet11", 1235496, 349151936},
        {"vgg16", 138357544, 15470264320},    {"vgg19", 143667240, 19632062464},
    };
    for (size_t i = 0; i < COUNT_OF(PUBLISHED); i++) {
        for (int dtype = DTYPE_F32; dtype <= DTYPE_QASYMM8_SIGNED; dtype++) {
            int batch = 1 + dtype;
            CLEANUP(json_decref)
            json_t *body =
                json_pack("{s:s,s:s,s:i,s:s}", "model", PUBLISHED[i].name, "dtype",
                          dtype_name(dtype), "batch", batch, "layout", dtype % 2 ? "nchw" : "nhwc");
            CLEANUP(graph_free) Graph *graph = NULL;
            job_free(job_built_from(body, BUILD_SHAPES, &graph));
            assert_int_equal(graph_work(graph).params, PUBLISHED[i].params);
            assert_int_equal(graph_work(graph).macs, PUBLISHED[i].macs * batch);
            assert_int_equal(tensor_named(graph, "output")->shape.dims[0], batch);
            for (int index = 0; index < graph->tensor_count; index++)
                assert_int_equal(graph_find_tensor(graph, graph->tensors[index].name), index);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_example_round_trips),
        cmocka_unit_test(every_ck_program_round_trips),
        cmocka_unit_test(defaults_are_filled_in),
        cmocka_unit_test(workload_ignores_spelling_and_how_it_is_run),
        cmocka_unit_test(workload_goes_by_a_files_content),
        cmocka_unit_test(files_are_named_with_their_fields),
        cmocka_unit_test(side_b_is_merged_over_the_job),
        cmocka_unit_test(nchw_values_become_logical),
        cmocka_unit_test(partial_quantization_is_completed),
        cmocka_unit_test(graph_inputs_take_their_role_from_their_reader),
        cmocka_unit_test(networks_have_their_published_work),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
