#include "api/http/server.h"

#include <math.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>

#include "api/http/access.h"
#include "api/http/budget.h"
#include "api/http/connections.h"
#include "api/http/receive.h"
#include "api/http/waits.h"
#include "api/http/writes.h"
#include "api/hub/conformance.h"
#include "api/routes/events.h"
#include "base/clock.h"
#include "base/text_file.h"

#define MAX_PEM_BYTES (1u << 20)
#define TLS_PRIORITIES "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"

/* Enough turns for a resumed connection to send its head and a body that fits the socket. */
#define TURNS_TO_FLUSH 8

/* While a TLS handshake waits for its client, libmicrohttpd 0.9.75 asks to run again at once, which
 * would take a core from the job that is being timed. The client's bytes still wake us. */
#define HANDSHAKE_NAP_MS 250

#define ACCEPT_MS 30

DEFINE_CLEANUP(Api, api_free)

/* Once it runs, the library complains only about clients, which is no news. */
__attribute__((format(printf, 2, 0))) static void note_problem(void *context, const char *format,
                                                               va_list arguments)
{
    Api *api = context;
    if (api->daemon || api->start_problem[0])
        return;
    vsnprintf(api->start_problem, sizeof api->start_problem, format, arguments);
    api->start_problem[strcspn(api->start_problem, "\n")] = '\0';
}

static bool read_tls_files(Api *api, Error *error)
{
    const ApiOptions *options = &api->options;
    if (!options->tls_certificate)
        return true;
    return (text_file_read(options->tls_certificate, MAX_PEM_BYTES, &api->tls_certificate, error) &&
            text_file_read(options->tls_key, MAX_PEM_BYTES, &api->tls_key, error)) ||
           fail_within(error, "TLS");
}

static bool start_daemon(Api *api, int socket, Error *error)
{
    const Limits *limits = &api->options.limits;
    struct MHD_OptionItem tls_options[] = {
        {MHD_OPTION_HTTPS_MEM_CERT, 0, api->tls_certificate},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, api->tls_key},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, TLS_PRIORITIES},
        {MHD_OPTION_END},
    };
    unsigned flags = MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME | MHD_USE_ERROR_LOG;
    if (api->tls_key)
        flags |= MHD_USE_TLS;
    else
        tls_options[0].option = MHD_OPTION_END;
    // clang-format off
    api->daemon = MHD_start_daemon(flags, 0, NULL, NULL, receive_request, api,
        MHD_OPTION_EXTERNAL_LOGGER, note_problem, api,
        MHD_OPTION_LISTEN_SOCKET, socket,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)limits->max_connections + SPARE_CONNECTIONS,
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)limits->idle_timeout_s,
        MHD_OPTION_NOTIFY_CONNECTION, connections_notify, api->connections,
        MHD_OPTION_NOTIFY_COMPLETED, receive_completed, api,
        MHD_OPTION_UNESCAPE_CALLBACK, receive_unescape, api,
        MHD_OPTION_ARRAY, tls_options,
        MHD_OPTION_END);
    // clang-format on
    if (!api->daemon && api->tls_key)
        return fail(error, ERROR_INVALID,
                    "cannot serve TLS: %s and %s must be a PEM certificate and its key (%s)",
                    api->options.tls_certificate, api->options.tls_key, api->start_problem);
    if (!api->daemon)
        return fail(error, ERROR_IO, "cannot start the HTTP server: %s", api->start_problem);
    return connections_include(api->connections,
                               MHD_get_daemon_info(api->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd,
                               error);
}

bool api_start(const ApiOptions *options, int socket, Store *store, const Scheduler *scheduler,
               Api **ret, Error *error)
{
    CLEANUP(api_free) Api *api = must_calloc(1, sizeof *api);
    *api = (Api){.options = *options,
                 .listener = socket,
                 .store = store,
                 .scheduler = *scheduler,
                 .admissions = json_object(),
                 .schemas = options->hub ? schemas_load() : NULL,
                 .events = events_new(),
                 .run = uuid_random(),
                 .started_ms = calendar_ms()};
    TAILQ_INIT(&api->waiting);
    TAILQ_INIT(&api->ready);
    if (!access_open(options->token_file, &api->access, error) || !read_tls_files(api, error) ||
        !connections_open(options->limits.max_connections, &api->connections, error) ||
        !writes_open(&api->writes, error) ||
        !connections_include(api->connections, writes_descriptor(api->writes), error) ||
        !start_daemon(api, socket, error))
        return false;
    *ret = TAKE(api);
    return true;
}

static void delete_dropped_bodies(Api *api)
{
    slice_begin(api);
    while (api->dropped_count && !slice_is_over(api))
        upload_free(api->dropped_bodies[--api->dropped_count]);
}

void api_free(Api *api)
{
    if (!api)
        return;
    if (api->daemon) {
        api->stopping = true;
        waits_run(api);
        for (int turn = 0; turn < TURNS_TO_FLUSH; turn++)
            MHD_run(api->daemon);
        MHD_stop_daemon(api->daemon);
        delete_dropped_bodies(api);
    }
    connections_free(api->connections);
    writes_free(api->writes);
    access_free(api->access);
    events_free(api->events);
    json_decref(api->admissions);
    json_decref(api->schemas);
    free(api->dropped_bodies);
    free(api->tls_certificate);
    free(api->tls_key);
    free(api);
}

int api_descriptor(const Api *api)
{
    return connections_descriptor(api->connections);
}

double api_deadline_ms(Api *api)
{
    if (api->resumed || api->dropped_count || writes_are_due(api->writes))
        return 0;
    double deadline_ms = connections_deadline_ms(api->connections);
    MHD_UNSIGNED_LONG_LONG timeout_ms;
    double least_ms = api->tls_key && api->quiet_turns == TURNS_TO_FLUSH ? HANDSHAKE_NAP_MS : 0;
    if (MHD_get_timeout(api->daemon, &timeout_ms) == MHD_YES)
        deadline_ms = fmin(deadline_ms, monotonic_ms() + fmax((double)timeout_ms, least_ms));
    return fmin(deadline_ms, fmin(waits_deadline_ms(api), budget_deadline_ms(api)));
}

void api_run(Api *api)
{
    bool busy = connections_run(api->connections) || api->request_count > api->suspended_count;
    api->quiet_turns = busy ? 0 : MIN(api->quiet_turns + 1, TURNS_TO_FLUSH);
    budget_evict_stalled(api);
    delete_dropped_bodies(api);
    slice_begin(api);
    writes_run(api->writes);
    waits_run(api);
    api->resumed = false;
    slice_begin(api);
    /* The library accepts ten connections a run, and a probe may be behind thousands. */
    double accept_until_ms = monotonic_ms() + ACCEPT_MS;
    struct pollfd listener = {api->listener, POLLIN};
    do
        MHD_run(api->daemon);
    while (monotonic_ms() < accept_until_ms && poll(&listener, 1, 0) > 0);
}

void api_jobs_changed(Api *api)
{
    events_publish_jobs(api);
    waits_notice_jobs(api);
}

void api_store_changed(Api *api)
{
    api_jobs_changed(api);
    api->scheduler.store_changed(api->scheduler.context);
}

void api_device_changed(Api *api, const char *id)
{
    api->revision++;
    CLEANUP(json_decref) json_t *device = NULL;
    Error ignored;
    if (events_have_listeners(api->events) &&
        api->scheduler.describe_device(api->scheduler.context, id, &device, &ignored))
        events_publish(api, "device", device);
}

void api_progress_changed(Api *api, int64_t job, const char *device, const json_t *progress)
{
    api->revision++;
    CLEANUP(json_decref)
    json_t *news =
        json_pack("{s:I,s:s,s:O?}", "id", (json_int_t)job, "device", device, "progress", progress);
    events_publish(api, "progress", news);
}
