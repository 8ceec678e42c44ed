/* nnbench devices. */
#include "api/client/commands/list.h"
#include "api/client/connection/client.h"
#include "api/client/output/output.h"
#include "api/client/output/text.h"

static void add_number(Table *table, const json_t *device, const char *path)
{
    table_text(table, json_at(device, path) ? short_integer(number_at(device, path)).text : "");
}

static void add_device(Table *table, Table *notes, const json_t *device)
{
    const char *id = string_at(device, "id");
    table_cell(table, "%s%s", id, json_is_true(json_at(device, "default")) ? " (default)" : "");
    table_text(table, string_at(device, "type"));
    table_text(table, string_at(device, "health"));
    table_text(table, string_at(device, "worker/state"));
    add_number(table, device, "running/id");
    add_number(table, device, "queued");
    add_number(table, device, "clock_mhz");
    add_number(table, device, "temperature_c");
    table_text(table, string_at(device, "name"));
    table_text(table, string_at(device, "driver"));
    if (json_at(device, "lease"))
        table_fact(notes, id, "leased to %s until %s UTC", string_at(device, "lease/owner"),
                   short_time(string_at(device, "lease/expires_at")).text);
    if (json_at(device, "drain"))
        table_fact(notes, id, "drained: %s", string_at(device, "drain/reason"));
    if (json_at(device, "clock_problem"))
        table_fact(notes, id, "no event clock: %s", string_at(device, "clock_problem"));
    if (json_at(device, "worker/error"))
        table_fact(notes, id, "%s", string_at(device, "worker/error"));
}

static bool list_devices(Invocation *invocation, Error *error)
{
    CLEANUP(output_done) Output output = {0};
    CLEANUP(client_free) Client *client = NULL;
    CLEANUP(json_decref) json_t *answer = NULL;
    if (!output_prepare(&output, invocation, error) ||
        !client_open(invocation, NULL, &client, error) ||
        !client_get(client, &answer, error, "/v1/devices"))
        return false;
    CLEANUP(table_done) Table table = {0};
    CLEANUP(table_done) Table notes = {0};
    table_header(&table, "Device|Type|Health|Worker|>Job|>Queued|>MHz|>Temp C|Name|Driver");
    size_t index;
    json_t *item;
    json_array_foreach (json_at(answer, "devices"), index, item)
        add_device(&table, &notes, item);
    json_array_foreach (json_at(answer, "warnings"), index, item)
        table_fact(&notes, "Warning", "%s", string_at(item, "detail"));
    return output_view(&output, answer, &table, &notes, error);
}

const Command DEVICES_COMMAND = {
    .name = "devices",
    .summary = "List the devices, with their state, queue, clock and temperature",
    .examples = "nnbench devices --url board7\n",
    .groups = {&VIEW_OPTIONS},
    .run = list_devices,
};
