#include "formats/job/ck/ck.h"

#include <string.h>

#include "base/text.h"
#include "formats/job/build/build.h"
#include "formats/job/ck/programs.h"
#include "formats/job/ck/random.h"

typedef struct {
    const char *program;
    json_t *env;
} CkForm;

static json_t *program_schema(const Field *field)
{
    (void)field;
    json_t *names = json_array();
    for (const CkProgram *program = CK_PROGRAMS; program->name; program++)
        json_array_append_new(names, json_string(program->name));
    return json_pack("{s:s,s:o}", "type", "string", "enum", names);
}

static const Field CK_FIELDS[] = {
    {"program", &field_string, offsetof(CkForm, program), "Its name in ck-nntest.",
     .required = true},
    {"env", JSON_WITH_SCHEMA(any_object_schema), offsetof(CkForm, env),
     "CK_* variables, as numbers or strings."},
    {NULL},
};

json_t *ck_schema(const Field *field)
{
    json_t *schema = fields_schema(CK_FIELDS);
    CLEANUP(json_decref) json_t *names = program_schema(field);
    json_object_update(json_object_get(json_object_get(schema, "properties"), "program"), names);
    return schema;
}

static const CkProgram *program_named(const char *name)
{
    for (const CkProgram *program = CK_PROGRAMS; program->name; program++)
        if (strcasecmp(program->name, name) == 0)
            return program;
    return NULL;
}

static bool fail_unknown_program(const char *name, Error *error)
{
    CLEANUP(free) const char **names = NULL;
    size_t count = 0;
    for (const CkProgram *program = CK_PROGRAMS; program->name; program++)
        *APPEND(names, count) = program->name;
    return fail_at(error, ERROR_INVALID, "/ck/program",
                   "unknown program \"%.100s\"; did you mean \"%s\"?", name,
                   nearest_name(name, names, count));
}

/* A job's field and a variable, or the program, can say the same thing. */
typedef struct {
    const Job *job;
    const CkProgram *program;
    const json_t *env;
    Error *error;
} Agreement;

static bool fail_contradiction(const Agreement *agreement, const char *field, const char *variable)
{
    ValueText given = value_text(json_object_get(agreement->job->body, field));
    if (variable)
        error_set(agreement->error, ERROR_INVALID, "", "%s %s contradicts %s, which is %s", field,
                  given.text, variable, value_text(json_object_get(agreement->env, variable)).text);
    else
        error_set(agreement->error, ERROR_INVALID, "", "%s %s contradicts the program %s", field,
                  given.text, agreement->program->name);
    return fail_under(agreement->error, "/%s", field);
}

/* Sets `*value` from the field unless the variable is given; a NULL variable means that the
 * program itself has decided. */
static bool agree(const Agreement *agreement, const char *field, int64_t from_field,
                  const char *variable, int32_t *value)
{
    if (!member_given(agreement->job->body, field) || from_field == *value)
        return true;
    if (!variable || member_given(agreement->env, variable))
        return fail_contradiction(agreement, field, variable);
    *value = (int32_t)from_field;
    return true;
}

static bool agree_on_tuning(const Agreement *agreement, CkTuner tuner, TuneMode *tune)
{
    static const char VARIABLE[] = "CK_LWS_TUNER_TYPE";
    if (!member_given(agreement->env, VARIABLE))
        return true;
    bool measures = tuner == TUNER_DEFAULT || tuner == TUNER_CUSTOM;
    if (!member_given(agreement->job->body, "tune"))
        *tune = measures ? TUNE_QUICK : TUNE_OFF;
    return measures == (*tune == TUNE_QUICK || *tune == TUNE_FULL) ||
           fail_contradiction(agreement, "tune", VARIABLE);
}

static bool settle_fields(Job *job, const CkProgram *program, const json_t *env, CkVariables *v,
                          Error *error)
{
    if (job->seed > INT32_MAX)
        return fail_at(error, ERROR_INVALID, "/seed", "a ck job's seed is at most %d", INT32_MAX);
    const Agreement agreement = {job, program, env, error};
    bool is_network = strstr(program->variables, "DATATYPE");
    CLEANUP(free)
    char *batch_variable =
        program->batch_variable ? must_format("CK_%s", program->batch_variable) : NULL;

    int32_t layout = member_given(env, "CK_DATA_LAYOUT") ? (int32_t)v->layout : LAYOUT_NCHW;
    int32_t dtype = program->is_uint8 ? DTYPE_QASYMM8 : (int32_t)v->dtype;
    int32_t method = is_network ? (int32_t)v->conv_method : (int32_t)program->conv_method;
    v->seed = member_given(env, "CK_SEED") ? v->seed : (int32_t)job->seed;
    if (!agree(&agreement, "seed", job->seed, "CK_SEED", &v->seed) ||
        !agree(&agreement, "layout", job->layout, "CK_DATA_LAYOUT", &layout) ||
        !agree(&agreement, "batch", job->batch, batch_variable, &v->batch) ||
        !agree(&agreement, "dtype", job->dtype, is_network ? "CK_DATATYPE" : NULL, &dtype) ||
        (job->conv_method != CONV_AUTO &&
         !agree(&agreement, "conv_method", job->conv_method,
                is_network ? "CK_CONVOLUTION_METHOD" : NULL, &method)) ||
        !agree_on_tuning(&agreement, v->tuner, &job->tune))
        return false;
    job->seed = v->seed;
    job->batch = v->batch;
    job->layout = v->layout = (Layout)layout;
    job->dtype = v->dtype = (DType)dtype;
    job->conv_method = (ConvMethod)method;
    job->byte_order = program->dumps_nhwc ? LAYOUT_NHWC : LAYOUT_NCHW;
    return true;
}

/* The job's own `tensors` replace the program's data, but keep its quantization. */
static void add_own_tensors(const Job *job, const CkProgram *program, const CkVariables *v,
                            json_t *native)
{
    const char *name;
    json_t *own;
    json_object_foreach (job->tensors, name, own) {
        if (!member_given(native, "tensors"))
            json_object_set_new(native, "tensors", json_object());
        json_t *tensors = json_object_get(native, "tensors");
        json_t *preset = json_object_get(tensors, name);
        TensorSpec spec = tensor_spec_of(own);
        if (tensor_spec_source(&spec)) {
            json_object_del(preset, "fill");
            json_object_del(preset, "range");
        }
        json_t *merged = merge_patch(preset, own);
        if (strcmp(name, "output") == 0 && tensor_spec_source(&spec) && spec.tolerance < 0)
            json_object_set_new(merged, "tolerance",
                                json_real(v->threshold >= 0   ? v->threshold
                                          : program->is_uint8 ? 1
                                                              : 0.001));
        json_object_set_new(tensors, name, merged);
    }
}

static bool make_native(Job *job, const CkProgram *program, const CkVariables *v, Error *error)
{
    CLEANUP(json_decref) json_t *native = fields_write(JOB_FIELDS, job);
    json_object_del(native, "ck");
    json_object_del(native, "versus");
    json_object_del(native, "batch");
    json_object_del(native, "tensors");
    if (!program->translate(program, v, native, error))
        return false;
    add_own_tensors(job, program, v, native);
    if (!job_parse(native, &job->native, error))
        return strncmp(error->pointer, "/preprocess", 11) == 0 ? false
                                                               : fail_instead_at(error, "/ck/env");
    job->native->byte_order = job->byte_order;
    return true;
}

bool ck_read(Job *job, Error *error)
{
    if (job->input.rank || job->params)
        return fail_at(error, ERROR_INVALID, job->params ? "/params" : "/input",
                       "a ck job takes its shapes and parameters from the variables in ck.env");
    CkForm form = {0};
    if (!fields_read(CK_FIELDS, job->ck, &form, error))
        return fail_under(error, "/ck");
    const CkProgram *program = program_named(form.program);
    if (!program)
        return fail_unknown_program(form.program, error);
    if (program->drawn && (job->image || job->weights))
        return fail_at(error, ERROR_INVALID, job->image ? "/image" : "/weights",
                       "%s draws its own data; use tensors to replace it", program->name);
    CkVariables variables;
    json_t *env;
    if (!ck_variables_read(program, form.env, &variables, &env, job->warnings, error))
        return fail_under(error, "/ck/env");
    job->ck = job_keep(job, json_pack("{s:s,s:o}", "program", program->name, "env", env));
    return settle_fields(job, program, env, &variables, error) &&
           make_native(job, program, &variables, error);
}

static bool is_drawn(const Job *job, const CkProgram *program, const char *name)
{
    TensorSpec own = tensor_spec_of(json_object_get(job->tensors, name));
    return program->drawn && text_has_word(program->drawn, name) && !tensor_spec_source(&own);
}

static bool draw(const CkProgram *program, CkRandom *random, Tensor *tensor, Layout order,
                 Error *error)
{
    tensor_drop_data(tensor);
    CLEANUP(free) void *drawn = checked_alloc(tensor_bytes(tensor), error);
    if (!drawn || !tensor_allocate(tensor, error))
        return false;
    int64_t count = shape_elements(&tensor->shape);
    for (int64_t i = 0; i < count; i++) {
        if (program->is_uint8)
            ((uint8_t *)drawn)[i] = ck_random_code(random, program->max_code);
        else
            ((float *)drawn)[i] = ck_random_float(random);
    }
    tensor_from_layout(tensor, order, drawn, tensor->data);
    return true;
}

static const char *const DRAWING_ORDER[] = {"input", "weights", "input2"};

bool ck_draw_data(const Job *job, Graph *graph, Error *error)
{
    const CkProgram *program = program_named(json_get_string(job->ck, "program"));
    CkRandom random = ck_random_seeded((int32_t)job->seed);
    for (size_t i = 0; i < COUNT_OF(DRAWING_ORDER); i++) {
        int index = graph_find_tensor(graph, DRAWING_ORDER[i]);
        if (index == NO_TENSOR || !is_drawn(job, program, DRAWING_ORDER[i]))
            continue;
        Tensor *tensor = &graph->tensors[index];
        if (!draw(program, &random, tensor, job_tensor_layout(job, graph, tensor), error))
            return false;
    }
    return true;
}

json_t *ck_data_source(const Job *job)
{
    const CkProgram *program = program_named(json_get_string(job->ck, "program"));
    json_t *drawn = json_array();
    for (size_t i = 0; i < COUNT_OF(DRAWING_ORDER); i++)
        if (is_drawn(job, program, DRAWING_ORDER[i]))
            json_array_append_new(drawn, json_string(DRAWING_ORDER[i]));
    return json_pack("{s:o,s:s}", "drawn", drawn, "order",
                     choice_name(LAYOUT_CHOICES, (int)job->byte_order));
}
