#include "api/http/request.h"

#include "api/http/connections.h"
#include "api/http/json_body.h"
#include "api/http/reply.h"

static void end_wait(Request *request)
{
    if (request->wait.then)
        LIST_REMOVE(request, wait.link);
    request->wait.then = NULL;
}

void request_free(Request *request)
{
    if (!request)
        return;
    request->api->request_count--;
    end_wait(request);
    if (request->response)
        MHD_destroy_response(request->response);
    if (request->free_state)
        request->free_state(request->state);
    upload_free(request->upload);
    buffer_done(&request->body);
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
        return json_body_read(request->upload->path, ret, error);
    return json_body_parse(request->body.bytes ?: "", request->body.size, ret, error);
}

bool request_may_wait(Request *request, Error *error)
{
    const Api *api = request->api;
    if (api->stopping)
        return refuse(request, 503, error, "the daemon is stopping");
    /* The rest of the connections stay free for clients that want a quick answer. */
    int limit = MAX(api->options.limits.max_connections / 4 * 3, 1);
    return request->suspended || api->suspended_count < limit ||
           refuse(request, 429, error,
                  "%d clients are waiting already, three quarters of max_connections", limit);
}

void request_wait(Request *request, double deadline_ms, bool (*is_over)(Request *), Step *then)
{
    end_wait(request);
    request->wait.then = then;
    request->wait.is_over = is_over;
    request->wait.deadline_ms = deadline_ms;
    LIST_INSERT_HEAD(&request->api->waiting, request, wait.link);
}

void request_suspend(Request *request)
{
    request->suspended = true;
    request->api->suspended_count++;
    MHD_suspend_connection(request->connection);
    connections_hold(request->api->connections, request->connection, request);
}

void request_continue(Request *request, Step *step)
{
    end_wait(request);
    Error error;
    if (!step(request, &error))
        reply_problem(request, &error);
    if (!request->status || !request->suspended)
        return;
    Api *api = request->api;
    request->suspended = false;
    api->suspended_count--;
    api->resumed = true;
    connections_hold(api->connections, request->connection, NULL);
    MHD_resume_connection(request->connection);
}
