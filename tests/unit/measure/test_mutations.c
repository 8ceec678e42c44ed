/* A kernel that writes zeros, drops a term, ignores an option or skips a fused node fails
 * verification, for every operator, type and kind of fused step. The reference plays the faulty
 * kernel. */
#include <math.h>
#include <string.h>

#include "kernels/program/program.h"
#include "ops/verify.h"
#include "tests/unit/job/job_support.h"
#include "tests/unit/passes/sketch.h"

typedef struct {
    Graph *graph;
    Subgraph nodes;
    const Tensor *output;
    Expected expected;
    const char *job;
    int caught, missed;
} Suspect;

static bool read_tensor(void *graph, int index, void *ret, Error *error)
{
    (void)error;
    const Tensor *tensor = &((Graph *)graph)->tensors[index];
    memcpy(ret, tensor->data, tensor_bytes(tensor));
    return true;
}

static Expected evaluate(const Suspect *suspect)
{
    Expected expected = {0};
    assert_succeeds(expect_nodes(&suspect->nodes, read_tensor, suspect->graph, &expected, &error));
    return expected;
}

/* A fault that changes no bit is no fault. */
static void judge(Suspect *suspect, const void *actual, const char *fault, const char *of)
{
    if (memcmp(actual, suspect->expected.values, tensor_bytes(suspect->output)) == 0)
        return;
    bool passed = compare_tensors(suspect->output, &suspect->expected, 0, actual).passed;
    if (passed)
        print_error("%s of %s passes in %s %s\n", fault, of, dtype_name(suspect->output->dtype),
                    suspect->job);
    suspect->missed += passed;
    suspect->caught += !passed;
}

static void judge_graph(Suspect *suspect, const char *fault, const char *of)
{
    Expected faulty = evaluate(suspect);
    judge(suspect, faulty.values, fault, of);
    expected_done(&faulty);
}

/* The least that a kernel can lose is one element of one operand. */
static void drop_a_term(Suspect *suspect, Tensor *operand)
{
    int64_t largest = 0;
    for (int64_t i = 0; i < shape_elements(&operand->shape); i++)
        if (element_get(operand->dtype, operand->data, i) >
            element_get(operand->dtype, operand->data, largest))
            largest = i;
    double value = element_get(operand->dtype, operand->data, largest);
    element_set(operand->dtype, operand->data, largest, 0);
    judge_graph(suspect, "losing a term", operand->name);
    element_set(operand->dtype, operand->data, largest, value);
}

/* Of the flags that are set, those that leave the output's shape alone. */
static void ignore_options(Suspect *suspect, Node *node)
{
    for (const Field *field = node->op->fields; field->name; field++) {
        bool *flag = (bool *)((char *)&node->params + field->offset);
        if (field->type != &field_bool || !*flag)
            continue;
        *flag = false;
        Tensor output;
        Error refusal;
        if (node_infer_again(suspect->graph, node, &output, &refusal) &&
            shape_equal(&output.shape, &node_output(suspect->graph, node)->shape))
            judge_graph(suspect, "ignoring the flag", field->name);
        *flag = true;
    }
}

/* A kernel whose vectors do not divide a row may leave its end as poison. */
static void skip_the_end(Suspect *suspect)
{
    size_t bytes = tensor_bytes(suspect->output), size = dtype_size(suspect->output->dtype);
    CLEANUP(free) uint8_t *actual = must_calloc(bytes, 1);
    memcpy(actual, suspect->expected.values, bytes);
    memset(actual + bytes - size, dtype_is_float(suspect->output->dtype) ? 0xff : 0xa5, size);
    judge(suspect, actual, "skipping the end", suspect->output->name);
    if (dtype_is_float(suspect->output->dtype) || suspect->expected.bounds)
        return;
    memcpy(actual, suspect->expected.values, bytes);
    actual[bytes - size] ^= 1;
    judge(suspect, actual, "the lowest bit", suspect->output->name);
}

static void skip_node(Suspect *suspect, Node *node)
{
    Node whole = *node;
    node->params.activation = ACTIVATION_NONE;
    judge_graph(suspect, "skipping the activation", node->name);
    for (int slot = 0; slot < whole.input_count && whole.op->kind == KIND_ELEMENT_WISE; slot++) {
        const Tensor *input = node_input(suspect->graph, &whole, slot);
        const Tensor *output = node_output(suspect->graph, &whole);
        *node = (Node){whole.name, &op_reshape, .inputs = {whole.inputs[slot]}, 1,
                       .output = whole.output};
        if (input->dtype == output->dtype && shape_equal(&input->shape, &output->shape))
            judge_graph(suspect, "skipping all", node->name);
    }
    *node = whole;
}

static int check_step(Graph *graph, const Step *step, const char *job)
{
    const Tensor *output = &graph->tensors[step->output];
    Summation loosest = output->dtype == DTYPE_F16 ? SUM_IN_HALF : SUM_BY_WINOGRAD;
    if (graph->nodes[step->root].op == &op_packed_matmul)
        loosest = SUM_OF_CODES;
    Suspect suspect = {graph, {graph, step->nodes, step->node_count, loosest}, output, .job = job};
    suspect.expected = evaluate(&suspect);
    CLEANUP(free) void *zeros = must_calloc(tensor_bytes(output), 1);
    judge(&suspect, zeros, "zeroing all", output->name);
    skip_the_end(&suspect);
    for (int i = 0; i < step->node_count; i++) {
        Node *node = &graph->nodes[step->nodes[i]];
        skip_node(&suspect, node);
        ignore_options(&suspect, node);
        for (int slot = 0; slot < node->input_count; slot++)
            if (node->inputs[slot] != NO_TENSOR)
                drop_a_term(&suspect, &graph->tensors[node->inputs[slot]]);
    }
    expected_done(&suspect.expected);
    assert_true(suspect.caught > 0);
    return suspect.missed;
}

/* Gives the number of faults that passed, or -1 if the job is refused. */
static int check_body(json_t *body, const char *text)
{
    CLEANUP(job_free) Job *job = NULL;
    CLEANUP(graph_free) Graph *graph = NULL;
    Error refusal;
    if (!job_parse(body, &job, &refusal) ||
        !job_build(job, NULL, BUILD_DATA, &NEVER_CANCELLED, &graph, &refusal))
        return -1;
    sketch_evaluate(graph);
    Program program = program_lower(graph);
    assert_int_equal(program.step_count, 1);
    int missed = check_step(graph, &program.steps[0], text);
    program_done(&program);
    return missed;
}

/* In every type that the job can have. */
static int check_job(const char *text)
{
    int missed = 0, types = 0;
    for (DType dtype = DTYPE_F32; dtype <= DTYPE_QASYMM8_SIGNED; dtype++) {
        CLEANUP(json_decref) json_t *body = quoted_json(text);
        if (!json_object_get(body, "dtype"))
            json_object_set_new(body, "dtype", json_string(dtype_name(dtype)));
        else if (dtype != DTYPE_F32)
            break;
        int passed = check_body(body, text);
        missed += MAX(passed, 0);
        types += passed >= 0;
    }
    if (types == 0)
        print_error("%s is refused in every type\n", text);
    return missed + (types == 0);
}

static void every_operator_is_checked_tightly(void **state)
{
    (void)state;
    int missed = 0;
    for (const Operator *const *op = OPERATORS; *op; op++)
        missed += check_job((*op)->example);
    assert_int_equal(missed, 0);
}

/* An operator's example as a graph, which alone can have inputs of these types. */
static json_t *example_in(const Operator *op, DType dtype)
{
    CLEANUP(json_decref) json_t *example = quoted_json(op->example);
    json_t *inputs = json_array(), *names = json_array();
    for (int slot = 0; slot < op->min_inputs; slot++) {
        bool indexes = operator_use(op, slot) == USE_INDEX;
        DType own = indexes ? DTYPE_I32 : slot == 2 ? DTYPE_BOOL : dtype;
        json_t *name = json_sprintf("x%d", slot);
        json_t *shape = indexes && op == &op_gather
                            ? quoted_json("[5]")
                            : json_incref(json_object_get(example, "input"));
        json_array_append_new(inputs, json_pack("{s:O,s:o,s:s,s:[i,i]}", "name", name, "shape",
                                                shape, "dtype", dtype_name(own), "range", 0,
                                                own == DTYPE_BOOL ? 1 : 99));
        json_array_append_new(names, name);
    }
    return json_pack("{s:{s:o,s:[{s:s,s:o,s:O*}]}}", "graph", "inputs", inputs, "layers", "op",
                     op->name, "inputs", names, "params", json_object_get(example, "params"));
}

static void integers_and_bools_are_checked_exactly(void **state)
{
    (void)state;
    for (DType dtype = DTYPE_I32; dtype <= DTYPE_BOOL; dtype++) {
        int accepted = 0;
        for (const Operator *const *op = OPERATORS; *op; op++) {
            CLEANUP(json_decref) json_t *body = example_in(*op, dtype);
            int missed = check_body(body, (*op)->name);
            assert_true(missed <= 0);
            accepted += missed == 0;
        }
        assert_true(accepted >= 20);
    }
    assert_int_equal(
        check_job("{'dtype':'f32','graph':{'inputs':[{'name':'x','shape':[9],'dtype':'i64',"
                  "'range':[1e9,2e9]}],'layers':[{'op':'square'}]}}"),
        0);
}

static void every_option_is_checked_tightly(void **state)
{
    (void)state;
    static const char *const JOBS[] = {
        "{'op':'attention','input':[2,70,16],'params':{'causal':true}}",
        "{'op':'attention','input':[2,70,16],'params':{'masked':true,'scale':2}}",
        ("{'op':'attention','input':[1,1,64],'tensors':{'keys':{'shape':[1,1024,64]},"
         "'values':{'shape':[1,1024,8]}}}"),
        "{'op':'cached_attention','input':[3,4,16],'params':{'context':9,'interleaved':true}}",
        "{'op':'cache_append','input':[3,4,16],'params':{'context':9,'interleaved':true}}",
        "{'op':'block_matmul','input':[3,200],'params':{'n':9,'bits':8,'block':16}}",
        "{'op':'packed_matmul','input':[3,512],'params':{'n':9,'type':'q6_k'}}",
        "{'op':'layer_norm','input':[2,4096],'tensors':{'input':{'range':[99,101]}}}",
        "{'op':'cumsum','input':[3,900],'params':{'exclusive':true,'reverse':true}}",
        "{'op':'top_k','input':[3,90],'params':{'k':4,'smallest':true}}",
        "{'op':'arg_min','input':[9,900],'params':{'last_on_tie':true}}",
        "{'op':'resize_bicubic','input':[1,5,5,3],'params':{'size':9,'exclude_outside':true}}",
    };
    int missed = 0;
    for (size_t i = 0; i < COUNT_OF(JOBS); i++)
        missed += check_job(JOBS[i]);
    assert_int_equal(missed, 0);
}

static void every_fused_step_is_checked_tightly(void **state)
{
    (void)state;
    static const char *const ROOTS[] = {
        "{'op':'conv2d','name':'r','params':{'filters':24,'kernel':3,'pad':1}}",
        "{'op':'depthwise_conv2d','name':'r','params':{'kernel':3,'pad':1}}",
        "{'op':'avg_pool2d','name':'r','params':{'kernel':3,'stride':1,'pad':1}}",
        "{'op':'resize_bilinear','name':'r','params':{'size':[9,9]}}",
        "{'op':'mean','name':'r','params':{'keep_dims':true}}",
        "{'op':'fully_connected','name':'r','params':{'units':24}}",
        "{'op':'leaky_relu','name':'r'}",
        "{'op':'resize_bicubic','name':'r','params':{'size':[9,9]}}",
        "{'op':'layer_norm','name':'r'}",
        "{'op':'rms_norm','name':'r'}",
        "{'op':'group_norm','name':'r','params':{'groups':3}}",
        "{'op':'instance_norm','name':'r'}",
        "{'op':'reduce_sum','name':'r'}",
        "{'op':'reduce_min','name':'r'}",
        "{'op':'cumsum','name':'r'}",
        "{'op':'attention','name':'r','inputs':['x','x','x']}",
    };
    static const char *const TAILS[] = {
        "{'op':'relu'}",
        "{'op':'hard_swish'}",
        "{'op':'gelu'}",
        "{'op':'logistic','name':'s'},{'op':'mul','inputs':['r','s']}",
        "{'op':'logistic','name':'t'},{'op':'add','inputs':['r','t']},{'op':'leaky_relu'}",
    };
    int missed = 0;
    for (size_t i = 0; i < COUNT_OF(ROOTS) * COUNT_OF(TAILS); i++) {
        CLEANUP(free)
        char *job =
            must_format("{'graph':{'inputs':[{'name':'x','shape':[2,6,6,24]}],'layers':[%s,%s]}}",
                        ROOTS[i / COUNT_OF(TAILS)], TAILS[i % COUNT_OF(TAILS)]);
        missed += check_job(job);
    }
    missed +=
        check_job("{'dtype':'f16','graph':{'inputs':[{'name':'x','shape':[1,6,6,24]},"
                  "{'name':'g','shape':[1,1,1,24]}],'layers':[{'op':'mul','inputs':['x','g']},"
                  "{'op':'relu'},{'op':'conv2d','params':{'filters':8,'kernel':1}}]}}");
    assert_int_equal(missed, 0);
}

static void every_head_is_checked_tightly(void **state)
{
    (void)state;
    static const char *const ROOTS[] = {
        "'layer_norm'",
        "'rms_norm'",
        "'instance_norm'",
        "'reduce_sum'",
        "'reduce_max'",
        "'cumsum'",
        "'resize_bicubic','params':{'size':9}",
        "'block_matmul','params':{'n':8,'block':8}",
    };
    int missed = 0;
    for (size_t i = 0; i < 2 * COUNT_OF(ROOTS); i++) {
        CLEANUP(free)
        char *job = must_format("{'dtype':'%s','graph':{'inputs':[{'name':'x','shape':[2,6,6,24]},"
                                "{'name':'y','shape':[6,24]}],'layers':["
                                "{'op':'add','inputs':['x','y']},{'op':%s}]}}",
                                i % 2 ? "f16" : "f32", ROOTS[i / 2]);
        missed += check_job(job);
    }
    assert_int_equal(missed, 0);
}

static void a_large_input_does_not_excuse_a_small_output(void **state)
{
    (void)state;
    assert_int_equal(check_job("{'op':'mul','dtype':'f32','input':[1,8,8,8],'tensors':{"
                               "'input':{'range':[50,100]},'input2':{'range':[1e-8,3e-8]}}}"),
                     0);
    assert_int_equal(check_job("{'op':'logistic','dtype':'f32','input':[1,8,8,8],"
                               "'tensors':{'input':{'range':[-5e6,5e6]}}}"),
                     0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_operator_is_checked_tightly),
        cmocka_unit_test(integers_and_bools_are_checked_exactly),
        cmocka_unit_test(every_option_is_checked_tightly),
        cmocka_unit_test(every_fused_step_is_checked_tightly),
        cmocka_unit_test(every_head_is_checked_tightly),
        cmocka_unit_test(a_large_input_does_not_excuse_a_small_output),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
