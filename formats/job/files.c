/* The uploads that a job names, and the key that stands for what it computes. */
#include <stdio.h>
#include <string.h>

#include "formats/job/ck/ck.h"
#include "formats/job/data_files.h"
#include "formats/job/request.h"
#include "ops/data/synthesize.h"

static void add_name(json_t *names, const char *name, const char *pointer)
{
    if (name && !json_object_get(names, name))
        json_object_set_new(names, name, json_text(pointer));
}

static void add_tensor_files(json_t *names, const Job *job, const char *base)
{
    const char *key;
    json_t *spec;
    json_object_foreach (job->tensors, key, spec) {
        Error place = {.pointer = "/file"};
        error_nest_key(&place, key);
        error_nest(&place, "%s/tensors", base);
        add_name(names, json_string_value(json_object_get(spec, "file")), place.pointer);
    }
    json_t *list;
    size_t index;
    json_object_foreach (job->graph, key, list) {
        json_array_foreach (list, index, spec) {
            CLEANUP(free) char *pointer = must_format("%s/graph/%s/%zu/file", base, key, index);
            add_name(names, json_string_value(json_object_get(spec, "file")), pointer);
        }
    }
}

static void add_sample_files(json_t *names, const json_t *given, const char *base, const char *key)
{
    CLEANUP(free) char *pointer = must_format("%s/accuracy/%s", base, key);
    for (size_t i = 0; i < name_count(given); i++)
        add_name(names, name_at(given, i), pointer);
}

static void add_files(json_t *names, const Job *job, const char *base)
{
    const char *const files[][2] = {{"model", job_is_upload(job) ? job->model : NULL},
                                    {"weights", job->weights},
                                    {"image", job->image},
                                    {"labels", job->labels}};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        CLEANUP(free) char *pointer = must_format("%s/%s", base, files[i][0]);
        add_name(names, files[i][1], pointer);
    }
    CLEANUP(free) char *kernel = must_format("%s/kernel/file", base);
    add_name(names, json_string_value(json_object_get(job->kernel, "file")), kernel);
    add_tensor_files(names, job, base);
    add_sample_files(names, job->accuracy.inputs, base, "inputs");
    add_sample_files(names, job->accuracy.calibration, base, "calibration");
    if (json_is_string(job->accuracy.classes))
        add_sample_files(names, job->accuracy.classes, base, "classes");
}

json_t *job_file_names(const Job *job)
{
    json_t *names = json_object();
    add_files(names, job, "");
    CLEANUP(job_free) Job *side_b = NULL;
    Error ignored; /* job_parse has checked it */
    if (job->versus && job_side_b(job, &side_b, &ignored))
        add_files(names, side_b, "/versus");
    return names;
}

bool job_add_data_files(const Job *job, const json_t *uploads, json_t *files, Error *error)
{
    CLEANUP(json_decref) json_t *found = NULL;
    if (job_is_upload(job) && !data_files_find(uploads, job->model, &found, error))
        return fail_in_file(job->model, "/model", error);
    const char *name;
    json_t *file;
    json_object_foreach (found, name, file) {
        const char *upload = json_get_string(file, "upload");
        json_object_set(files, upload, json_object_get(uploads, upload));
    }
    CLEANUP(job_free) Job *side_b = NULL;
    if (job->versus && !job_side_b(job, &side_b, error))
        return false;
    if (!side_b || job_add_data_files(side_b, uploads, files, error))
        return true;
    error_prefix(error, "versus");
    return fail_under(error, "/versus");
}

bool job_fail_missing_file(const char *name, const char *pointer, Error *error)
{
    const char *field = strrchr(pointer, '/');
    if (!field || strcmp(field, "/model") != 0 || strchr(name, '.'))
        return fail_at(error, ERROR_INVALID, pointer,
                       "no file \"%.200s\" has been uploaded; PUT it to /v1/files first", name);
    CLEANUP(free) const char **names = NULL;
    size_t count = 0;
    for (const Network *network = NETWORKS; network->name; network++)
        *APPEND(names, count) = network->name;
    return fail_at(error, ERROR_INVALID, pointer,
                   "\"%.200s\" is neither a built-in model nor an uploaded file; did you mean "
                   "\"%s\"?",
                   name, nearest_name(name, names, count));
}

/* A file counts by its content, not by its name. */
static void name_to_hash(json_t *object, const char *key, const json_t *files)
{
    json_t *hash = json_object_get(json_object_get(files, json_get_string(object, key)), "sha256");
    if (hash)
        json_object_set(object, key, hash);
}

/* So that a parameter added in a later release does not change the keys of old jobs. */
static void drop_default_params(json_t *layer)
{
    const Operator *op;
    Error ignored;
    if (!member_given(layer, "op") || !operator_find(json_get_string(layer, "op"), &op, &ignored))
        return;
    Params unset = operator_defaults(op);
    CLEANUP(json_decref) json_t *defaults = fields_write(op->fields, &unset);
    json_t *params = json_object_get(layer, "params"), *value;
    const char *key;
    json_object_foreach (defaults, key, value)
        if (json_equal(json_object_get(params, key), value))
            json_object_del(params, key);
}

static void reduce_tensors(json_t *workload, const json_t *files)
{
    json_t *tensors = json_object_get(workload, "tensors"), *spec;
    json_t *expected = json_object_get(tensors, "output");
    json_object_del(expected, "values");
    json_object_del(expected, "file");
    json_object_del(expected, "tolerance");
    const char *key;
    void *next;
    json_object_foreach_safe (tensors, next, key, spec) {
        name_to_hash(spec, "file", files);
        if (!json_object_size(spec))
            json_object_del(tensors, key);
    }
    if (!json_object_size(tensors))
        json_object_del(workload, "tensors");
}

/* The key changes only objects, so lists of numbers, which may be millions long, are shared. */
static json_t *copy_objects(json_t *value)
{
    if (!json_is_object(value) && !json_is_object(json_array_get(value, 0)))
        return json_incref(value);
    json_t *copy = json_copy(value), *child;
    size_t index;
    const char *key;
    json_array_foreach (value, index, child)
        json_array_set_new(copy, index, copy_objects(child));
    json_object_foreach (value, key, child)
        json_object_set_new(copy, key, copy_objects(child));
    return copy;
}

static json_t *data_hashes(const Job *job, const json_t *files)
{
    json_t *hashes = json_object(), *file;
    const char *name;
    json_object_foreach (job->data_files, name, file) {
        json_object_set(hashes, name, json_object_get(file, "upload"));
        name_to_hash(hashes, name, files);
    }
    return hashes;
}

/* Samples change what a job computes only through its conversion: they calibrate an 8-bit one, and
 * have generated weights made in f32 first. */
static void add_conversion(json_t *workload, const Job *job, const json_t *files)
{
    bool is_calibrated = dtype_is_quantized(job->dtype);
    if (!job->accuracy.inputs || !job->converted || (!is_calibrated && job_is_upload(job)))
        return;
    const json_t *names = calibration_samples(&job->accuracy);
    json_t *hashes = json_array();
    for (size_t i = 0; is_calibrated && i < name_count(names); i++)
        json_array_append(hashes,
                          json_object_get(json_object_get(files, name_at(names, i)), "sha256"));
    json_object_set_new(workload, "calibration", hashes);
}

/* The same source is the same kernel, whether it came in the job or as a file. */
static json_t *kernel_by_hash(const Job *job, const json_t *files)
{
    json_t *kernel = merge_patch(NULL, job->kernel);
    const char *source = json_string_value(json_object_get(kernel, "source"));
    if (source)
        json_object_set_new(kernel, "file", json_string(digest_of(source, strlen(source)).hex));
    else
        name_to_hash(kernel, "file", files);
    json_object_del(kernel, "source");
    return kernel;
}

static json_t *workload_of(const Job *job, const json_t *files)
{
    static const char *const KEYS[] = {"op",      "model", "graph",      "dtype",  "layout",
                                       "input",   "batch", "seed",       "params", "tensors",
                                       "weights", "image", "preprocess", "inputs", "llm"};
    CLEANUP(json_decref) json_t *request = job_request(job);
    json_t *workload = json_pack("{s:i}", "generator", GENERATOR_VERSION);
    for (size_t i = 0; i < COUNT_OF(KEYS); i++)
        if (member_given(request, KEYS[i]))
            json_object_set_new(workload, KEYS[i], copy_objects(json_object_get(request, KEYS[i])));

    /* Either field can repeat what the other says. */
    if (job->kind == JOB_OP)
        json_object_del(workload, "batch");
    if (job_network(job))
        json_object_del(workload, "input");
    /* Neither changes what a language model computes, and llama-bench knows of neither. */
    if (job_is_llm(job)) {
        json_object_del(workload, "batch");
        json_object_del(workload, "layout");
    }
    if (job_is_upload(job))
        name_to_hash(workload, "model", files);
    if (json_object_size(job->data_files))
        json_object_set_new(workload, "data_files", data_hashes(job, files));
    if (job->kernel)
        json_object_set_new(workload, "kernel", kernel_by_hash(job, files));
    name_to_hash(workload, "weights", files);
    name_to_hash(workload, "image", files);
    add_conversion(workload, job, files);
    reduce_tensors(workload, files);
    drop_default_params(workload);

    const char *key;
    json_t *list, *entry;
    size_t index;
    json_object_foreach (json_object_get(workload, "graph"), key, list) {
        json_array_foreach (list, index, entry) {
            name_to_hash(entry, "file", files);
            drop_default_params(entry);
        }
    }
    return workload;
}

static void hash_text(struct sha256_ctx *hash, const char *text)
{
    sha256_update(hash, strlen(text) + 1, (const uint8_t *)text);
}

static int compare_keys(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Not json_dumps: how jansson writes reals depends on its version. */
static void hash_value(struct sha256_ctx *hash, json_t *value)
{
    char head[40];
    snprintf(head, sizeof head, "%d %.17g", json_is_number(value) ? JSON_REAL : json_typeof(value),
             json_number_value(value) + (double)(json_array_size(value) + json_object_size(value)));
    hash_text(hash, head);
    if (json_is_string(value))
        hash_text(hash, json_string_value(value));
    for (size_t i = 0; i < json_array_size(value); i++)
        hash_value(hash, json_array_get(value, i));

    CLEANUP(free) const char **keys = NULL;
    size_t count = 0;
    const char *key;
    json_t *member;
    json_object_foreach (value, key, member)
        *APPEND(keys, count) = key;
    if (count)
        qsort(keys, count, sizeof *keys, compare_keys);
    for (size_t i = 0; i < count; i++) {
        hash_text(hash, keys[i]);
        hash_value(hash, json_object_get(value, keys[i]));
    }
}

Digest job_workload(const Job *job, const json_t *files)
{
    CLEANUP(json_decref) json_t *workload = workload_of(job->native ? job->native : job, files);
    if (job->ck)
        json_object_set_new(workload, "ck", ck_data_source(job));
    struct sha256_ctx hash;
    sha256_init(&hash);
    hash_value(&hash, workload);
    return digest_finish(&hash);
}
