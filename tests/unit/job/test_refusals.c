/* A wrong job is refused without generating data, at the right field and with its cause. */
#include "tests/unit/job/job_support.h"

#define POOL "{'op':'max_pool2d','input':[1,2,2,1],'params':{'kernel':2},"
#define CONV "{'op':'conv2d','input':[1,4,4,2],'params':{'filters':2,'kernel':1},"

static void fields(void **state)
{
    (void)state;
    static const Refusal CASES[] = {
        {"[]", "", "JSON object"},
        {"{}", "", "one of op, model, graph and ck"},
        {"{'op':'add','model':'lenet'}", "/model", "op and model"},
        {"{'op':'conv2','input':[1]}", "/op", "conv2d"},
        {"{'op':'add'}", "/input", "needs \"input\""},
        {POOL "'dtyp':'f32'}", "/dtyp", "\"dtype\""},
        {POOL "'dtype':'f64'}", "/dtype", "f64"},
        {POOL "'seed':-1}", "/seed", "-1"},
        {POOL "'batch':0}", "/batch", "got 0"},
        {POOL "'measure':{'runs':1000001}}", "/measure/runs", "1000000"},
        {POOL "'measure':{'runs':3,'duration_s':1}}", "/measure/duration_s", "not both"},
        {POOL "'measure':{'duration_s':9},'timeout_s':5}", "/measure/duration_s", "timeout_s"},
        {POOL "'tags':['a',7]}", "/tags/1", "got 7"},
        {POOL "'device':''}", "/device", "empty"},
        {POOL "'preprocess':{'bgr':true}}", "/preprocess", "image"},
        {POOL "'image':'a','preprocess':{'mean':[1,2]}}", "/preprocess/mean", "list of 2"},
        {POOL "'versus':{'device':'cpu'}}", "/versus/device", "both sides"},
        {POOL "'versus':{'params':{'kernel':3}}}", "/versus/params/kernel", "3"},
        {"{'model':'lenet','params':{'multiplier':1}}", "/params/multiplier", "unknown"},
        {"{'model':'mobilenet','params':{'resolution':8}}", "/params/resolution", "got 8"},
        {"{'model':'lenet','input':[1,32,32,1]}", "/input", "[1,28,28,1]"},
        {"{'model':'vgg16','batch':4096}", "/batch", "conv1_1"},
        {"{'model':'a.tflite','params':{'a':1}}", "/params", "built-in"},
    };
    assert_jobs_refused(CASES, COUNT_OF(CASES));
}

static void shapes(void **state)
{
    (void)state;
    static const Refusal CASES[] = {
        {"{'op':'relu','input':[1,0,4,4]}", "/input/1", "0"},
        {"{'op':'relu','input':[1,4,-4,4]}", "/input/2", "-4"},
        {"{'op':'relu','input':[65536,65536,65536,65536]}", "/input", "elements"},
        {"{'op':'relu','input':[1,65536],'batch':65536}", "/batch", "elements"},
        {"{'op':'relu','input':[7],'batch':2}", "/batch", "no batch axis"},
        {"{'op':'max_pool2d','input':[4,4],'params':{'kernel':2}}", "/input", "4 dimensions"},
        {"{'op':'max_pool2d','input':[1,2,2,1],'params':{'kernel':3}}", "/params/kernel", "3"},
        {"{'op':'conv2d','input':[1,4,4,2],'params':{'kernel':1}}", "/params/filters", "required"},
        {"{'op':'conv2d','input':[1,4,4,2],'params':{'strid':1}}", "/params/strid", "\"stride\""},
        {"{'op':'fully_connected','input':[1,1000000],'params':{'units':1000000}}", "/params",
         "weights"},
        {CONV "'conv_method':'winograd'}", "/conv_method", "1x1 kernel"},
    };
    assert_jobs_refused(CASES, COUNT_OF(CASES));
}

static void tensors(void **state)
{
    (void)state;
    static const Refusal CASES[] = {
        {POOL "'tensors':{'input':{'values':[1,2,3]}}}", "/tensors/input/values", "expected 4"},
        {POOL "'tensors':{'input':{'values':[1,2,'x',4]}}}", "/tensors/input/values/2", "\"x\""},
        {POOL "'tensors':{'input':{'values':[[1,2],[3,4]]}}}", "/tensors/input/values/0", "flat"},
        {POOL "'tensors':{'input':{'fill':1,'range':[0,1]}}}", "/tensors/input", "only one"},
        {POOL "'tensors':{'input':{'range':[2,1]}}}", "/tensors/input/range", "above"},
        {POOL "'tensors':{'input':{'fill':1e39}}}", "/tensors/input/fill", "too large for f32"},
        {POOL "'tensors':{'input':{'scale':1}}}", "/tensors/input/scale", "8-bit"},
        {POOL "'tensors':{'input':{'shape':[4]}}}", "/tensors/input/shape", "[1,2,2,1]"},
        {POOL "'tensors':{'in/put':{}}}", "/tensors/in~1put", "\"input\""},
        {POOL "'tensors':{'weights':{'fill':1}}}", "/tensors/weights", "no tensor"},
        {POOL "'tensors':{'output':{'fill':1}}}", "/tensors/output/fill", "computed"},
        {POOL "'tensors':{'output':{'values':[1,2]}}}", "/tensors/output/values", "expected 1"},
        {POOL "'tensors':{'output':{'tolerance':1}}}", "/tensors/output/tolerance", "expected"},
        {POOL "'dtype':'f16','tensors':{'input':{'fill':70000}}}", "/tensors/input/fill", "f16"},
        {POOL "'dtype':'uint8','tensors':{'input':{'values':[1,256,3,4]}}}",
         "/tensors/input/values/1", "0 to 255"},
        {POOL "'dtype':'int8','tensors':{'input':{'fill':0.5}}}", "/tensors/input/fill", "whole"},
        {POOL "'dtype':'int8','tensors':{'input':{'zero_point':128}}}", "/tensors/input/zero_point",
         "-128 to 127"},
        {POOL "'dtype':'uint8','tensors':{'input':{'scale':0}}}", "/tensors/input/scale",
         "above 0"},
        {POOL "'dtype':'uint8','tensors':{'output':{'scale':2},'input':{'scale':1}}}",
         "/tensors/output/scale", "keeps its input's"},
        {"{'op':'softmax','input':[1,4],'dtype':'uint8','tensors':{'output':{'scale':1}}}",
         "/tensors/output/scale", "0.00390625"},
        {CONV "'dtype':'int8','tensors':{'weights':{'scale':[1,2,3]}}}", "/tensors/weights/scale",
         "2 output channels"},
        {CONV "'dtype':'int8','tensors':{'input':{'scale':[1,2]}}}", "/tensors/input/scale",
         "only weights"},
        {CONV "'dtype':'int8','tensors':{'bias':{'scale':1}}}", "/tensors/bias/scale", "int32"},
    };
    assert_jobs_refused(CASES, COUNT_OF(CASES));
}

#define X "{'name':'x','shape':[1,4,4,2]}"
#define GRAPH(layers) "{'graph':{'inputs':[" X "],'layers':[" layers "]}}"

static void graphs(void **state)
{
    (void)state;
    static const Refusal CASES[] = {
        {"{'graph':{'inputs':[" X "]}}", "/graph/layers", "required"},
        {GRAPH(""), "/graph/layers", "1 to 4096"},
        {GRAPH("{'op':'reul'}"), "/graph/layers/0/op", "relu"},
        {GRAPH("{'op':'relu','name':'x'}"), "/graph/layers/0/name", "twice"},
        {GRAPH("{'op':'relu','name':'a','inputs':['a']}"), "/graph/layers/0/inputs/0", "earlier"},
        {GRAPH("{'op':'relu','inputs':['x','x']}"), "/graph/layers/0/inputs", "list of 2"},
        {GRAPH("{'op':'add'}"), "/graph/layers/0", "2 inputs"},
        {GRAPH("{'op':'relu'},{'op':'max_pool2d','params':{'kernel':5}}"),
         "/graph/layers/1/params/kernel", "max_pool2d_1"},
        {GRAPH("{'op':'conv2d','inputs':['x','x']}"), "/graph/layers/0/inputs/1", "both"},
        {"{'graph':{'inputs':[" X "],'layers':[{'op':'relu'}],'outputs':['x']}}",
         "/graph/outputs/0", "not a layer"},
        {"{'graph':{'inputs':[{'name':'x'}],'layers':[{'op':'relu'}]}}", "/graph/inputs/0/shape",
         "needs a shape"},
        {"{'graph':{'inputs':[" X ",{'name':'w','shape':[2]}],'layers':[{'op':'relu'}]}}",
         "/graph/inputs/1/name", "no layer reads"},
        {"{'graph':{'inputs':[" X "],'constants':[{'name':'c','shape':[2],'values':[1]}],"
         "'layers':[{'op':'add','inputs':['x','c']}]}}",
         "/graph/constants/0/values", "expected 2"},
        {"{'graph':{'inputs':[" X ",{'name':'w','shape':[3,1,1,5]}],"
         "'layers':[{'op':'conv2d','inputs':['x','w']}]}}",
         "/graph/layers/0", "5 channels"},
    };
    assert_jobs_refused(CASES, COUNT_OF(CASES));
}

#define CK(program, env) "{'ck':{'program':'" program "','env':{" env "}}"

static void ck_jobs(void **state)
{
    (void)state;
    static const Refusal CASES[] = {
        {CK("softmax-armcl", "") "}", "/ck/program", "softmax-armcl-opencl"},
        {CK("lstm", "'SEED':1") "}", "/ck/env/SEED", "CK_SEED"},
        {CK("conv-armcl-opencl", "'CK_IN_SHAPE_C':'3x'") "}", "/ck/env/CK_IN_SHAPE_C", "\"3x\""},
        {CK("conv-armcl-opencl", "'CK_CONV_KERNEL':9") "}", "/ck/env/CK_CONV_KERNEL", "larger"},
        {CK("conv-armcl-opencl-uint8", "'CK_IN_WEIGHTS_CONST_VALUE':256") "}",
         "/ck/env/CK_IN_WEIGHTS_CONST_VALUE", "0 to 255"},
        {CK("winogradconv-armcl-opencl", "'CK_CONV_STRIDE':2") "}", "/ck", "stride 2x2"},
        {CK("reshape-armcl-opencl", "") "}", "/ck/env/CK_OUT_SHAPE_C", "differ"},
        {CK("resizebilinear-armcl-opencl", "'CK_OUT_SHAPE_C':2") "}", "/ck/env/CK_OUT_SHAPE_C",
         "3"},
        {CK("benchmark-armcl-opencl", "'CK_NETWORK':'resnet'") "}", "/ck/env/CK_NETWORK", "vgg16"},
        {CK("benchmark-armcl-opencl", "'CK_LOWER_BOUND':2") "}", "/ck/env/CK_LOWER_BOUND", "above"},
        {CK("lstm", "'CK_SEED':1") ",'seed':2}", "/seed", "CK_SEED"},
        {CK("lstm", "") ",'input':[1,1,1]}", "/input", "variables"},
        {CK("conv-armcl-opencl", "'CK_DATA_LAYOUT':'NCHW'") ",'layout':'nhwc'}", "/layout", "NCHW"},
        {CK("conv-armcl-opencl", "'CK_IN_SHAPE_N':2") ",'batch':1}", "/batch", "CK_IN_SHAPE_N"},
        {CK("conv-armcl-opencl", "") ",'dtype':'uint8'}", "/dtype", "contradicts"},
        {CK("conv-armcl-opencl", "") ",'conv_method':'direct'}", "/conv_method", "contradicts"},
        {CK("conv-armcl-opencl", "'CK_LWS_TUNER_TYPE':'NONE'") ",'tune':'full'}", "/tune", "NONE"},
    };
    assert_jobs_refused(CASES, COUNT_OF(CASES));
}

static void too_many_tags(void **state)
{
    (void)state;
    CLEANUP(json_decref) json_t *body = quoted_json("{'model':'lenet','tags':[]}");
    for (int i = 0; i <= MAX_TAGS; i++)
        json_array_append_new(json_object_get(body, "tags"), json_string("tag"));
    CLEANUP(job_free) Job *job = NULL;
    Error error;
    assert_error_is(&(Refusal){"65 tags", "/tags", "limit of 64"}, job_parse(body, &job, &error),
                    &error);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fields), cmocka_unit_test(shapes),  cmocka_unit_test(tensors),
        cmocka_unit_test(graphs), cmocka_unit_test(ck_jobs), cmocka_unit_test(too_many_tags),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
