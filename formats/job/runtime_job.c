#include "formats/job/runtime_job.h"

#include <string.h>

#include "base/text.h"
#include "formats/job/build/build.h"
#include "ops/data/synthesize.h"
#include "ops/import/gguf/reader.h"
#include "ops/import/tflite/tflite.h"

#define MAX_OPTIONS 64
#define MAX_WORD_BYTES 100
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

#define ONNX_DEVICES "onnxruntime"
#define TFLITE_DEVICES "litert tflite"

static const Field RUNTIME_FIELDS[] = {
    {"threads", &field_int, offsetof(RuntimeRequest, threads),
     "By default the config's, or else one for each of the worker's cores.", .min = 1,
     .max = MAX_RUNTIME_THREADS},
    {"accelerator", &field_string, offsetof(RuntimeRequest, accelerator),
     "cpu; or an execution provider of onnxruntime, gpu or npu on litert, delegate on tflite, "
     "gpu or auto on llama."},
    {"options", JSON_WITH_SCHEMA(any_object_schema), offsetof(RuntimeRequest, options),
     "The accelerator's own options. None may name a file."},
    {0},
};

json_t *runtime_request_schema(const Field *field)
{
    (void)field;
    return fields_schema(RUNTIME_FIELDS);
}

char *runtime_option_text(const json_t *value)
{
    return json_is_string(value) ? must_strdup(json_string_value(value))
                                 : must_have(json_dumps(value, JSON_ENCODE_ANY));
}

static bool is_word(const char *text, const char *characters)
{
    size_t length = strspn(text, characters);
    return length > 0 && length <= MAX_WORD_BYTES && !text[length];
}

/* Providers and delegates take the paths of libraries to load and of files to write as options. */
static bool check_option(const char *name, const json_t *value, Error *error)
{
    static const char *const OF_FILES[] = {"path", "file", "dir", "folder", "lib", "cache", "dump"};
    bool is_plain = json_is_number(value) || json_is_boolean(value) ||
                    (json_is_string(value) && is_word(json_string_value(value), LETTERS ","));
    for (size_t i = 0; i < COUNT_OF(OF_FILES); i++)
        is_plain = is_plain && !strcasestr(name, OF_FILES[i]);
    if (!is_word(name, LETTERS "."))
        return fail(error, ERROR_INVALID, "\"%.100s\" is not the name of an option", name);
    return is_plain || fail(error, ERROR_INVALID,
                            "%s: a job's option is a number, a boolean or a word; one that may "
                            "name a file or a library can only be set in the daemon's config",
                            name);
}

bool runtime_request_read(const json_t *value, RuntimeRequest *ret, Error *error)
{
    *ret = (RuntimeRequest){0};
    if (!fields_read(RUNTIME_FIELDS, value, ret, error))
        return false;
    if (ret->accelerator && !is_word(ret->accelerator, LETTERS))
        return fail_at(error, ERROR_INVALID, "/accelerator",
                       "accelerator: expected a name such as cpu or gpu, got \"%.100s\"",
                       ret->accelerator);
    if (ret->options &&
        (!json_is_object(ret->options) || json_object_size(ret->options) > MAX_OPTIONS))
        return fail_at(error, ERROR_INVALID, "/options",
                       "options: expected an object with up to %d members", MAX_OPTIONS);
    const char *name;
    json_t *option;
    json_object_foreach (ret->options, name, option) {
        if (!check_option(name, option, error)) {
            error_nest_key(error, name);
            return fail_under(error, "/options");
        }
    }
    return true;
}

bool device_is_runtime(const char *id)
{
    return text_has_word(ONNX_DEVICES " " TFLITE_DEVICES " " LLAMA_DEVICE, id);
}

static bool check_request(const Job *job, const json_t *files, const char *device, Error *error)
{
    static const char *const NOT_FOR_RUNTIMES[] = {"weights", "accuracy"};
    bool wants_tflite = text_has_word(TFLITE_DEVICES, device);
    const char *format = wants_tflite ? ".tflite" : ".onnx";
    if (!job_is_upload(job))
        return fail_at(error, ERROR_INVALID, "/device",
                       "%s runs only an uploaded %s model, not an operator, a graph or a built-in "
                       "network",
                       device, format);
    CLEANUP_MAPPED MappedFile file = {0};
    if (!mapped_file_open(files, job->model, &file, error))
        return fail_in_file(job->model, "/model", error);
    if (tflite_recognize(file.bytes, file.size) != wants_tflite)
        return fail_at(error, ERROR_INVALID, "/device", "%s runs %s models, and \"%.200s\" is none",
                       device, format, job->model);
    if (member_given(job->body, "layout") &&
        job->layout != (wants_tflite ? LAYOUT_NHWC : LAYOUT_NCHW))
        return fail_at(error, ERROR_INVALID, "/layout",
                       "%s runs a model in its own layout; leave layout out", device);
    for (size_t i = 0; i < COUNT_OF(NOT_FOR_RUNTIMES); i++) {
        if (member_given(job->body, NOT_FOR_RUNTIMES[i])) {
            error_set(error, ERROR_INVALID, "", "%s runs the file as it is, and takes no %s",
                      device, NOT_FOR_RUNTIMES[i]);
            return fail_under(error, "/%s", NOT_FOR_RUNTIMES[i]);
        }
    }
    return true;
}

/* `graph` is NULL for a model that was not imported. */
static bool check_unchanged(const Job *job, const Graph *graph, const char *device, Error *error)
{
    if (graph ? job->converted : job->dtype != DTYPE_F32)
        return fail_at(error, ERROR_INVALID, "/dtype",
                       "%s runs a model in its own type; leave dtype out", device);
    if (!graph)
        return job->layout == LAYOUT_NHWC ||
               fail_at(error, ERROR_INVALID, "/layout",
                       "a model that cannot be imported keeps its own axes; leave layout out");
    const char *name;
    json_t *spec;
    json_object_foreach (job->tensors, name, spec) {
        int index = job_find_tensor(graph, name);
        if (index != NO_TENSOR && graph->tensors[index].kind == TENSOR_CONSTANT) {
            error_set(error, ERROR_INVALID, "",
                      "%s reads the model's constants from its file, so a job cannot replace them",
                      device);
            error_nest_key(error, name);
            return fail_under(error, "/tensors");
        }
    }
    return true;
}

bool job_build_for_runtime(Job *job, const json_t *files, const char *device, BuildDepth depth,
                           const Cancellation *cancellation, Graph **ret, Error *error)
{
    if (!check_request(job, files, device, error))
        return false;
    CLEANUP(graph_free) Graph *graph = NULL;
    json_t *versus = TAKE(job->versus); /* side B may be importable where side A is not */
    bool built = job_build(job, files, depth, cancellation, &graph, error);
    job->versus = versus;
    /* The data files are settled before the import, so with them it was the importer that failed.
     */
    bool is_beyond_us = !built && job->data_files && strcmp(error->pointer, "/model") == 0 &&
                        (error->kind == ERROR_UNSUPPORTED || error->kind == ERROR_INVALID ||
                         error->kind == ERROR_TOO_LARGE);
    if (!(built || is_beyond_us) || !check_unchanged(job, graph, device, error))
        return false;
    *ret = TAKE(graph);
    return true;
}

/* The file is not imported, since llama.cpp runs many more architectures and types than we do. */
static bool check_for_llama(Job *job, const json_t *files, Error *error)
{
    CLEANUP_MAPPED MappedFile file = {0};
    if (job_is_upload(job) && !mapped_file_open(files, job->model, &file, error))
        return fail_in_file(job->model, "/model", error);
    if (!gguf_has_magic(file.bytes, file.size))
        return fail_at(error, ERROR_INVALID, "/device", "llama runs only an uploaded GGUF model");
    if (job->versus || job->measure.duration_s > 0)
        return fail_at(error, ERROR_INVALID, job->versus ? "/versus" : "/measure/duration_s",
                       "llama-bench times a fixed number of runs of one job; give measure.runs, "
                       "or sweep in a suite");
    if (job->dtype != DTYPE_F32)
        return fail_at(error, ERROR_INVALID, "/dtype",
                       "llama runs a model in its own types; leave dtype out");
    RuntimeRequest wanted;
    if (!runtime_request_read(job->runtime, &wanted, error))
        return false;
    if (wanted.accelerator && !text_has_word("auto cpu gpu", wanted.accelerator))
        return fail_at(error, ERROR_INVALID, "/runtime/accelerator",
                       "llama's accelerator is auto, cpu or gpu, not \"%s\"", wanted.accelerator);
    /* Some of llama-bench's options download a model, or connect to another host. */
    if (json_object_size(wanted.options))
        return fail_at(error, ERROR_INVALID, "/runtime/options",
                       "only the config's llama_options may give llama-bench options");
    return job_settle_llm(job, error);
}

bool job_check_for_runtime(Job *job, const json_t *files, const char *device, Error *error)
{
    if (strcmp(device, LLAMA_DEVICE) == 0)
        return check_for_llama(job, files, error);
    CLEANUP(graph_free) Graph *graph = NULL;
    CLEANUP(job_free) Job *side_b = NULL;
    if (!job_build_for_runtime(job, files, device, BUILD_SHAPES, NULL, &graph, error) ||
        (job->versus && !job_side_b(job, &side_b, error)))
        return false;
    if (!side_b || job_check_for_runtime(side_b, files, device, error))
        return true;
    error_prefix(error, "versus");
    return fail_under(error, "/versus");
}

bool job_fill_inputs(Job *job, const json_t *files, const Cancellation *cancellation, Graph *graph,
                     Error *error)
{
    /* The expected output is read later, once a run has shown what the outputs are. */
    CLEANUP(json_decref) json_t *inputs = json_copy(job->tensors);
    json_object_del(inputs, "output");
    Job of_inputs = *job;
    of_inputs.tensors = inputs;
    Build build = {&of_inputs, files, BUILD_DATA, job->dtype, job->warnings};
    return apply_tensors(&build, graph, error) && apply_image(&build, graph, error) &&
           graph_synthesize(graph, (uint64_t)job->seed, cancellation, error);
}
