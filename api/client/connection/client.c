#include "api/client/connection/client.h"

#include <curl/curl.h>
#include <stdarg.h>
#include <string.h>

#include "api/client/connection/interrupt.h"
#include "api/client/connection/settings.h"
#include "base/json_print.h"
#include "base/version.h"

#define CONNECT_TIMEOUT_S 10L

/* How long the daemon may be silent. To admit or delete a large suite takes a board minutes. */
#define READ_SILENCE_S 60L
#define WRITE_SILENCE_S 900L

typedef struct curl_slist Headers;
DEFINE_CLEANUP(Headers, curl_slist_free_all)

struct Client {
    CURL *curl;
    char *url, *token;
    const char *ca_certificate;
    bool is_loopback, quiet;
    char problem[CURL_ERROR_SIZE];
};

bool client_open(const Invocation *invocation, const char *url, Client **ret, Error *error)
{
    CLEANUP(client_free) Client *client = must_calloc(1, sizeof *client);
    url = url ?: option_value(invocation, "url") ?: environment_value("NNBENCH_URL");
    if (!settings_url(url ?: DEFAULT_URL, &client->url, &client->is_loopback, error) ||
        !settings_token(invocation, &client->token, error))
        return false;
    client->quiet = option_value(invocation, "quiet");
    client->ca_certificate =
        option_value(invocation, "ca-cert") ?: environment_value("NNBENCH_CA_CERT");
    if (client->ca_certificate && access(client->ca_certificate, R_OK) != 0)
        return fail_errno(error, "cannot read %s", client->ca_certificate);
    client->curl = curl_easy_init();
    if (!client->curl)
        return fail(error, ERROR_DAEMON, "cannot start libcurl");
    *ret = TAKE(client);
    return true;
}

void client_free(Client *client)
{
    if (!client)
        return;
    curl_easy_cleanup(client->curl);
    free(client->url);
    free(client->token);
    free(client);
}

const char *client_url(const Client *client)
{
    return client->url;
}

bool client_is_quiet(const Client *client)
{
    return client->quiet;
}

typedef struct {
    CURL *curl;
    Buffer *body;
    FILE *sink;
} Receiver;

static size_t receive(char *bytes, size_t size, size_t count, void *context)
{
    const Receiver *receiver = context;
    long status = 0;
    curl_easy_getinfo(receiver->curl, CURLINFO_RESPONSE_CODE, &status);
    if (receiver->sink && status / 100 == 2)
        return fwrite(bytes, 1, size * count, receiver->sink);
    buffer_add(receiver->body, bytes, size * count);
    return size * count;
}

static int watch_transfer(void *context, curl_off_t to_receive, curl_off_t received,
                          curl_off_t to_send, curl_off_t sent)
{
    (void)to_receive;
    (void)received;
    const Call *call = context;
    if (call->on_sent)
        call->on_sent(call->context, sent, to_send);
    return call->interruptible && interrupted();
}

static void set_connection(Client *client, const Call *call)
{
    CURL *curl = client->curl;
    CLEANUP(free) char *url = must_format("%s%s", client->url, call->path);
    bool writes = call->body || call->file || (call->method && strcmp(call->method, "DELETE") == 0);
    curl_easy_reset(curl);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L); /* calls may run on several threads */
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "nnbench/" NNBENCHD_VERSION);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, client->problem);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_TIMEOUT_S);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)(call->timeout_s * 1000));
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME,
                     (long)call->wait_s + (writes ? WRITE_SILENCE_S : READ_SILENCE_S));
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, watch_transfer);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, call);
    if (client->is_loopback)
        curl_easy_setopt(curl, CURLOPT_PROXY, "");
    if (client->ca_certificate) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, client->ca_certificate);
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    }
}

static void set_content(CURL *curl, const Call *call, const char *body)
{
    if (call->file) {
        curl_easy_setopt(curl, CURLOPT_UPLOAD, 1L);
        curl_easy_setopt(curl, CURLOPT_READDATA, call->file);
        curl_easy_setopt(curl, CURLOPT_INFILESIZE_LARGE, (curl_off_t)call->file_size);
    } else if (call->method && strcmp(call->method, "HEAD") == 0) {
        curl_easy_setopt(curl, CURLOPT_NOBODY, 1L);
    } else if (call->method) {
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body ?: "");
    }
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, call->method);
}

static Headers *make_headers(const Client *client, const Call *call)
{
    Headers *headers = NULL;
    if (client->token) {
        CLEANUP(free) char *line = must_format("Authorization: Bearer %s", client->token);
        headers = curl_slist_append(headers, line);
    }
    if (call->body)
        headers = curl_slist_append(headers, "Content-Type: application/json");
    return call->header ? curl_slist_append(headers, call->header) : headers;
}

static bool fail_transfer(const Client *client, CURLcode code, Error *error)
{
    if (code == CURLE_ABORTED_BY_CALLBACK)
        return fail(error, ERROR_CANCELLED, "interrupted");
    const char *hint =
        code == CURLE_PEER_FAILED_VERIFICATION ? "; --ca-cert names a certificate to trust"
        : code == CURLE_COULDNT_CONNECT        ? "; start nnbenchd, or set --url or NNBENCH_URL"
                                               : "";
    return fail(error, ERROR_DAEMON, "cannot reach the daemon at %s: %s%s", client->url,
                *client->problem ? client->problem : curl_easy_strerror(code), hint);
}

static bool fail_refused(const Client *client, long status, const Buffer *body, Error *error)
{
    CLEANUP(json_decref) json_t *problem = json_loadb(body->bytes ?: "", body->size, 0, NULL);
    const char *detail = json_get_string(problem, "detail");
    if (status == 401)
        return fail(error, ERROR_DAEMON, "the daemon at %s %s", client->url,
                    client->token ? "does not accept this token"
                                  : "needs a token: give --token-file, or set NNBENCH_TOKEN");
    if (!*detail)
        return fail(error, ERROR_DAEMON, "%s answered with HTTP status %ld; is it an nnbenchd?",
                    client->url, status);
    ErrorKind kind = status == 403 || status == 429 || status >= 500 ? ERROR_DAEMON
                     : status == 404                                 ? ERROR_NOT_FOUND
                     : status == 409                                 ? ERROR_CONFLICT
                                                                     : ERROR_INVALID;
    return fail_at(error, kind, json_get_string(problem, "pointer"), "%s", detail);
}

bool client_call(Client *client, Call *call, Buffer *ret_body, Error *error)
{
    CLEANUP(free) char *request = json_print(call->body);
    CLEANUP(curl_slist_free_all) Headers *headers = make_headers(client, call);
    CLEANUP(buffer_done) Buffer body = {0};
    set_connection(client, call);
    set_content(client->curl, call, request);
    curl_easy_setopt(client->curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(client->curl, CURLOPT_WRITEFUNCTION, receive);
    Receiver receiver = {client->curl, &body, call->sink};
    curl_easy_setopt(client->curl, CURLOPT_WRITEDATA, &receiver);

    call->status = 0;
    CURLcode code = curl_easy_perform(client->curl);
    if (code != CURLE_OK)
        return fail_transfer(client, code, error);
    curl_easy_getinfo(client->curl, CURLINFO_RESPONSE_CODE, &call->status);
    if (call->status / 100 != 2 && call->status != 304)
        return fail_refused(client, call->status, &body, error);
    if (ret_body) {
        *ret_body = body;
        body = (Buffer){0};
    }
    return true;
}

bool client_call_json(Client *client, Call *call, json_t **ret, Error *error)
{
    CLEANUP(buffer_done) Buffer body = {0};
    if (!client_call(client, call, &body, error))
        return false;
    if (!ret)
        return true;
    CLEANUP(json_decref) json_t *answer = json_loadb(body.bytes ?: "", body.size, 0, NULL);
    if (!json_is_object(answer))
        return fail(error, ERROR_DAEMON, "%s did not answer with JSON; is it an nnbenchd?",
                    client->url);
    *ret = TAKE(answer);
    return true;
}

__attribute__((format(printf, 5, 0))) static bool
call_path(Client *client, Call call, json_t **ret, Error *error, const char *format, va_list values)
{
    char *path;
    if (vasprintf(&path, format, values) < 0)
        return fail(error, ERROR_NO_MEMORY, "out of memory");
    call.path = path;
    bool answered = client_call_json(client, &call, ret, error);
    free(path);
    return answered;
}

bool client_get(Client *client, json_t **ret, Error *error, const char *path, ...)
{
    va_list values;
    va_start(values, path);
    bool answered = call_path(client, (Call){.interruptible = true}, ret, error, path, values);
    va_end(values);
    return answered;
}

bool client_send(Client *client, const char *method, const json_t *body, json_t **ret, Error *error,
                 const char *path, ...)
{
    va_list values;
    va_start(values, path);
    bool answered = call_path(client, (Call){method, .body = body}, ret, error, path, values);
    va_end(values);
    return answered;
}

void path_add_escaped(Buffer *path, const char *text)
{
    char *escaped = curl_easy_escape(NULL, text, 0);
    buffer_add_text(path, escaped ?: "");
    curl_free(escaped);
}

void path_add_query(Buffer *path, const char *name, const char *value)
{
    if (!value)
        return;
    buffer_format(path, "%c%s=", strchr(path->bytes, '?') ? '&' : '?', name);
    path_add_escaped(path, value);
}

void path_add_options(Buffer *path, const Invocation *invocation, const OptionGroup *group)
{
    for (const Option *option = group->options; option->name; option++)
        if (option->field)
            path_add_query(path, option->field, option_value(invocation, option->name));
}
