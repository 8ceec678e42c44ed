#include "api/client/jobs/samples.h"

#include <fcntl.h>
#include <fts.h>
#include <string.h>

#include "api/client/jobs/uploads.h"
#include "api/client/output/text.h"
#include "base/text_file.h"
#include "formats/codecs/image.h"
#include "formats/codecs/labels.h"
#include "formats/job/accuracy/field.h"

#define SEPARATORS " \t,;"

DEFINE_CLEANUP(FTS, fts_close)

typedef struct {
    json_t *images;
    int other_count;
    char *first_other;
} Listing;

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

/* The content decides, as it does on the daemon. */
static bool list_file(Listing *listing, const char *path, Error *error)
{
    uint8_t start[8];
    CLEANUP(close) int file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = file < 0 ? -1 : read(file, start, sizeof start);
    if (size < 0)
        return fail_errno(error, "cannot read %s", path);
    if (image_has_magic(start, (size_t)size))
        json_array_append_new(listing->images, json_string_nocheck(path));
    else if (!listing->other_count++)
        listing->first_other = must_strdup(path);
    return true;
}

static bool list_tree(Listing *listing, char *folder, Error *error)
{
    CLEANUP(fts_close) FTS *tree = fts_open((char *[]){folder, NULL}, FTS_LOGICAL, by_name);
    if (!tree)
        return fail_errno(error, "cannot read %s", folder);
    for (FTSENT *entry; (entry = fts_read(tree));) {
        if (entry->fts_level > 0 && entry->fts_name[0] == '.')
            fts_set(tree, entry, FTS_SKIP);
        else if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR)
            return fail(error, ERROR_IO, "cannot read %s: %s", entry->fts_path,
                        strerror(entry->fts_errno));
        else if (entry->fts_info == FTS_F && !list_file(listing, entry->fts_path, error))
            return false;
        if (json_array_size(listing->images) > MAX_SAMPLE_IMAGES)
            return fail(error, ERROR_INVALID, "%s has more images than the limit of %d", folder,
                        MAX_SAMPLE_IMAGES);
    }
    return json_array_size(listing->images) ||
           fail(error, ERROR_INVALID, "%s has no JPEG, PNG, PPM or PGM image", folder);
}

static bool list_folder(json_t *accuracy, const char *key, const char *base, Error *error)
{
    const char *given = json_get_string(accuracy, key);
    CLEANUP(free)
    char *folder = base && *given != '/' ? must_format("%s/%s", base, given) : must_strdup(given);
    if (!*given || !is_local_folder(folder))
        return true;
    CLEANUP(json_decref) json_t *images = json_array();
    Listing listing = {images};
    bool listed = list_tree(&listing, folder, error);
    if (listed && listing.other_count)
        say("Passed over %s%s, as only JPEG, PNG, PPM and PGM are read (%d in all)",
            listing.first_other, listing.other_count > 1 ? " and others" : "", listing.other_count);
    free(listing.first_other);
    return listed && json_object_set(accuracy, key, images) == 0;
}

bool samples_list_folders(json_t *request, const char *base, Error *error)
{
    json_t *accuracy = json_object_get(request, "accuracy"), *child;
    if (!list_folder(accuracy, "inputs", base, error) ||
        !list_folder(accuracy, "calibration", base, error))
        return false;
    size_t index;
    json_array_foreach (json_object_get(request, "jobs"), index, child)
        if (!samples_list_folders(child, base, error))
            return false;
    child = json_object_get(request, "job") ?: json_object_get(request, "versus");
    return !child || samples_list_folders(child, base, error);
}

/* Cuts a line into a name, which may have blanks and quotes around it, and its last word. */
static bool split_line(char *line, char **ret_name, json_int_t *ret_class)
{
    char *word = line + strlen(line), *end;
    while (word > line && !strchr(SEPARATORS, word[-1]))
        word--;
    *ret_class = strtoll(word, &end, 10);
    if (end == word || *end)
        return false;
    while (word > line && strchr(SEPARATORS "\"", word[-1]))
        word--;
    *word = '\0';
    line += *line == '"';
    *ret_name = strncmp(line, "./", 2) == 0 ? line + 2 : line;
    return **ret_name;
}

/* Other lines, such as a header, are passed over: an image that is left without a class tells. */
static bool read_named_classes(char *text, json_t *classes, Error *error)
{
    for (char *rest = text, *line, *name; (line = text_next_line(&rest));) {
        json_int_t class;
        if (!split_line(line, &name, &class))
            continue;
        const json_t *earlier = json_object_get(classes, name);
        if (earlier && json_integer_value(earlier) != class)
            return fail(error, ERROR_INVALID, "it gives two classes for \"%.200s\"", name);
        json_object_set_new_nocheck(classes, name, json_integer(class));
    }
    return true;
}

/* The longest end of the path that has a class, with or without the extension. */
static json_t *class_of(const json_t *classes, const char *path)
{
    const char *extension = strrchr(basename(path), '.');
    for (const char *tail = path; tail; tail = strchr(tail, '/') ? strchr(tail, '/') + 1 : NULL) {
        json_t *class = json_object_get(classes, tail);
        if (!class && extension)
            class = json_object_getn(classes, tail, (size_t)(extension - tail));
        if (class)
            return class;
    }
    return NULL;
}

bool samples_match_classes(json_t *job, Error *error)
{
    json_t *accuracy = json_object_get(job, "accuracy"), *image;
    const char *path = json_get_string(accuracy, "classes");
    CLEANUP(free) char *text = NULL;
    Error not_text; /* an .npy file, which the daemon reads */
    if (!json_is_array(json_object_get(accuracy, "inputs")) || !is_local_file(path) ||
        !text_file_read(path, MAX_LABELS_BYTES, &text, &not_text))
        return true;
    CLEANUP(json_decref) json_t *by_names = json_object();
    if (!read_named_classes(text, by_names, error))
        return fail_within(error, "%s", path);
    if (!json_object_size(by_names))
        return true;

    CLEANUP(json_decref) json_t *list = json_array();
    size_t index;
    json_array_foreach (json_object_get(accuracy, "inputs"), index, image) {
        const char *name = json_string_value(image) ?: "";
        if (json_array_append(list, class_of(by_names, name)) != 0)
            return fail(error, ERROR_INVALID, "%s has no class for %s", path, name);
    }
    return json_object_set(accuracy, "classes", list) == 0;
}
