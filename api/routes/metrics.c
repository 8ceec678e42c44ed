/* Prometheus's text format. */
#include <inttypes.h>
#include <string.h>

#include "api/http/connections.h"
#include "api/http/reply.h"
#include "api/routes/devices.h"
#include "api/routes/tables.h"
#include "base/file.h"
#include "base/version.h"

static void declare(Buffer *text, const char *name, const char *help)
{
    const char *suffix = strrchr(name, '_');
    buffer_format(text, "# HELP %s %s\n# TYPE %s %s\n", name, help, name,
                  strcmp(suffix, "_total") == 0 ? "counter" : "gauge");
}

static void add_single(Buffer *text, const char *name, const char *help, double value)
{
    declare(text, name, help);
    buffer_format(text, "%s %.15g\n", name, value);
}

/* Each is a member of a device's document, or of an object in it. A null gives no sample. */
static const struct {
    const char *name, *object, *member;
    double scale;
    const char *help;
} DEVICE_METRICS[] = {
    {"nnbenchd_queued_jobs", NULL, "queued", 1, "Jobs that wait for the device."},
    {"nnbenchd_expected_wait_seconds", NULL, "expected_wait_s", 1,
     "How long a new job would wait."},
    {"nnbenchd_device_available", NULL, "available", 1, "Whether the device can take a job."},
    {"nnbenchd_worker_restarts_total", "worker", "restarts", 1, "Workers that were replaced."},
    {"nnbenchd_clock_hertz", NULL, "clock_mhz", 1e6, "The device's clock."},
    {"nnbenchd_temperature_celsius", NULL, "temperature_c", 1, "The board's temperature."},
};

static void add_devices(Buffer *text, const json_t *devices)
{
    for (size_t i = 0; i < COUNT_OF(DEVICE_METRICS); i++) {
        declare(text, DEVICE_METRICS[i].name, DEVICE_METRICS[i].help);
        size_t index;
        json_t *device;
        json_array_foreach (devices, index, device) {
            const char *object = DEVICE_METRICS[i].object;
            const json_t *value = json_object_get(object ? json_object_get(device, object) : device,
                                                  DEVICE_METRICS[i].member);
            if (json_is_number(value) || json_is_boolean(value))
                buffer_format(text, "%s{device=\"%s\"} %.15g\n", DEVICE_METRICS[i].name,
                              json_get_string(device, "id"),
                              json_is_true(value) +
                                  json_number_value(value) * DEVICE_METRICS[i].scale);
        }
    }
}

static bool add_jobs(Buffer *text, Store *store, Error *error)
{
    declare(text, "nnbenchd_jobs", "Stored jobs.");
    for (JobState state = JOB_QUEUED; state <= JOB_CANCELLED; state++) {
        int64_t count;
        if (!store_count_jobs(store, NULL, state, &count, error))
            return false;
        buffer_format(text, "nnbenchd_jobs{state=\"%s\"} %" PRId64 "\n",
                      choice_name(JOB_STATE_CHOICES, state), count);
    }
    return true;
}

static void add_process(Buffer *text, const Api *api)
{
    declare(text, "nnbenchd_build_info", "The daemon's version.");
    buffer_add_text(text, "nnbenchd_build_info{version=\"" NNBENCHD_VERSION "\"} 1\n");
    declare(text, "nnbenchd_http_responses_total", "Responses, by class of status.");
    for (int digit = 2; digit <= 5; digit++)
        buffer_format(text, "nnbenchd_http_responses_total{code=\"%dxx\"} %" PRIu64 "\n", digit,
                      api->responses[digit]);
    add_single(text, "nnbenchd_http_connections", "Open connections.",
               connections_count(api->connections));
    add_single(text, "nnbenchd_http_waiting", "Clients that wait or listen.", api->suspended_count);
    add_single(text, "nnbenchd_client_memory_bytes", "What requests hold of client_memory_mb.",
               (double)api->held[HELD_IN_MEMORY]);
    add_single(text, "nnbenchd_database_bytes", "The size of the database.",
               (double)store_database_bytes(api->store));
    add_single(text, "process_start_time_seconds", "When the supervisor started.",
               (double)api->started_ms / 1000);

    CLEANUP(free) char *pages = NULL;
    Error ignored;
    if (file_read("/proc/self/statm", 1024, &pages, NULL, &ignored) && strchr(pages, ' '))
        add_single(text, "process_resident_memory_bytes", "The supervisor's memory.",
                   strtod(strchr(pages, ' '), NULL) * (double)sysconf(_SC_PAGESIZE));
}

static bool get_metrics(Request *request, Error *error)
{
    CLEANUP(buffer_done) Buffer text = {0};
    CLEANUP(json_decref) json_t *devices = NULL;
    if (!add_jobs(&text, request->api->store, error) ||
        !describe_devices(request->api, &devices, error))
        return false;
    add_devices(&text, devices);
    add_process(&text, request->api);
    return reply_text(request, 200, "text/plain; version=0.0.4; charset=utf-8", buffer_take(&text));
}

const Route METRIC_ROUTES[] = {
    {"GET", "/metrics", get_metrics, "getMetrics", "Read metrics for Prometheus",
     .answers = {{200, "Prometheus's text format.", "text/plain"}}},
    {0},
};
