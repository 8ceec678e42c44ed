#include "api/client/jobs/uploads.h"

#include <string.h>
#include <sys/stat.h>

#include "api/client/jobs/file_set.h"
#include "api/client/output/text.h"
#include "base/text.h"
#include "formats/job/data_files.h"
#include "ops/networks/networks.h"
#include "ops/operator.h"

#define FILE_FIELDS "model image labels weights file"
#define SAMPLE_FIELDS "accuracy.inputs accuracy.calibration accuracy.classes"

/* After this many, as for a folder of images, uploads are only counted. */
#define MAX_UPLOADS_NAMED 5

/* A board takes seconds to read a file of this size. */
#define LONG_READ_BYTES 100e6

DEFINE_CLEANUP(FILE, fclose)

typedef struct {
    Client *client;
    json_t *names;  /* the daemon's, by what the request said */
    json_t *files;  /* a file set */
    json_t *hashes; /* by the daemon's name */
    int sent_count;
} Uploads;

bool is_built_in(const char *name)
{
    const Operator *op;
    Error ignored;
    return network_find(name) || operator_find(name, &op, &ignored);
}

/* A sweep's key is a dotted path, and its value a list. */
static bool visit_member(const char *key, json_t *value, FileVisitor *visitor, void *context,
                         Error *error)
{
    const char *field = strrchr(key, '.') ? strrchr(key, '.') + 1 : key;
    if (json_is_string(value)) {
        bool is_network = strcmp(field, "model") == 0 && is_built_in(json_string_value(value));
        bool is_file = text_has_word(FILE_FIELDS, field) || text_has_word(SAMPLE_FIELDS, key);
        return !is_file || is_network || visitor(context, value, error);
    }
    if (strcmp(key, "inputs") == 0 && json_is_object(value))
        return true; /* shapes, by names that a model chose */
    size_t index;
    json_t *child;
    json_array_foreach (value, index, child)
        if (!json_is_number(child) && !visit_member(key, child, visitor, context, error))
            return false;
    /* Elsewhere, "inputs" are the names of a layer's tensors. */
    const char *prefix = strcmp(field, "accuracy") == 0 ? "accuracy." : "", *name;
    json_object_foreach (value, name, child) {
        CLEANUP(free) char *path = must_format("%s%s", prefix, name);
        if (!visit_member(path, child, visitor, context, error))
            return false;
    }
    return true;
}

bool visit_files(json_t *request, FileVisitor *visitor, void *context, Error *error)
{
    return visit_member("", request, visitor, context, error);
}

bool is_local_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

bool is_local_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static bool locate_file(void *folder, json_t *name, Error *error)
{
    (void)error;
    CLEANUP(free) char *path = must_format("%s/%s", (char *)folder, json_string_value(name));
    if (*json_string_value(name) != '/' && is_local_file(path))
        json_string_set_nocheck(name, path);
    return true;
}

void locate_files(json_t *request, const char *folder)
{
    Error ignored;
    visit_files(request, locate_file, (void *)folder, &ignored);
}

bool hash_file(FILE *file, Digest *ret, int64_t *ret_size, Progress *progress)
{
    struct stat facts;
    double total = fstat(fileno(file), &facts) == 0 ? (double)facts.st_size : 0, done = 0;
    struct sha256_ctx hash;
    sha256_init(&hash);
    uint8_t block[1 << 16];
    for (size_t size; (size = fread(block, 1, sizeof block, file));) {
        sha256_update(&hash, size, block);
        done += (double)size;
        if (progress && total >= LONG_READ_BYTES)
            progress_show(progress, done, total, "checksum %.1f of %.1f MB", done / 1e6,
                          total / 1e6);
    }
    if (progress)
        progress_clear(progress);
    *ret = digest_finish(&hash);
    *ret_size = ftello(file);
    return !ferror(file) && fseeko(file, 0, SEEK_SET) == 0;
}

static char *file_route(const char *name)
{
    Buffer path = {0};
    buffer_add_text(&path, "/v1/files/");
    path_add_escaped(&path, name);
    return buffer_take(&path);
}

bool ask_for_file(Client *client, const char *name, const char *hash, long *ret_status,
                  Error *error)
{
    CLEANUP(free) char *route = file_route(name);
    CLEANUP(free) char *condition = must_format("If-None-Match: \"%s\"", hash);
    Call call = {"HEAD", route, condition, .interruptible = true};
    bool answered = client_call(client, &call, NULL, error);
    *ret_status = call.status;
    /* A refusal of HEAD has no detail. The request that follows will get one. */
    return answered || call.status != 0;
}

static void show_sent(void *progress, int64_t done, int64_t total)
{
    progress_show(progress, (double)done, (double)total, "upload %.1f of %.1f MB", done / 1e6,
                  total / 1e6);
}

static bool put_file(Client *client, const char *name, FILE *file, int64_t size, bool is_named,
                     Error *error)
{
    CLEANUP(free) char *route = file_route(name);
    Progress progress = progress_start(client_is_quiet(client));
    Call call = {"PUT",
                 route,
                 .file = file,
                 .file_size = size,
                 .interruptible = true,
                 .on_sent = show_sent,
                 .context = &progress};
    bool sent = client_call(client, &call, NULL, error);
    progress_clear(&progress);
    if (sent && is_named && !client_is_quiet(client))
        say("Uploaded %s (%.0f bytes)", name, (double)size);
    return sent;
}

bool send_file(Client *client, const char *name, FILE *file, int64_t size, Error *error)
{
    return put_file(client, name, file, size, true, error);
}

static bool send_path(Client *client, const char *name, const char *path, bool is_named,
                      Error *error)
{
    CLEANUP(fclose) FILE *file = fopen(path, "rbe");
    struct stat facts;
    if (!file || fstat(fileno(file), &facts) != 0)
        return fail_errno(error, "cannot read %s", path);
    return put_file(client, name, file, facts.st_size, is_named, error);
}

bool send_if_new(Client *client, const char *name, const json_t *file, bool *ret_sent, Error *error)
{
    long status;
    if (!ask_for_file(client, name, json_get_string(file, "sha256"), &status, error))
        return false;
    *ret_sent = status != 304;
    return !*ret_sent || send_path(client, name, json_get_string(file, "path"), true, error);
}

/* Where the daemon has a data file of the model's own, that is the one which it will read. */
static bool upload_data(Uploads *uploads, const char *model, const char *name, bool *ret_sent,
                        Error *error)
{
    const json_t *file = json_object_get(uploads->files, name);
    CLEANUP(free) char *own = must_format(OWN_DATA_FILE, model, name);
    long status;
    if (!ask_for_file(uploads->client, own, "", &status, error))
        return false;
    name = status == 200 || status == 409 ? own : name;
    json_object_set(uploads->hashes, name, json_object_get(file, "sha256"));
    return send_if_new(uploads->client, name, file, ret_sent, error);
}

static bool upload_local(Uploads *uploads, const char *path, Error *error)
{
    CLEANUP(free) char *name = NULL;
    Progress progress = progress_start(client_is_quiet(uploads->client));
    if (!file_set_add(uploads->files, path, basename(path), find_local_data, (void *)path,
                      &progress, &name, error))
        return false;
    json_t *file = json_object_get(uploads->files, name), *data_name;
    json_object_set(uploads->hashes, name, json_object_get(file, "sha256"));
    json_object_set_new_nocheck(uploads->names, path, json_string(name));
    bool has_new_data = false, sent;
    size_t index;
    json_array_foreach (json_object_get(file, "data"), index, data_name) {
        if (!upload_data(uploads, name, json_string_value(data_name), &sent, error))
            return false;
        has_new_data = has_new_data || sent;
    }
    /* The daemon doubts data that came after its model, so the model follows again. */
    long status = 0;
    if (!has_new_data &&
        !ask_for_file(uploads->client, name, json_get_string(file, "sha256"), &status, error))
        return false;
    return status == 304 || send_path(uploads->client, name, path,
                                      ++uploads->sent_count <= MAX_UPLOADS_NAMED, error);
}

static const char *nearest_built_in(const char *name)
{
    CLEANUP(free) const char **names = NULL;
    size_t count = 0;
    for (const Network *network = NETWORKS; network->name; network++)
        *APPEND(names, count) = network->name;
    for (const Operator *const *op = OPERATORS; *op; op++)
        *APPEND(names, count) = (*op)->name;
    return nearest_name(name, names, count);
}

static bool check_remote(Uploads *uploads, const char *name, Error *error)
{
    if (strchr(name, '/'))
        return access(name, F_OK) == 0 ? fail(error, ERROR_INVALID, "%s is not a plain file", name)
                                       : fail_errno(error, "cannot read %s", name);
    long status;
    if (!ask_for_file(uploads->client, name, "", &status, error))
        return false;
    if (status == 404 && strchr(name, '.'))
        return fail(error, ERROR_NOT_FOUND, "there is no file \"%.200s\", here or on the daemon",
                    name);
    if (status == 404)
        return fail(error, ERROR_NOT_FOUND,
                    "\"%.200s\" is not a network, an operator or a file; did you mean \"%s\"?",
                    name, nearest_built_in(name));
    json_object_set_new(uploads->names, name, json_string(name));
    return true;
}

static bool upload_one(void *context, json_t *name, Error *error)
{
    Uploads *uploads = context;
    const char *given = json_string_value(name);
    if (!json_object_get(uploads->names, given) &&
        !(is_local_file(given) ? upload_local : check_remote)(uploads, given, error))
        return false;
    json_string_set(name, json_get_string(uploads->names, given));
    return true;
}

bool upload_files(Client *client, json_t *request, json_t **ret_hashes, Error *error)
{
    CLEANUP(json_decref) json_t *names = json_object();
    CLEANUP(json_decref) json_t *hashes = json_object();
    CLEANUP(json_decref) json_t *files = json_object();
    Uploads uploads = {client, names, files, hashes};
    if (!visit_files(request, upload_one, &uploads, error))
        return false;
    if (uploads.sent_count > MAX_UPLOADS_NAMED && !client_is_quiet(client))
        say("Uploaded %d files in all", uploads.sent_count);
    *ret_hashes = TAKE(hashes);
    return true;
}

bool confirm_files(const json_t *job, json_t *hashes, Error *error)
{
    const char *name;
    json_t *pinned;
    json_object_foreach (json_at(job, "files"), name, pinned) {
        const json_t *ours = json_object_get(hashes, name);
        if (ours && !json_equal(ours, pinned))
            return fail(error, ERROR_DAEMON,
                        "job %.0f ran another \"%.200s\", which someone uploaded just after ours; "
                        "run it again",
                        number_at(job, "id"), name);
        for (const char *mark = name; !ours && (mark = strchr(mark, '+'));)
            if (json_object_get(hashes, ++mark) &&
                !json_equal(json_object_get(hashes, mark), pinned))
                return fail(error, ERROR_DAEMON,
                            "job %.0f read the upload \"%.200s\" in place of our \"%.200s\"; "
                            "delete that, and run it again",
                            number_at(job, "id"), name, mark);
    }
    return true;
}
