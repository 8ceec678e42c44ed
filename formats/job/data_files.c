#include "formats/job/data_files.h"

#include <math.h>
#include <nettle/base16.h>
#include <nettle/sha1.h>
#include <string.h>

#include "base/buffer.h"
#include "formats/codecs/onnx_outline.h"

#define MAX_NAMED_IN_ERROR 8

bool data_files_named(const json_t *files, const char *model, json_t **ret, Error *error)
{
    CLEANUP_MAPPED MappedFile file = {0};
    Error ignored; /* whoever reads the model reports it */
    if (mapped_file_open(files, model, &file, &ignored))
        return onnx_data_files(file.bytes, file.size, ret, error);
    *ret = json_object();
    return true;
}

bool data_files_find(const json_t *files, const char *model, json_t **ret, Error *error)
{
    CLEANUP(json_decref) json_t *found = NULL;
    if (!data_files_named(files, model, &found, error))
        return false;
    CLEANUP(buffer_done) Buffer missing = {0};
    int missing_count = 0;
    const char *name;
    json_t *file;
    json_object_foreach (found, name, file) {
        CLEANUP(free) char *own = must_format(OWN_DATA_FILE, model, name);
        const char *upload = json_object_get(files, own) ? own : name;
        json_object_set_new(file, "upload", json_text(upload));
        if (!json_object_get(files, upload) && missing_count++ < MAX_NAMED_IN_ERROR)
            buffer_format(&missing, "%s\"%.200s\"", missing.size ? ", " : "", name);
    }
    if (missing_count > MAX_NAMED_IN_ERROR)
        buffer_format(&missing, " and %d more", missing_count - MAX_NAMED_IN_ERROR);
    if (missing_count)
        return fail(error, ERROR_INVALID,
                    "its external data %s has not been uploaded; PUT it to /v1/files first",
                    missing.bytes);
    *ret = TAKE(found);
    return true;
}

static bool has_checksum(const MappedFile *file, const char *checksum)
{
    struct sha1_ctx hash;
    uint8_t digest[SHA1_DIGEST_SIZE];
    char hex[BASE16_ENCODE_LENGTH(SHA1_DIGEST_SIZE) + 1] = "";
    sha1_init(&hash);
    sha1_update(&hash, file->size, file->bytes);
    sha1_digest(&hash, sizeof digest, digest);
    base16_encode_update(hex, sizeof digest, digest);
    return strcasecmp(hex, checksum) == 0;
}

/* These are not errors: models may share a data file, and other runtimes ignore the checksum. */
bool data_files_check(const json_t *files, const char *model, const json_t *found, bool thorough,
                      json_t *warnings, Error *error)
{
    const char *name;
    json_t *stated;
    json_object_foreach ((json_t *)found, name, stated) {
        const char *upload = json_get_string(stated, "upload");
        const char *checksum = json_get_string(stated, "checksum");
        double size = json_get_number(stated, "size", INFINITY);
        CLEANUP_MAPPED MappedFile file = {0};
        if (!mapped_file_open(files, upload, &file, error))
            return fail_within(error, "its external data \"%.200s\"", upload);
        if ((double)file.size > size)
            warning_add(warnings, "data_file_mismatch",
                        "\"%.200s\" has %zu bytes, but the data of \"%.200s\" ends after %.0f, so "
                        "these may be another model's weights.",
                        upload, file.size, model, size);
        else if (thorough && *checksum && !has_checksum(&file, checksum))
            warning_add(warnings, "data_file_mismatch",
                        "\"%.200s\" does not have the checksum that \"%.200s\" states, so these "
                        "may be another model's weights.",
                        upload, model);
    }
    return true;
}

/* The name of a data file that is in both, and that came after `since_ms`; or NULL. */
static const char *later_in_both(const json_t *uploads, double since_ms, const json_t *found,
                                 const json_t *others)
{
    const char *name;
    json_t *file;
    json_object_foreach ((json_t *)found, name, file)
        if (json_object_get(others, name) && strcmp(json_get_string(file, "upload"), name) == 0 &&
            json_get_number(json_object_get(uploads, name), "uploaded_ms", 0) > since_ms)
            return name;
    return NULL;
}

void data_files_check_order(const json_t *uploads, const char *model, const json_t *found,
                            json_t *warnings)
{
    double model_ms = json_get_number(json_object_get(uploads, model), "uploaded_ms", INFINITY);
    if (!later_in_both(uploads, model_ms, found, found))
        return;
    const char *other;
    json_t *upload;
    json_object_foreach ((json_t *)uploads, other, upload) {
        CLEANUP(json_decref) json_t *named = NULL;
        Error ignored;
        if (json_get_number(upload, "uploaded_ms", 0) <= model_ms ||
            json_object_get(found, other) || !data_files_named(uploads, other, &named, &ignored))
            continue;
        const char *name = later_in_both(uploads, model_ms, found, named);
        if (!name)
            continue;
        warning_add(
            warnings, "data_file_mismatch",
            "\"%.200s\" was uploaded after \"%.200s\", and so was \"%.200s\", which names it "
            "too, so these may be that model's weights. Upload this model's data again, "
            "and then the model.",
            name, model, other);
        return;
    }
}

bool data_file_open(void *context, const char *name, const void **ret_bytes, size_t *ret_size,
                    Error *error)
{
    OpenDataFiles *open = context;
    open->places = open->places ?: json_object();
    if (!json_object_get(open->places, name)) {
        MappedFile file;
        const char *upload = json_get_string(json_object_get(open->found, name), "upload");
        if (!mapped_file_open(open->files, upload, &file, error))
            return fail_within(error, "external data \"%.200s\"", name);
        json_object_set_new(open->places, name, json_integer((json_int_t)open->count));
        *APPEND(open->mapped, open->count) = file;
    }
    const MappedFile *file = &open->mapped[json_integer_value(json_object_get(open->places, name))];
    *ret_bytes = file->bytes;
    *ret_size = file->size;
    return true;
}

void open_data_files_done_at_exit(OpenDataFiles *open)
{
    for (size_t i = 0; i < open->count; i++)
        mapped_file_done(&open->mapped[i]);
    free(open->mapped);
    json_decref(open->places);
}
