#include "api/client/ck/dataset.h"

#include <dirent.h>
#include <string.h>

#include "api/client/jobs/request.h"
#include "api/client/output/text.h"
#include "base/text.h"

#define TAG_PREFIX "tensor-"
#define SHAPE_EXTENSION ".json"
#define OPERATORS_WITH_DATASETS                                                                    \
    "avgpool conv depthwiseconv fullyconnected gemm reshape resizebilinear softmax"

bool ck_is_program(const char *program, const char *name)
{
    return strncasecmp(program, name, strlen(name)) == 0;
}

double ck_variable(const json_t *variables, const char *name, double fallback)
{
    const json_t *value = json_object_get(variables, name);
    double number;
    Error ignored; /* the daemon names a bad one */
    return value && read_number(value, &number, &ignored) ? number : fallback;
}

/* gemm reads any of its matrices that lies beside the shape, in place of drawing it. With a beta of
 * 0 the job has no C. */
json_t *ck_job(const char *program, json_t *variables, const char *stem)
{
    static const char *const MATRICES[][2] = {{"A", "input"}, {"B", "weights"}, {"C", "input2"}};
    json_t *job = json_pack("{s:{s:o,s:O}}", "ck", "program", json_text(program), "env", variables);
    CLEANUP(json_decref) json_t *tensors = json_object();
    size_t matrices = ck_variable(variables, "CK_GEMM_BETA", 0) == 0 ? 2 : 3;
    for (size_t i = 0; stem && ck_is_program(program, "gemm") && i < matrices; i++) {
        CLEANUP(free) char *path = must_format("%s.%s", stem, MATRICES[i][0]);
        if (access(path, F_OK) == 0)
            json_object_set_new(tensors, MATRICES[i][1],
                                json_pack("{s:o}", "file", json_text(path)));
    }
    if (json_object_size(tensors))
        json_object_set(job, "tensors", tensors);
    return job;
}

static char *program_for(const json_t *tags, const Invocation *invocation)
{
    if (option_value(invocation, "program"))
        return must_strdup(option_value(invocation, "program"));
    const char *dtype = option_value(invocation, "dtype") ?: "";
    bool is_uint8 = strcasecmp(dtype, "qasymm8") == 0 || strcasecmp(dtype, "uint8") == 0;
    for (size_t i = 0; i < json_array_size(tags); i++) {
        const char *tag = json_string_value(json_array_get(tags, i)) ?: "";
        const char *name =
            strncmp(tag, TAG_PREFIX, strlen(TAG_PREFIX)) == 0 ? tag + strlen(TAG_PREFIX) : "";
        if (strcmp(name, "lstm") == 0)
            return must_strdup(name);
        if (text_has_word(OPERATORS_WITH_DATASETS, name))
            return must_format("%s-armcl-opencl%s", name, is_uint8 ? "-uint8" : "");
    }
    return NULL;
}

static int is_shape_file(const struct dirent *entry)
{
    return *entry->d_name != '.' && strcmp(strrchr(entry->d_name, '.') ?: "", SHAPE_EXTENSION) == 0;
}

/* A copy made with cp * has lost its .cm folder. */
static json_t *shapes_in(const char *folder)
{
    json_t *names = json_array();
    struct dirent **entries;
    int count = scandir(folder, &entries, is_shape_file, versionsort);
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        json_array_append_new(names, json_stringn(name, strlen(name) - strlen(SHAPE_EXTENSION)));
        free(entries[i]);
    }
    if (count >= 0)
        free(entries);
    return names;
}

/* The convolution programs share their datasets, and ck-nntest passes over the shapes that Winograd
 * cannot take. Here one of them would have the whole suite refused. */
static bool program_takes(const char *program, const json_t *variables)
{
    double kernel = ck_variable(variables, "CK_CONV_KERNEL", 5);
    return !ck_is_program(program, "winogradconv") ||
           ((kernel == 3 || kernel == 5) && ck_variable(variables, "CK_CONV_STRIDE", 1) == 1);
}

static bool add_shapes(const char *folder, const json_t *shapes, const char *program, json_t *jobs,
                       Error *error)
{
    CLEANUP(free) char *full_path = realpath(folder, NULL);
    size_t left_out = 0;
    for (size_t i = 0; i < json_array_size(shapes); i++) {
        const char *shape = json_string_value(json_array_get(shapes, i)) ?: "";
        CLEANUP(free) char *stem = must_format("%s/%s", folder, shape);
        CLEANUP(free) char *path = must_format("%s" SHAPE_EXTENSION, stem);
        CLEANUP(json_decref) json_t *variables = NULL;
        if (!document_read(path, &variables, error))
            return false;
        if (!program_takes(program, variables)) {
            left_out++;
            continue;
        }
        json_t *job = ck_job(program, variables, stem);
        json_object_set_new(job, "tags",
                            json_pack("[o,s]", json_text(basename(full_path ?: folder)), shape));
        json_array_append_new(jobs, job);
    }
    if (left_out)
        say("Left out %zu of the shapes in %s: Winograd takes only 3x3 and 5x5 with stride 1",
            left_out, folder);
    return true;
}

bool ck_dataset_add_jobs(const char *folder, const Invocation *invocation, json_t *jobs,
                         Error *error)
{
    CLEANUP(free) char *path = must_format("%s/.cm/meta.json", folder);
    CLEANUP(json_decref) json_t *meta = NULL;
    if (access(path, F_OK) == 0 && !document_read(path, &meta, error))
        return false;
    CLEANUP(json_decref)
    json_t *shapes = json_incref(json_at(meta, "dataset_files")) ?: shapes_in(folder);
    if (!json_array_size(shapes))
        return fail(
            error, ERROR_INVALID,
            "%s is not a ck-nntest dataset, such as dataset/tensor-conv-0001: it has no shapes",
            folder);
    CLEANUP(free) char *program = program_for(json_at(meta, "tags"), invocation);
    if (!program)
        return fail(error, ERROR_INVALID,
                    "no tag in %s says which program it is for: give --program", path);
    return add_shapes(folder, shapes, program, jobs, error);
}
