#include "api/client/jobs/request.h"

#include <libgen.h>
#include <string.h>
#include <sys/stat.h>

#include "api/client/ck/dataset.h"
#include "api/client/jobs/options.h"
#include "api/client/jobs/samples.h"
#include "api/client/jobs/uploads.h"
#include "api/http/json_body.h"
#include "base/file.h"
#include "ops/networks/networks.h"

#define MAX_DOCUMENT_BYTES (UINT64_C(1) << 30)

const OptionGroup SUITE_OPTIONS = {
    "The suite",
    (const Option[]){
        {"name", "TEXT", "What lists and reports call it"},
        {"sweep", "FIELD=A,B,...", "Run with each value, or each of a JSON list; repeatable"},
        {"repeat", "N", "Run the whole list this many times"},
        {"layers", NULL, "Run each distinct layer of the network by itself"},
        {"op", "NAME", "Likewise, but only this operator's layers"},
        {"program", "NAME", "The ck-nntest program for a dataset; by default its own"},
        {0},
    },
};

bool document_read(const char *path, json_t **ret, Error *error)
{
    bool is_input = strcmp(path, "-") == 0;
    CLEANUP(buffer_done) Buffer text = {0};
    if (is_input) {
        char block[1 << 16];
        for (size_t size;
             text.size < MAX_DOCUMENT_BYTES && (size = fread(block, 1, sizeof block, stdin));)
            buffer_add(&text, block, size);
    } else if (!file_read(path, MAX_DOCUMENT_BYTES, &text.bytes, &text.size, error)) {
        return false;
    }
    return json_body_parse(text.bytes ?: "", text.size, ret, error) ||
           fail_within(error, "%s", is_input ? "standard input" : path);
}

static bool has_extension(const char *path, const char *extension)
{
    return strcasecmp(strrchr(path, '.') ?: "", extension) == 0;
}

static bool read_request_file(const char *path, json_t **ret, Error *error)
{
    if (!document_read(path, ret, error))
        return false;
    CLEANUP(free) char *copy = must_strdup(path);
    const char *folder = dirname(copy);
    locate_files(*ret, folder);
    return samples_list_folders(*ret, folder, error);
}

/* A pipe, as from a shell's <(...), cannot be a model: those are read twice. */
static bool is_request_file(const char *target)
{
    struct stat status;
    return strcmp(target, "-") == 0 || has_extension(target, ".json") ||
           (stat(target, &status) == 0 && S_ISFIFO(status.st_mode));
}

bool request_from_target(const char *target, json_t **ret, Error *error)
{
    if (*target == '{')
        return json_body_parse(target, strlen(target), ret, error);
    if (is_request_file(target))
        return read_request_file(target, ret, error);
    bool is_operator = is_built_in(target) && !network_find(target);
    *ret = json_pack("{s:o}", is_operator ? "op" : "model", json_text(target));
    return true;
}

bool request_is_suite(const json_t *request)
{
    return json_object_get(request, "jobs") || json_object_get(request, "job") ||
           json_object_get(request, "layers_of");
}

bool request_job(const Invocation *invocation, json_t **ret, Error *error)
{
    CLEANUP(json_decref) json_t *job = NULL;
    if (!request_from_target(invocation->operands[0], &job, error))
        return false;
    if (request_is_suite(job))
        return fail(error, ERROR_INVALID, "this is a suite: run it with \"nnbench suite\"");
    if (!job_apply_options(job, invocation, error))
        return false;
    *ret = TAKE(job);
    return true;
}

static bool gather_operands(const Invocation *invocation, json_t **ret, Error *error)
{
    CLEANUP(json_decref) json_t *jobs = json_array();
    bool has_dataset = false;
    for (int i = 0; i < invocation->operand_count; i++) {
        const char *operand = invocation->operands[i];
        CLEANUP(json_decref) json_t *request = NULL;
        if (is_local_folder(operand) && !is_built_in(operand)) {
            has_dataset = true;
            if (!ck_dataset_add_jobs(operand, invocation, jobs, error))
                return false;
        } else if (!request_from_target(operand, &request, error)) {
            return false;
        } else if (!request_is_suite(request)) {
            json_array_append(jobs, request);
        } else if (invocation->operand_count > 1) {
            return fail(error, ERROR_INVALID, "%.200s is a whole suite: give it alone", operand);
        } else {
            *ret = TAKE(request);
        }
    }
    if (!has_dataset && option_value(invocation, "program"))
        return fail(error, ERROR_INVALID, "--program is for a ck-nntest dataset folder");
    if (!*ret)
        *ret = json_array_size(jobs) == 1 ? json_pack("{s:O}", "job", json_array_get(jobs, 0))
                                          : json_pack("{s:O}", "jobs", jobs);
    return true;
}

static bool read_sweep_values(const char *text, json_t **ret, Error *error)
{
    if (*text == '[')
        return value_from_text(text, ret, error);
    CLEANUP(json_decref) json_t *values = json_array();
    CLEANUP(free) char *copy = must_strdup(text);
    for (char *rest = copy, *item; (item = strsep(&rest, ","));) {
        json_t *value;
        if (!value_from_text(item, &value, error))
            return false;
        json_array_append_new(values, value);
    }
    *ret = TAKE(values);
    return true;
}

static bool add_sweep(json_t *suite, const Argument *argument, Error *error)
{
    CLEANUP(free) char *field = NULL;
    const char *text;
    json_t *values;
    if (!split_assignment(argument, &field, &text, error) ||
        !read_sweep_values(text, &values, error))
        return false;
    if (!json_is_object(json_object_get(suite, "sweep")))
        json_object_set_new(suite, "sweep", json_object());
    return json_object_set_new(json_object_get(suite, "sweep"), field, values) == 0 ||
           fail(error, ERROR_INVALID, "the field's name is not UTF-8");
}

static bool apply_suite_options(json_t *suite, const Invocation *invocation, Error *error)
{
    for (int i = 0; i < invocation->argument_count; i++) {
        const Argument *argument = &invocation->arguments[i];
        if (strcmp(argument->option->name, "sweep") == 0 && !add_sweep(suite, argument, error))
            return fail_within(error, "--sweep");
    }
    const char *repeat = option_value(invocation, "repeat"), *op = option_value(invocation, "op");
    const char *name = option_value(invocation, "name");
    if (name)
        json_object_set_new(suite, "name", json_text(name));
    if (repeat)
        json_object_set_new(suite, "repeat", json_text(repeat));
    if (op)
        json_object_set_new(suite, "op", json_text(op));
    if ((!op && !option_value(invocation, "layers")) || json_object_get(suite, "layers_of"))
        return true;
    if (json_object_set(suite, "layers_of", json_object_get(suite, "job")) != 0)
        return fail(error, ERROR_INVALID, "--layers and --op take one network");
    json_object_del(suite, "job");
    return true;
}

bool request_suite(const Invocation *invocation, json_t **ret, Error *error)
{
    CLEANUP(json_decref) json_t *suite = NULL;
    if (!gather_operands(invocation, &suite, error) ||
        !apply_suite_options(suite, invocation, error))
        return false;
    CLEANUP(json_decref) json_t *jobs = json_array();
    json_array_extend(jobs, json_object_get(suite, "jobs"));
    json_array_append(jobs, json_object_get(suite, "job"));
    json_array_append(jobs, json_object_get(suite, "layers_of"));
    size_t index;
    json_t *job;
    json_array_foreach (jobs, index, job)
        if (json_is_object(job) && !job_apply_options(job, invocation, error))
            return false;
    *ret = TAKE(suite);
    return true;
}
