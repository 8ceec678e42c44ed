/* On the hub a file is named by its content, so a task that starts hours later still gets the model
 * that the run was submitted with. */
#include "api/client/farm/plan.h"

#include <fcntl.h>
#include <string.h>

#include "api/admission/admit.h"
#include "api/client/farm/hub.h"
#include "api/client/jobs/file_set.h"
#include "api/client/jobs/uploads.h"
#include "api/client/output/text.h"
#include "base/file.h"
#include "formats/job/data_files.h"
#include "formats/job/suite.h"

DEFINE_CLEANUP(FILE, fclose)

typedef struct {
    Client *hub;
    json_t *names; /* the boards', by what the request said */
    json_t *files; /* a file set */
    char *scratch; /* a folder, once something has been fetched */
    int fetched_count;
} Gathering;

static void gathering_done_at_exit(Gathering *gathering)
{
    Error ignored;
    if (gathering->scratch)
        folder_remove(gathering->scratch, &ignored);
    free(gathering->scratch);
    json_decref(gathering->names);
    json_decref(gathering->files);
}

static bool fetch_named(Gathering *gathering, const char *name, char **ret_path, Error *error)
{
    if (!gathering->scratch) {
        CLEANUP(free) char *folder = scratch_template();
        if (!mkdtemp(folder))
            return fail_errno(error, "cannot create %s", folder);
        gathering->scratch = TAKE(folder);
    }
    *ret_path = must_format("%s/%d", gathering->scratch, gathering->fetched_count++);
    CLEANUP(fclose) FILE *file = fopen(*ret_path, "wbe");
    if (!file)
        return fail_errno(error, "cannot write %s", *ret_path);
    return hub_download(gathering->hub, name, file, error) ||
           (error->kind == ERROR_NOT_FOUND &&
            fail(error, ERROR_NOT_FOUND,
                 "\"%.200s\" is not a network, an operator or a file, here or on the hub", name));
}

/* A DataFinder for a model that is on the hub. */
static bool fetch_data(void *gathering, const char *model, const char *name, const char *location,
                       char **ret_path, Error *error)
{
    (void)location;
    CLEANUP(free) char *own = must_format(OWN_DATA_FILE, model, name);
    long status;
    if (!ask_for_file(((Gathering *)gathering)->hub, own, "", &status, error))
        return false;
    return fetch_named(gathering, status == 404 ? name : own, ret_path, error) ||
           (error->kind == ERROR_NOT_FOUND &&
            fail(error, ERROR_NOT_FOUND, "the hub has %.200s, but not its external data \"%.200s\"",
                 model, name));
}

static bool gather_file(Gathering *gathering, const char *given, Error *error)
{
    CLEANUP(free) char *fetched = NULL;
    CLEANUP(free) char *name = NULL;
    bool is_here = strchr(given, '/') || is_local_file(given);
    if ((!is_here && !fetch_named(gathering, given, &fetched, error)) ||
        !file_set_add(gathering->files, fetched ?: given, basename(given),
                      is_here ? find_local_data : fetch_data, is_here ? (void *)given : gathering,
                      NULL, &name, error))
        return false;
    json_object_set_new_nocheck(gathering->names, given, json_string(name));
    return true;
}

static bool gather_one(void *context, json_t *name, Error *error)
{
    Gathering *gathering = context;
    const char *given = json_string_value(name);
    if (!json_object_get(gathering->names, given) && !gather_file(gathering, given, error))
        return false;
    json_string_set(name, json_get_string(gathering->names, given));
    return true;
}

static bool store_content(Client *hub, const json_t *file, Error *error)
{
    CLEANUP(free) char *name = hub_content_name(string_at(file, "sha256"));
    bool sent;
    return send_if_new(hub, name, file, &sent, error);
}

/* All but what depends on a board can be checked here, before any board is taken. */
static bool prepare_job(json_t *job, const char *run, json_t *files, Error *error)
{
    if (json_at(job, "lease"))
        return fail_at(error, ERROR_INVALID, "/lease", "a farm's tasks take their own leases");
    json_t *tags = json_at(job, "tags");
    if (!tags || json_is_string(tags) || json_is_array(tags)) {
        tags = json_is_array(tags) ? json_copy(tags) : json_pack("[O*]", tags);
        json_array_append_new(tags, json_string(run));
        json_object_set_new(job, "tags", tags);
    }
    CLEANUP(json_decref)
    json_t *site =
        json_pack("{s:[s],s:O,s:b}", "devices", json_string_value(json_at(job, "device")) ?: "cl0",
                  "files", files, "allow_custom_kernels", true);
    CLEANUP(json_decref) json_t *admission = NULL;
    return admit_job(job, site, &admission, error);
}

bool plan_make(Client *hub, json_t *suite, const char *run, bool is_dry, json_t **ret, Error *error)
{
    CLEANUP(gathering_done) Gathering gathering = {hub, json_object(), json_object()};
    CLEANUP(json_decref) json_t *entries = NULL;
    CLEANUP(json_decref)
    json_t *plan =
        json_pack("{s:i,s:[],s:{},s:{}}", "version", PLAN_VERSION, "jobs", "files", "data");
    bool says_dry;
    if (!visit_files(suite, gather_one, &gathering, error) ||
        !suite_expand(suite, gathering.files, &entries, &says_dry, error))
        return false;
    if (says_dry && !is_dry)
        return fail_at(error, ERROR_INVALID, "/dry_run", "for a farm, give --dry-run instead");
    size_t index;
    json_t *entry;
    json_array_foreach (entries, index, entry) {
        json_t *job = json_copy(json_object_get(entry, "job"));
        json_array_append_new(json_at(plan, "jobs"), job);
        if (!prepare_job(job, run, gathering.files, error))
            return fail_under(error, "%s", string_at(entry, "pointer"));
    }
    const char *name;
    json_t *file;
    json_object_foreach (gathering.files, name, file) {
        if (!is_dry && !store_content(hub, file, error))
            return false;
        json_object_set(json_at(plan, "files"), name, json_at(file, "sha256"));
        if (json_at(file, "data/0"))
            json_object_set(json_at(plan, "data"), name, json_at(file, "data"));
    }
    *ret = TAKE(plan);
    return true;
}

bool plan_store(Client *hub, const char *run, const json_t *plan, Error *error)
{
    CLEANUP(free) char *name = hub_plan_name(run);
    return client_send(hub, "PUT", plan, NULL, error, "/v1/files/%s", name);
}

bool plan_fetch(Client *hub, const char *run, json_t **ret, Error *error)
{
    CLEANUP(free) char *name = hub_plan_name(run);
    CLEANUP(buffer_done) Buffer path = {0};
    buffer_add_text(&path, "/v1/files/");
    path_add_escaped(&path, name);
    CLEANUP(json_decref) json_t *plan = NULL;
    if (!client_get(hub, &plan, error, "%s", path.bytes))
        return fail_within(error, "cannot fetch the plan of %.100s from %s", run, client_url(hub));
    if (number_at(plan, "version") != PLAN_VERSION)
        return fail(error, ERROR_UNSUPPORTED,
                    "the plan has version %g, and this nnbench knows only %d; upgrade it",
                    number_at(plan, "version"), PLAN_VERSION);
    *ret = TAKE(plan);
    return true;
}

void plan_delete(Client *hub, const char *run)
{
    CLEANUP(free) char *name = hub_plan_name(run);
    Error ignored; /* it is only a small file too many */
    client_send(hub, "DELETE", NULL, NULL, &ignored, "/v1/files/%s", name);
}

typedef struct {
    const json_t *hashes, *data;
    Client *hub, *board;
} Bringing;

static FILE *open_scratch(void)
{
    CLEANUP(free) char *path = scratch_template();
    int descriptor = mkostemp(path, O_CLOEXEC);
    if (descriptor < 0)
        return NULL;
    unlink(path);
    return fdopen(descriptor, "w+b");
}

static bool bring_file(const Bringing *bringing, const char *name, Error *error)
{
    const char *sha256 = json_get_string(bringing->hashes, name);
    CLEANUP(free) char *content = hub_content_name(sha256);
    CLEANUP(fclose) FILE *file = open_scratch();
    if (!file)
        return fail_errno(error, "cannot create a temporary file for %s", name);
    if (!hub_download(bringing->hub, content, file, error))
        return fail_within(error, "cannot fetch %s from the hub", name);
    Digest hash;
    int64_t size;
    if (!hash_file(file, &hash, &size, NULL))
        return fail_errno(error, "cannot read %s back", name);
    if (strcmp(hash.hex, sha256) != 0)
        return fail(error, ERROR_INVALID, "the hub's copy of %s is not the one that was submitted",
                    name);
    return send_file(bringing->board, name, file, size, error);
}

static bool board_lacks(const Bringing *bringing, const char *name, bool *ret, Error *error)
{
    long status = 0;
    bool answered = ask_for_file(bringing->board, name, json_get_string(bringing->hashes, name),
                                 &status, error);
    *ret = status != 304;
    return answered;
}

/* The daemon doubts data that came after its model, so the model follows again. */
static bool bring_with_data(void *context, json_t *given, Error *error)
{
    const Bringing *bringing = context;
    const char *name = json_string_value(given);
    bool has_new_data = false, lacks;
    size_t index;
    json_t *data;
    json_array_foreach (json_object_get(bringing->data, name), index, data) {
        const char *data_name = json_string_value(data) ?: "";
        if (!board_lacks(bringing, data_name, &lacks, error) ||
            (lacks && !bring_file(bringing, data_name, error)))
            return false;
        has_new_data = has_new_data || lacks;
    }
    return board_lacks(bringing, name, &lacks, error) &&
           (!(lacks || has_new_data) || bring_file(bringing, name, error));
}

bool plan_bring_files(const json_t *plan, json_t *job, Client *hub, Client *board, Error *error)
{
    Bringing bringing = {json_at(plan, "files"), json_at(plan, "data"), hub, board};
    return visit_files(job, bring_with_data, &bringing, error);
}
