#include "api/http/request.h"

#include "api/http/budget.h"
#include "api/http/json_body.h"
#include "api/http/waits.h"

Request *request_new(Api *api, struct MHD_Connection *connection)
{
    Request *request = must_calloc(1, sizeof *request);
    request->api = api;
    request->connection = connection;
    api->request_count++;
    LIST_INSERT_HEAD(&api->requests, request, link);
    return request;
}

static void free_json(void *value)
{
    json_decref(value);
}

json_t *request_keep_json(Request *request, json_t *value)
{
    request->free_state = free_json;
    return request->state = value;
}

void request_lighten(Request *request)
{
    if (request->free_state)
        TAKE(request->free_state)(TAKE(request->state));
    Api *api = request->api;
    if (request->upload && slice_is_over(api))
        // NOLINTNEXTLINE(bugprone-sizeof-expression): it is an array of pointers
        *APPEND(api->dropped_bodies, api->dropped_count) = TAKE(request->upload);
    upload_free(TAKE(request->upload));
    buffer_done(&request->body);
    budget_release(request);
}

void request_free(Request *request)
{
    if (!request)
        return;
    request->api->request_count--;
    request->api->waiter_count -= request->is_waiter;
    LIST_REMOVE(request, link);
    request_end_wait(request);
    if (request->response)
        MHD_destroy_response(request->response);
    request_lighten(request);
    buffer_done(&request->stream.pending);
    json_decref(request->arguments);
    free(request->allowed_methods);
    free(request->query);
    free(request->name);
    free(request->id_text);
    free(request);
}

const char *request_header(const Request *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

bool request_json(Request *request, json_t **ret, Error *error)
{
    if (request->route->body_optional && !request->body_size) {
        *ret = json_object();
        return true;
    }
    if (request->upload)
        return budget_take(request, HELD_IN_MEMORY, request->body_cost, error) &&
               json_body_read(request->upload->path, ret, error);
    return json_body_parse(request->body.bytes ?: "", request->body.size, ret, error);
}
