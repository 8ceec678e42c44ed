#include "api/http/reply.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "api/http/budget.h"
#include "base/json_print.h"
#include "base/log.h"
#include "base/sha256.h"

#define STREAM_BLOCK_BYTES (16u << 10)

void reply_header(Request *request, const char *name, const char *format, ...)
{
    char value[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(value, sizeof value, format, arguments);
    va_end(arguments);
    const char *earlier = MHD_get_response_header(request->response, name);
    if (earlier)
        MHD_del_response_header(request->response, name, earlier);
    MHD_add_response_header(request->response, name, value);
}

bool reply_with(Request *request, int status, const char *media_type, struct MHD_Response *response)
{
    must_have(response);
    if (request->response)
        MHD_destroy_response(request->response);
    request->status = status;
    request->response = response;
    if (media_type)
        reply_header(request, "Content-Type", "%s", media_type);
    reply_header(request, "Cache-Control", "no-cache");
    reply_header(request, "X-Content-Type-Options", "nosniff");
    if (request->origin) {
        reply_header(request, "Access-Control-Allow-Origin", "%s", request->origin);
        reply_header(request, "Access-Control-Expose-Headers", "ETag, Location, Retry-After");
        reply_header(request, "Vary", "Origin");
    }
    return true;
}

bool reply_empty(Request *request, int status)
{
    return reply_with(request, status, NULL,
                      MHD_create_response_from_buffer(0, NULL, MHD_RESPMEM_PERSISTENT));
}

bool reply_if_unchanged(Request *request, const char *etag)
{
    const char *known = request_header(request, "If-None-Match");
    if (!known || (!strstr(known, etag) && strcmp(known, "*") != 0))
        return false;
    reply_empty(request, 304);
    reply_header(request, "ETag", "%s", etag);
    return true;
}

static bool hold_reply(Request *request, size_t size, Error *error)
{
    request_lighten(request);
    if (!request->owes_answer)
        return budget_take_some(request, HELD_IN_MEMORY, size, error);
    budget_set(request, HELD_IN_MEMORY, size);
    return true;
}

bool reply_text(Request *request, int status, const char *media_type, char *text)
{
    CLEANUP(free) char *body = text;
    size_t size = strlen(body);
    char etag[32] = "";
    if (status == 200 && strcmp(request->route->method, "GET") == 0) {
        snprintf(etag, sizeof etag, "\"%.24s\"", digest_of(body, size).hex);
        if (reply_if_unchanged(request, etag))
            return true;
    }
    Error error;
    if (!hold_reply(request, size, &error)) {
        reply_problem(request, &error);
        return true;
    }
    reply_with(request, status, media_type,
               MHD_create_response_from_buffer(size, TAKE(body), MHD_RESPMEM_MUST_FREE));
    if (etag[0])
        reply_header(request, "ETag", "%s", etag);
    return true;
}

/* The newline keeps a shell's prompt off the end of curl's output. */
static char *with_newline(char *text)
{
    size_t size = strlen(text);
    Buffer line = {text, size, size + 1};
    buffer_add_text(&line, "\n");
    return line.bytes;
}

bool reply_json_text(Request *request, int status, char *text)
{
    return reply_text(request, status, JSON_MEDIA_TYPE, with_newline(text));
}

bool reply_json(Request *request, int status, json_t *value)
{
    char *text = json_print(value);
    json_decref(value);
    return reply_json_text(request, status, text);
}

bool reply_file(Request *request, const char *media_type, int descriptor, Error *error)
{
    struct stat status;
    if (fstat(descriptor, &status) < 0) {
        error_set_errno(error, "cannot read a stored file");
        close(descriptor);
        return false;
    }
    return reply_with(request, 200, media_type,
                      MHD_create_response_from_fd64(status.st_size, descriptor));
}

bool reply_stream(Request *request, const char *media_type, uint64_t size,
                  MHD_ContentReaderCallback read)
{
    return reply_with(
        request, 200, media_type,
        MHD_create_response_from_callback(size, STREAM_BLOCK_BYTES, read, request, NULL));
}

static int status_of(ErrorKind kind)
{
    switch (kind) {
    case ERROR_SYNTAX:
        return 400;
    case ERROR_NOT_FOUND:
        return 404;
    case ERROR_CONFLICT:
        return 409;
    case ERROR_INVALID:
    case ERROR_UNSUPPORTED:
    case ERROR_TOO_LARGE:
        return 422;
    case ERROR_NO_MEMORY:
    case ERROR_CANCELLED:
        return 503;
    case ERROR_NO_SPACE:
        return 507;
    default:
        return 500;
    }
}

void reply_problem(Request *request, const Error *error)
{
    int status = request->refusal_status ?: status_of(error->kind);
    const char *title =
        request->refusal_status ? MHD_get_reason_phrase_for(status) : error_title(error->kind);
    if (status == 500)
        log_error("%s", error->detail);
    CLEANUP(json_decref)
    json_t *problem = json_pack("{s:i,s:s,s:s,s:s}", "status", status, "title", title, "detail",
                                error->detail, "pointer", error->pointer);
    reply_text(request, status, "application/problem+json", with_newline(json_print(problem)));
    if (status == 401)
        reply_header(request, "WWW-Authenticate", "Bearer realm=\"nnbenchd\"");
    if (status == 405)
        reply_header(request, "Allow", "%s", request->allowed_methods);
    if (status == 429 || status == 503 || status == 507)
        reply_header(request, "Retry-After", "5");
}
