/* About the daemon itself. */
#include "api/http/background.h"
#include "api/http/json_body.h"
#include "api/http/reply.h"
#include "api/openapi/openapi.h"
#include "api/routes/tables.h"
#include "base/timestamp.h"
#include "base/version.h"
#include "store/files/backup.h"

#define SQLITE_MEDIA_TYPE "application/vnd.sqlite3"

static bool get_health(Request *request, Error *error)
{
    (void)error;
    return reply_json(request, 200, json_pack("{s:s}", "status", "ok"));
}

static bool get_daemon(Request *request, Error *error)
{
    (void)error;
    const Api *api = request->api;
    const Limits *limits = &api->options.limits;
    json_t *limits_json = json_pack(
        "{s:i,s:i,s:i,s:i,s:i,s:i,s:i}", "max_body_mb", limits->max_body_mb, "max_upload_mb",
        limits->max_upload_mb, "max_suite_jobs", limits->max_suite_jobs, "max_queued_jobs",
        limits->max_queued_jobs, "max_connections", limits->max_connections, "max_json_depth",
        MAX_JSON_DEPTH, "client_memory_mb", limits->client_memory_mb);
    return reply_json(request, 200,
                      json_pack("{s:s,s:s,s:b,s:s,s:I,s:o,s:b,s:o}", "version", NNBENCHD_VERSION,
                                "board", api->options.board_name, "hub", api->options.hub,
                                "database", store_uuid(api->store), "seq",
                                (json_int_t)store_seq(api->store), "started_at",
                                timestamp_json(api->started_ms), "read_only", request->read_only,
                                "limits", limits_json));
}

static bool get_openapi(Request *request, Error *error)
{
    (void)error;
    return reply_json(request, 200, openapi_document(request->api->options.token_file));
}

typedef struct {
    Api *api;
    Backup *backup;
    int descriptor;
} Copy;

static void copy_free(void *state)
{
    Copy *copy = state;
    copy->api->backing_up = false;
    backup_free(copy->backup);
    free(copy);
}

static bool make_copy(void *state, const atomic_bool *is_unwanted, Error *error)
{
    Copy *copy = state;
    for (copy->descriptor = -1; copy->descriptor < 0;) {
        if (*is_unwanted)
            return fail(error, ERROR_CANCELLED, "the client left, or the daemon is stopping");
        if (!backup_step(copy->backup, &copy->descriptor, error))
            return false;
    }
    return true;
}

static bool send_copy(Request *request, Error *error)
{
    if (!reply_file(request, SQLITE_MEDIA_TYPE, ((Copy *)request->state)->descriptor, error))
        return false;
    reply_header(request, "Content-Disposition", "attachment; filename=\"nnbenchd.db\"");
    return true;
}

/* A copy takes its room on the disk until it has been read, so there is one at a time. */
static bool get_backup(Request *request, Error *error)
{
    if (request->api->backing_up)
        return refuse(request, 429, error, "another backup is being made or downloaded");
    Copy *copy = request->state = must_calloc(1, sizeof *copy);
    request->free_state = copy_free;
    copy->api = request->api;
    copy->api->backing_up = true;
    return backup_start(copy->api->store, &copy->backup, error) &&
           request_work(request, true, make_copy, send_copy, error);
}

const Route SERVICE_ROUTES[] = {
    {"GET", "/healthz", get_health, "getHealth", "Check that the daemon answers", .public = true,
     .answers = {{200, "It does.", "Health"}}},
    {"GET", "/v1/daemon", get_daemon, "getDaemon", "Read the daemon's version, name and limits",
     .answers = {{200, "The daemon.", "Daemon"}}},
    {"GET", "/v1/backup", get_backup, "getBackup", "Download a consistent copy of the database",
     .costly = true,
     .answers = {{200, "The database, as of one moment. Uploads are not in it.", SQLITE_MEDIA_TYPE},
                 {429, "Another backup is being made or downloaded."},
                 {507, "The disk has no room for the copy."}}},
    {"GET", "/openapi.json", get_openapi, "getOpenApi", "Read this document",
     .answers = {{200, "OpenAPI 3.1.", JSON_MEDIA_TYPE}}},
    {0},
};
