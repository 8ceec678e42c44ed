/* nnbench peaks. */
#include "api/client/commands/list.h"
#include "api/client/jobs/follow.h"
#include "api/client/output/output.h"
#include "api/client/output/text.h"

static const OptionGroup PEAKS_OPTIONS = {
    "Options",
    (const Option[]){{"device", "ID", "The device, if not the default one"}, {0}},
};

static bool queue_measurement(Client *client, const char *device, json_t **ret_job, Error *error)
{
    CLEANUP(json_decref) json_t *list = NULL;
    if (!device && !client_get(client, &list, error, "/v1/devices"))
        return false;
    CLEANUP(buffer_done) Buffer path = {0};
    buffer_add_text(&path, "/v1/devices/");
    path_add_escaped(&path, device ?: string_at(list, "devices/0/id"));
    return client_send(client, "POST", NULL, ret_job, error, "%s/peaks", path.bytes);
}

static bool measure_peaks(Invocation *invocation, Error *error)
{
    CLEANUP(output_done) Output output = {0};
    CLEANUP(client_free) Client *client = NULL;
    CLEANUP(json_decref) json_t *job = NULL;
    if (!output_prepare(&output, invocation, error) ||
        !client_open(invocation, NULL, &client, error) ||
        !queue_measurement(client, option_value(invocation, "device"), &job, error) ||
        !follow(client, KIND_JOB, true, &job, error))
        return false;
    json_t *peaks = json_at(job, "result/roofline/peaks");
    if (!peaks)
        return fail(error, ERROR_DAEMON,
                    "the peaks were not measured; `nnbench show %.0f` says why",
                    number_at(job, "id"));
    CLEANUP(table_done) Table facts = {0};
    table_fact(&facts, "Device", "%s", string_at(job, "device"));
    table_fact(&facts, "Bandwidth", "%.1f GB/s", number_at(peaks, "bandwidth_gbs"));
    table_fact(&facts, "f32", "%.1f GFLOP/s", number_at(peaks, "f32_gflops"));
    table_fact(&facts, "8-bit", "%.1f GOP/s", number_at(peaks, "int8_gops"));
    table_fact(&facts, "Launch", "%.3g ms", number_at(peaks, "launch_ms"));
    table_fact(&facts, "Round trip", "%.3g ms", number_at(peaks, "round_trip_ms"));
    return output_view(&output, peaks, &facts, NULL, error);
}

const Command PEAKS_COMMAND = {
    .name = "peaks",
    .summary = "Measure a device's peak bandwidth, arithmetic and launch cost again",
    .details = "Later rooflines use the new peaks, so nothing else should be using the device.\n",
    .examples = "nnbench peaks --device cl0\n",
    .groups = {&PEAKS_OPTIONS, &VIEW_OPTIONS},
    .run = measure_peaks,
};
