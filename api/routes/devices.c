#include "api/routes/devices.h"

#include <string.h>

#include "api/http/reply.h"
#include "api/routes/tables.h"
#include "store/leases.h"

#define MAX_REASON_BYTES 1000

const json_t *found_devices(const Api *api)
{
    return json_object_get(api->scheduler.inventory(api->scheduler.context), "devices");
}

bool find_device(const Api *api, const char *id, const json_t **ret, Error *error)
{
    size_t index;
    json_t *device;
    json_array_foreach (found_devices(api), index, device) {
        *ret = device;
        if (strcasecmp(json_get_string(device, "id"), id) == 0)
            return true;
    }
    return fail(error, ERROR_NOT_FOUND, "there is no device \"%.100s\"; /v1/devices lists them",
                id);
}

static bool describe(const Api *api, const json_t *device, json_t **ret, Error *error)
{
    return api->scheduler.describe_device(api->scheduler.context, json_get_string(device, "id"),
                                          ret, error);
}

bool describe_devices(const Api *api, json_t **ret, Error *error)
{
    CLEANUP(json_decref) json_t *devices = json_array();
    size_t index;
    json_t *device;
    json_array_foreach (found_devices(api), index, device) {
        json_t *described;
        if (!describe(api, device, &described, error))
            return false;
        json_array_append_new(devices, described);
    }
    *ret = TAKE(devices);
    return true;
}

void devices_changed(Api *api)
{
    api_store_changed(api);
    size_t index;
    json_t *device;
    json_array_foreach (found_devices(api), index, device)
        api_device_changed(api, json_get_string(device, "id"));
}

static bool list_devices(Request *request, Error *error)
{
    const Api *api = request->api;
    const json_t *inventory = api->scheduler.inventory(api->scheduler.context);
    json_t *devices;
    return describe_devices(api, &devices, error) &&
           reply_json(request, 200,
                      json_pack("{s:s,s:o,s:O}", "board", api->options.board_name, "devices",
                                devices, "warnings", json_object_get(inventory, "warnings")));
}

static bool get_device(Request *request, Error *error)
{
    const json_t *device;
    json_t *described;
    return find_device(request->api, request->id_text, &device, error) &&
           describe(request->api, device, &described, error) && reply_json(request, 200, described);
}

/* For the device in the path, or without one for all. A NULL reason resumes. */
static bool set_drain(Request *request, const char *reason, Error *error)
{
    Api *api = request->api;
    const json_t *chosen = NULL;
    if (request->id_text && !find_device(api, request->id_text, &chosen, error))
        return false;
    bool stored = store_begin(api->store, error);
    size_t index;
    json_t *device;
    json_array_foreach (found_devices(api), index, device)
        if (stored && (!chosen || device == chosen))
            stored = store_set_drain(api->store, json_get_string(device, "id"), reason, error);
    if (!store_end(api->store, stored, error))
        return false;
    devices_changed(api);
    return chosen ? get_device(request, error) : list_devices(request, error);
}

static bool drain(Request *request, Error *error)
{
    static const Field FIELDS[] = {{"reason", &field_string}, {0}};
    CLEANUP(json_decref) json_t *body = NULL;
    const char *reason = "";
    if (!request_json(request, &body, error) || !fields_read(FIELDS, body, &reason, error))
        return false;
    if (strlen(reason) > MAX_REASON_BYTES)
        return fail_at(error, ERROR_INVALID, "/reason", "a reason has at most %d bytes",
                       MAX_REASON_BYTES);
    return set_drain(request, reason, error);
}

static bool resume(Request *request, Error *error)
{
    return set_drain(request, NULL, error);
}

const Route DEVICE_ROUTES[] = {
    {"GET", "/v1/devices", list_devices, "listDevices", "List the devices",
     .answers = {{200, "The devices, the default one first.", "DeviceList"}}},
    {"GET", "/v1/devices/{id}", get_device, "getDevice", "Read a device", .text_id = true,
     .answers = {{200, "The device.", "Device"}}},
    {"POST", "/v1/devices/{id}/drain", drain, "drainDevice", "Start no more jobs on a device",
     .text_id = true, .body = "DrainRequest", .body_optional = true,
     .answers = {{200, "The device. Its running job goes on, and the rest stay queued.",
                  "Device"}}},
    {"POST", "/v1/devices/{id}/resume", resume, "resumeDevice", "End a device's drain",
     .text_id = true, .answers = {{200, "The device.", "Device"}}},
    {"POST", "/v1/drain", drain, "drainAll", "Drain every device", .body = "DrainRequest",
     .body_optional = true, .answers = {{200, "The devices.", "DeviceList"}}},
    {"POST", "/v1/resume", resume, "resumeAll", "End every device's drain",
     .answers = {{200, "The devices.", "DeviceList"}}},
    {0},
};
