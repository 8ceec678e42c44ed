#include "api/client/jobs/file_set.h"

#include <libgen.h>
#include <string.h>

#include "api/client/jobs/uploads.h"
#include "base/text.h"
#include "formats/job/data_files.h"

/* The daemon's 255, less what name_apart puts in front. */
#define MAX_BASE_NAME_BYTES 246

DEFINE_CLEANUP(FILE, fclose)

static bool stays_in_folder(const char *location)
{
    CLEANUP(free) char *enclosed = must_format("/%s/", location);
    return *location != '/' && !strstr(enclosed, "/../");
}

bool find_local_data(void *model_path, const char *model, const char *name, const char *location,
                     char **ret_path, Error *error)
{
    CLEANUP(free) char *copy = must_strdup(model_path);
    const char *folder = dirname(copy);
    const char *const places[] = {stays_in_folder(location) ? location : name, name};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        CLEANUP(free) char *path = must_format("%s/%s", folder, places[i]);
        if (is_local_file(path)) {
            *ret_path = TAKE(path);
            return true;
        }
    }
    return fail(error, ERROR_NOT_FOUND, "%.200s keeps its weights in %s/%.200s, which is not there",
                model, folder, places[0]);
}

static bool describe_file(const char *path, Progress *progress, json_t **ret, Error *error)
{
    CLEANUP(fclose) FILE *file = fopen(path, "rbe");
    Digest hash;
    int64_t size;
    if (!file || !hash_file(file, &hash, &size, progress))
        return fail_errno(error, "cannot read %s", path);
    *ret = json_pack("{s:o,s:s}", "path", json_string_nocheck(path), "sha256", hash.hex);
    return true;
}

/* {name: {"path", "sha256"}} of a model's data files. */
static bool describe_data(json_t *model, const char *base, DataFinder *find, void *context,
                          Progress *progress, json_t **ret, Error *error)
{
    CLEANUP(json_decref) json_t *alone = json_pack("{s:O}", "model", model);
    CLEANUP(json_decref) json_t *named = NULL;
    if (!data_files_named(alone, "model", &named, error))
        return fail_within(error, "%.200s", base);
    CLEANUP(json_decref) json_t *data = json_object();
    const char *name;
    json_t *stated, *file;
    json_object_foreach (named, name, stated) {
        CLEANUP(free) char *path = NULL;
        if (!find(context, base, name, json_get_string(stated, "location"), &path, error) ||
            !describe_file(path, progress, &file, error))
            return false;
        json_object_set_new(data, name, file);
    }
    *ret = TAKE(data);
    return true;
}

static bool clashes(const json_t *files, const char *name, const json_t *file)
{
    const json_t *rival = json_object_get(files, name);
    return rival && strcmp(json_get_string(rival, "sha256"), json_get_string(file, "sha256")) != 0;
}

/* Two models may differ in nothing but their data. */
static char *name_apart(const char *base, const json_t *file, json_t *data)
{
    CLEANUP(buffer_done) Buffer hashes = {0};
    buffer_add_text(&hashes, json_get_string(file, "sha256"));
    const char *name;
    json_t *part;
    json_object_foreach (data, name, part)
        buffer_add_text(&hashes, json_get_string(part, "sha256"));
    Digest all = digest_of(hashes.bytes, hashes.size);
    return must_format("%.8s-%s", json_object_size(data) ? all.hex : hashes.bytes, base);
}

/* A daemon takes fewer names than a file system does. A long one keeps its end. */
static char *acceptable_name(const char *own_name)
{
    size_t length = strlen(own_name);
    char *name = must_strdup(own_name + length - MIN(length, MAX_BASE_NAME_BYTES));
    text_make_utf8(name);
    for (char *at = name; *at; at++)
        if ((unsigned char)*at < ' ' || *at == 0x7f || *at == '\\')
            *at = '_';
    return name;
}

bool file_set_add(json_t *files, const char *path, const char *own_name, DataFinder *find,
                  void *context, Progress *progress, char **ret_name, Error *error)
{
    CLEANUP(free) char *base = acceptable_name(own_name);
    CLEANUP(json_decref) json_t *file = NULL;
    CLEANUP(json_decref) json_t *data = NULL;
    if (!describe_file(path, progress, &file, error) ||
        !describe_data(file, base, find, context, progress, &data, error))
        return false;

    /* One request may name before/model.onnx and after/model.onnx. */
    bool is_taken = clashes(files, base, file) || is_built_in(base);
    const char *data_name;
    json_t *part, *data_names = json_array();
    json_object_foreach (data, data_name, part)
        is_taken = is_taken || clashes(files, data_name, part);
    CLEANUP(free) char *name = is_taken ? name_apart(base, file, data) : must_strdup(base);
    json_object_foreach (data, data_name, part) {
        CLEANUP(free) char *own = must_format(OWN_DATA_FILE, name, data_name);
        json_object_set(files, is_taken ? own : data_name, part);
        json_array_append_new(data_names, json_text(is_taken ? own : data_name));
    }
    json_object_set_new(file, "data", data_names);
    json_object_set(files, name, file);
    *ret_name = TAKE(name);
    return true;
}
