/* Export and import of the tuner's records, so that one board can tune for its twins. */
#include "store/tuning.h"

#include <string.h>

#include "api/http/reply.h"
#include "api/routes/devices.h"
#include "api/routes/tables.h"

#define TUNING_FORMAT 1

typedef struct {
    const char *device;
} ExportQuery;

static const Field EXPORT_FIELDS[] = {
    {"device", &field_string, offsetof(ExportQuery, device), "Only the records of this device."},
    {0},
};

static bool device_records(const Api *api, const char *id, json_t **ret, Error *error)
{
    const json_t *device;
    if (!find_device(api, id, &device, error))
        return false;
    const char *fingerprint = json_get_string(device, "fingerprint");
    CLEANUP(json_decref) json_t *records = NULL;
    if (!store_tuning(api->store, fingerprint, &records, error))
        return false;
    *ret = json_object_size(records) ? json_pack("{s:O}", fingerprint, records) : json_object();
    return true;
}

static bool export_tuning(Request *request, Error *error)
{
    const ExportQuery *query = request->query;
    json_t *tuning;
    return (query->device ? device_records(request->api, query->device, &tuning, error)
                          : store_all_tuning(request->api->store, &tuning, error)) &&
           reply_json(request, 200,
                      json_pack("{s:i,s:o}", "format", TUNING_FORMAT, "tuning", tuning));
}

typedef struct {
    int32_t format;
    json_t *tuning;
} Import;

static const Field IMPORT_FIELDS[] = {
    {"format", &field_int, offsetof(Import, format), .min = TUNING_FORMAT, .max = TUNING_FORMAT},
    {"tuning", &field_json, offsetof(Import, tuning), .required = true},
    {0},
};

static bool check_records(json_t *records, Error *error)
{
    if (!json_is_object(records))
        return fail(error, ERROR_INVALID, "expected an object of records, got %s",
                    value_text(records).text);
    const char *key;
    json_t *record;
    json_object_foreach (records, key, record) {
        if (json_is_object(record))
            continue;
        error_set(error, ERROR_INVALID, "", "a record is an object, got %s",
                  value_text(record).text);
        error_nest_key(error, key);
        return false;
    }
    return true;
}

static bool store_import(Store *store, json_t *tuning, Error *error)
{
    if (!json_is_object(tuning))
        return fail_at(error, ERROR_INVALID, "/tuning",
                       "expected an object of device fingerprints, got %s",
                       value_text(tuning).text);
    const char *fingerprint;
    json_t *records;
    json_object_foreach (tuning, fingerprint, records) {
        if (!check_records(records, error)) {
            error_nest_key(error, fingerprint);
            return fail_under(error, "/tuning");
        }
        if (!store_put_tuning(store, fingerprint, records, error))
            return false;
    }
    return true;
}

static bool import_tuning(Request *request, Error *error)
{
    Api *api = request->api;
    CLEANUP(json_decref) json_t *body = NULL;
    Import import = {0};
    if (!request_json(request, &body, error) || !fields_read(IMPORT_FIELDS, body, &import, error))
        return false;
    bool stored = store_begin(api->store, error) && store_import(api->store, import.tuning, error);
    if (!store_end(api->store, stored, error))
        return false;

    size_t imported = 0, index;
    const char *fingerprint;
    json_t *records, *device, *per_device = json_object();
    json_object_foreach (import.tuning, fingerprint, records) {
        imported += json_object_size(records);
        api->scheduler.tuning_imported(api->scheduler.context, fingerprint, records);
    }
    json_array_foreach (found_devices(api), index, device) {
        records = json_object_get(import.tuning, json_get_string(device, "fingerprint"));
        json_object_set_new(per_device, json_get_string(device, "id"),
                            json_integer((json_int_t)json_object_size(records)));
    }
    return reply_json(
        request, 200,
        json_pack("{s:I,s:o}", "imported", (json_int_t)imported, "devices", per_device));
}

const Route TUNING_ROUTES[] = {
    {"GET", "/v1/tuning", export_tuning, "exportTuning", "Export the tuner's records",
     QUERY(ExportQuery, EXPORT_FIELDS),
     .answers = {{200, "What PUT takes.", "Tuning"}, {404, "There is no such device."}}},
    {"PUT", "/v1/tuning", import_tuning, "importTuning",
     "Import records, in place of those with the same keys", .body = "Tuning",
     .answers = {{200, "How many there were, and how many fit each device.", "TuningImport"}}},
    {0},
};
