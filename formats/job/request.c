/* Reads a request, and writes it back with its defaults filled in. */
#include "formats/job/request.h"

#include "formats/job/build/json_graph.h"
#include "formats/job/ck/ck.h"
#include "formats/job/input_shapes.h"
#include "formats/job/runtime_job.h"
#include "formats/job/tensors.h"

bool member_given(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    return value && !json_is_null(value);
}

json_t *job_keep(Job *job, json_t *value)
{
    json_array_append_new(job->kept, value);
    return value;
}

const Network *job_network(const Job *job)
{
    return job->model ? network_find(job->model) : NULL;
}

bool job_is_upload(const Job *job)
{
    return job->model && !job_network(job);
}

void job_free(Job *job)
{
    if (!job)
        return;
    job_free(job->native);
    json_decref(job->body);
    json_decref(job->kept);
    json_decref(job->warnings);
    free(job);
}

static bool read_kind(Job *job, Error *error)
{
    static const char *const KEYS[] = {
        [JOB_OP] = "op", [JOB_MODEL] = "model", [JOB_GRAPH] = "graph", [JOB_CK] = "ck"};
    const char *found = NULL;
    for (size_t kind = 0; kind < COUNT_OF(KEYS); kind++) {
        if (!member_given(job->body, KEYS[kind]))
            continue;
        if (found) {
            error_set(error, ERROR_INVALID, "",
                      "a job has exactly one of op, model, graph and ck; this one has %s and %s",
                      found, KEYS[kind]);
            return fail_under(error, "/%s", KEYS[kind]);
        }
        found = KEYS[kind];
        job->kind = (JobKind)kind;
    }
    return found || fail(error, ERROR_INVALID, "a job needs one of op, model, graph and ck");
}

static bool read_tags(Job *job, Error *error)
{
    json_t *tags = job->tags;
    if (!tags || json_is_string(tags))
        job->tags = tags = job_keep(job, tags ? json_pack("[O]", tags) : json_array());
    if (!json_is_array(tags))
        return fail(error, ERROR_INVALID, "expected a list of strings, got %s",
                    value_text(tags).text);
    if (json_array_size(tags) > MAX_TAGS)
        return fail(error, ERROR_INVALID, "%zu are more than the limit of %d",
                    json_array_size(tags), MAX_TAGS);
    size_t index;
    json_t *tag;
    json_array_foreach (tags, index, tag) {
        if (json_string_length(tag) < 1 || json_string_length(tag) > MAX_TAG_BYTES) {
            error_set(error, ERROR_INVALID, "", "expected a string of 1 to %d bytes, got %s",
                      MAX_TAG_BYTES, value_text(tag).text);
            return fail_under(error, "/%zu", index);
        }
    }
    return true;
}

static bool check_options(Job *job, Error *error)
{
    static const char *const NAMES[] = {"model", "weights", "image", "labels", "device", "lease"};
    for (size_t i = 0; i < COUNT_OF(NAMES); i++) {
        const json_t *name = json_object_get(job->body, NAMES[i]);
        if (json_is_string(name) && json_string_length(name) == 0) {
            error_set(error, ERROR_INVALID, "", "%s: the name is empty", NAMES[i]);
            return fail_under(error, "/%s", NAMES[i]);
        }
    }
    if (!read_tags(job, error)) {
        error_prefix(error, "tags");
        return fail_under(error, "/tags");
    }
    if (!runtime_request_read(job->runtime, &(RuntimeRequest){0}, error)) {
        error_prefix(error, "runtime");
        return fail_under(error, "/runtime");
    }
    if (job->measure.duration_s > 0 && job->measure.runs > 0)
        return fail_at(error, ERROR_INVALID, "/measure/duration_s",
                       "give either runs or duration_s, not both");
    if (job->measure.duration_s >= job->timeout_s)
        return fail_at(error, ERROR_INVALID, "/measure/duration_s",
                       "a duration of %g s does not fit in the timeout_s of %g",
                       job->measure.duration_s, job->timeout_s);
    bool is_network = job->kind == JOB_MODEL || job->kind == JOB_CK || job->weights;
    if (is_network && !choice_name(DTYPE_CHOICES, (int)job->dtype))
        return fail_at(error, ERROR_INVALID, "/dtype",
                       "a network runs in f32, f16, qasymm8 or qasymm8_signed; %s is for operators "
                       "and graphs that have no weights",
                       dtype_name(job->dtype));
    if (job->accuracy.inputs &&
        (job->kind == JOB_CK || !choice_name(DTYPE_CHOICES, (int)job->dtype)))
        return fail_at(error, ERROR_INVALID, "/accuracy",
                       "accuracy is for a model, a graph or an operator in a float or 8-bit type");
    if (job->kernel && job->kind != JOB_OP)
        return fail_at(error, ERROR_INVALID, "/kernel",
                       "a kernel stands in for one operator, so it needs a job with op");
    if (job->kernel && job->accuracy.inputs)
        return fail_at(error, ERROR_INVALID, "/accuracy",
                       "a job's own kernel runs on one input, so it cannot have accuracy");
    if (job->preprocess && !job->image && !job->accuracy.inputs)
        return fail_at(error, ERROR_INVALID, "/preprocess",
                       "preprocess applies to an image, and the job has none");
    return true;
}

static bool read_operator(Job *job, Error *error)
{
    const Operator *op;
    json_t *params;
    if (!operator_find(job->op, &op, error))
        return fail_instead_at(error, "/op");
    job->op = op->name;
    /* Logic has no float or 8-bit form, so a sweep over those types runs it on bools. */
    if (operator_use(op, 0) == USE_CONDITION && !dtype_is_integer(job->dtype))
        job->dtype = DTYPE_BOOL;
    if (!job->input.rank)
        return fail_at(error, ERROR_INVALID, "/input",
                       "an operator job needs \"input\", a shape such as [1,56,56,32]");
    if (!params_complete(op, job->params, &params, error))
        return false;
    job->params = job_keep(job, params);
    return true;
}

static bool refuse_params(Job *job, const char *reason, Error *error)
{
    bool empty = !job->params || (json_is_object(job->params) && !json_object_size(job->params));
    job->params = NULL;
    return empty || fail_at(error, ERROR_INVALID, "/params", "%s", reason);
}

static bool read_model(Job *job, Error *error)
{
    const Network *network = job_network(job);
    if (!network)
        return refuse_params(job, "only built-in models take params", error);
    NetworkParams params;
    if (!network_read_params(network, job->params, &params, error)) {
        error_prefix(error, "%s", network->name);
        return fail_under(error, "/params");
    }
    job->model = network->name;
    job->params = job_keep(job, fields_write(network->fields, &params));
    if (!job->batch)
        job->batch = job->input.rank ? MIN(job->input.dims[0], MAX_BATCH) : 1;
    return true;
}

static bool read_graph(Job *job, Error *error)
{
    json_t *graph;
    if (job->input.rank)
        return fail_at(error, ERROR_INVALID, "/input", "a graph gives its shapes in graph.inputs");
    if (!refuse_params(job, "a graph gives params in each of its layers", error))
        return false;
    if (!json_graph_complete(job->graph, &graph, error))
        return fail_under(error, "/graph");
    job->graph = job_keep(job, graph);
    return true;
}

static bool read_input_shapes(Job *job, Error *error)
{
    json_t *inputs;
    if (!input_shapes_complete(job->inputs, &inputs, error)) {
        error_prefix(error, "inputs");
        return fail_under(error, "/inputs");
    }
    job->inputs = job_keep(job, inputs);
    return !inputs || job_is_upload(job) ||
           fail_at(error, ERROR_INVALID, "/inputs", "inputs is for uploaded models; %s",
                   job->kind == JOB_GRAPH ? "a graph gives its shapes in graph.inputs"
                   : job->kind == JOB_OP  ? "an operator takes input, and tensors.NAME.shape"
                                          : "this job's shapes follow from its other fields");
}

static bool read_subject(Job *job, Error *error)
{
    job->byte_order = job->layout;
    if (job->inputs && !read_input_shapes(job, error))
        return false;
    if (job->tensors) {
        json_t *tensors;
        if (!tensors_complete(job->tensors, &tensors, error))
            return fail_under(error, "/tensors");
        job->tensors = job_keep(job, tensors);
    }
    if (job->kind == JOB_CK)
        return ck_read(job, error);
    if (job->image || job->preprocess || json_is_array(job->accuracy.inputs)) {
        Preprocess preprocess;
        if (!job_preprocess(job, &preprocess, error))
            return false;
        if (job->preprocess || job_network(job))
            job->preprocess = job_keep(job, preprocess_json(&preprocess));
    }
    if (job->kind == JOB_OP)
        return read_operator(job, error);
    return job->kind == JOB_MODEL ? read_model(job, error) : read_graph(job, error);
}

static bool read_variant(Job *job, Error *error)
{
    if (!job->variant)
        return true;
    job->tune = TUNE_OFF;
    if (variant_pattern_check(job->variant, error))
        return true;
    error_prefix(error, "variant");
    return fail_under(error, "/variant");
}

bool job_parse(const json_t *body, Job **ret, Error *error)
{
    if (!json_is_object(body))
        return fail(error, ERROR_INVALID, "a job is a JSON object, got %s", value_text(body).text);
    CLEANUP(job_free) Job *job = must_calloc(1, sizeof *job);
    job->body = json_copy((json_t *)body);
    job->kept = json_array();
    job->warnings = json_array();
    job->measure = MEASURE_UNSET;
    if (!fields_read(JOB_FIELDS, job->body, job, error) || !read_kind(job, error) ||
        !check_options(job, error) || !job_read_llm(job, error) || !read_subject(job, error) ||
        !read_variant(job, error))
        return false;
    CLEANUP(job_free) Job *side_b = NULL;
    if (job->versus && !job_side_b(job, &side_b, error))
        return false;
    *ret = TAKE(job);
    return true;
}

json_t *job_request(const Job *job)
{
    json_t *request = fields_write(JOB_FIELDS, job);
    if (job->keeps_own_axes)
        json_object_del(request, "layout");
    if (job->versus)
        json_object_set_new(request, "versus", versus_for_request(job, request));
    return request;
}

json_t *job_native_request(const Job *job)
{
    if (!job->native)
        return NULL;
    json_t *request = job_request(job->native);
    if (job->device)
        json_object_set_new(request, "device", json_text(job->device));
    return request;
}
