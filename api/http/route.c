#include "api/http/route.h"

#include <string.h>

#include "api/http/request.h"
#include "base/text.h"

typedef struct {
    const char *id, *name;
    size_t id_length;
} PathParts;

static bool path_matches(const char *pattern, const char *path, PathParts *ret)
{
    *ret = (PathParts){0};
    while (*pattern) {
        if (strcmp(pattern, "{name}") == 0) {
            ret->name = path;
            return *path;
        }
        if (strncmp(pattern, "{id}", 4) == 0) {
            ret->id = path;
            ret->id_length = strcspn(path, "/");
            if (!ret->id_length)
                return false;
            pattern += 4;
            path += ret->id_length;
        } else if (*pattern++ != *path++) {
            return false;
        }
    }
    return !*path || strcmp(path, "/") == 0;
}

static bool take_parts(Request *request, const PathParts *parts, Error *error)
{
    if (parts->name)
        request->name = must_strdup(parts->name);
    if (!parts->id)
        return true;
    request->id_text = must_format("%.*s", (int)parts->id_length, parts->id);
    if (request->route->text_id)
        return true;
    if (strspn(request->id_text, "0123456789") != parts->id_length || parts->id_length > 18)
        return fail(error, ERROR_NOT_FOUND, "\"%.60s\" is not an id; ids are whole numbers",
                    request->id_text);
    request->id = strtoll(request->id_text, NULL, 10);
    return true;
}

bool route_find(Request *request, const char *method, const char *path, Error *error)
{
    CLEANUP(buffer_done) Buffer allowed = {0};
    const char *wanted = strcmp(method, "HEAD") == 0 ? "GET" : method;
    for (const Route *const *table = ROUTE_TABLES; *table; table++) {
        for (const Route *route = *table; route->method; route++) {
            PathParts parts;
            if (!path_matches(route->path, path, &parts))
                continue;
            if (strcmp(route->method, wanted) == 0) {
                request->route = route;
                return take_parts(request, &parts, error);
            }
            buffer_format(&allowed, "%s%s", allowed.size ? ", " : "", route->method);
        }
    }
    if (!allowed.size)
        return fail(error, ERROR_NOT_FOUND,
                    "there is no route %.200s; /openapi.json lists the routes", path);
    request->allowed_methods = buffer_take(&allowed);
    return refuse(request, 405, error, "%.200s takes %s, not %.20s", path, request->allowed_methods,
                  method);
}

typedef struct {
    json_t *values;
    char repeated[64];
} Arguments;

static enum MHD_Result collect_argument(void *context, enum MHD_ValueKind kind, const char *key,
                                        const char *value)
{
    (void)kind;
    Arguments *arguments = context;
    CLEANUP(free) char *name = must_strdup(key);
    text_make_utf8(name);
    if (json_object_get(arguments->values, name))
        *stpncpy(arguments->repeated, name, sizeof arguments->repeated - 1) = '\0';
    if (*name)
        json_object_set_new(arguments->values, name, json_text(value ?: ""));
    return MHD_YES;
}

bool route_read_query(Request *request, Error *error)
{
    static const Field NO_FIELDS[] = {{0}};
    const Route *route = request->route;
    /* Browsers and probes add their own arguments to public pages. */
    if (route->public)
        return true;
    request->arguments = json_object();
    Arguments arguments = {request->arguments};
    MHD_get_connection_values(request->connection, MHD_GET_ARGUMENT_KIND, collect_argument,
                              &arguments);
    if (arguments.repeated[0])
        return fail(error, ERROR_INVALID, "in the query: \"%s\" is given twice",
                    arguments.repeated);
    request->query = must_calloc(1, route->query_size + 1);
    return fields_read(route->query ?: NO_FIELDS, request->arguments, request->query, error) ||
           fail_within(error, "in the query");
}

bool route_takes_file(const Route *route)
{
    return route->body && strcmp(route->body, FILE_MEDIA_TYPE) == 0;
}

bool route_writes(const Route *route)
{
    return strcmp(route->method, "GET") != 0;
}
