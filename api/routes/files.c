/* Uploads. A name never becomes part of a path, since content is stored by its hash. */
#include "store/files/files.h"

#include <fcntl.h>
#include <string.h>

#include "api/admission/submission.h"
#include "api/http/reply.h"
#include "api/routes/tables.h"
#include "base/file.h"
#include "base/text.h"

#define MAX_NAME_BYTES 255

/* Clients save files under these names, so those that would mean something to them are refused. */
static bool check_name(const char *name, Error *error)
{
    bool valid = text_is_utf8(name) && strlen(name) <= MAX_NAME_BYTES && strcmp(name, ".") != 0 &&
                 strcmp(name, "..") != 0;
    for (const unsigned char *byte = (const unsigned char *)name; valid && *byte; byte++)
        valid = *byte >= ' ' && *byte != 0x7f && *byte != '/' && *byte != '\\';
    return valid || fail(error, ERROR_INVALID,
                         "\"%.100s\" is not a file name: that is up to %d bytes of UTF-8, with no "
                         "slash, backslash or control character, and is not \".\" or \"..\"",
                         name, MAX_NAME_BYTES);
}

static bool put_file(Request *request, Error *error)
{
    Store *store = request->api->store;
    if (!check_name(request->name, error))
        return false;
    CLEANUP(json_decref) json_t *earlier = NULL;
    bool is_new = !store_file(store, request->name, &earlier, error);
    json_t *file;
    bool stored = store_put_file(store, request->name, request->upload, error) &&
                  store_file(store, request->name, &file, error);
    /* The upload may have mended content that a child has seen damaged. */
    json_object_clear(request->api->admissions);
    api_store_changed(request->api);
    return stored && reply_json(request, is_new ? 201 : 200, file);
}

static bool send_file(Request *request, Error *error)
{
    Store *store = request->api->store;
    CLEANUP(json_decref) json_t *file = NULL;
    if (!store_file(store, request->name, &file, error))
        return false;
    CLEANUP(free) char *etag = must_format("\"%s\"", json_get_string(file, "sha256"));
    CLEANUP(free) char *path = store_file_path(store, json_get_string(file, "sha256"));
    if (reply_if_unchanged(request, etag))
        return true;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return fail_errno(error, "cannot read \"%s\"; upload it again", request->name);
    if (!reply_file(request, FILE_MEDIA_TYPE, descriptor, error))
        return false;
    reply_header(request, "ETag", "%s", etag);
    return true;
}

/* A client that is told 304 does not upload again, so content that was touched is checked first. */
static bool get_file(Request *request, Error *error)
{
    Store *store = request->api->store;
    CLEANUP(json_decref) json_t *file = NULL;
    if (!store_file(store, request->name, &file, error))
        return false;
    const char *sha256 = json_get_string(file, "sha256");
    if (store_file_looks_untouched(store, sha256))
        return send_file(request, error);
    CLEANUP(free) char *path = store_file_path(store, sha256);
    FileStamp stamp = file_stamp(path);
    if (!stamp.text[0])
        return fail_errno(error, "cannot read \"%s\"; upload it again", request->name);
    CLEANUP(json_decref)
    json_t *task = json_pack("{s:s,s:s,s:{s:{s:{s:s,s:s}}}}", "kind", "files", "stamp", stamp.text,
                             "site", "files", request->name, "path", path, "sha256", sha256);
    return submission_inspect(request, task, true, send_file, error);
}

static bool delete_file(Request *request, Error *error)
{
    if (!store_delete_file(request->api->store, request->name, error))
        return false;
    api_store_changed(request->api);
    return reply_empty(request, 204);
}

static bool list_files(Request *request, Error *error)
{
    json_t *files;
    return store_list_files(request->api->store, &files, error) &&
           reply_json(request, 200, json_pack("{s:o}", "files", files));
}

const Route FILE_ROUTES[] = {
    {"GET", "/v1/files", list_files, "listFiles", "List the uploaded files",
     .answers = {{200, "The files, by name.", "FileList"}}},
    {"PUT", "/v1/files/{name}", put_file, "putFile", "Upload a model, image, labels or tensor file",
     .body = FILE_MEDIA_TYPE, .body_optional = true,
     .answers = {{200, "The file has replaced another. Queued jobs keep the old one.", "File"},
                 {201, "The file is new.", "File"}}},
    {"GET", "/v1/files/{name}", get_file, "getFile", "Download a file",
     .answers = {{200, "The bytes. The ETag is their SHA-256.", FILE_MEDIA_TYPE},
                 FILE_HAS_CHANGED}},
    {"DELETE", "/v1/files/{name}", delete_file, "deleteFile", "Delete a file",
     .answers = {{204, "The name is gone. Queued jobs keep the content."}}},
    {0},
};
