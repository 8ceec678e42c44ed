/* The tuner's records: export and import, so that one board can tune for its twins, and deletion.
 */
#include "store/tuning.h"

#include <string.h>

#include "api/http/reply.h"
#include "api/http/writes.h"
#include "api/routes/devices.h"
#include "api/routes/tables.h"

#define TUNING_FORMAT 1

typedef struct {
    const char *device;
} DeviceQuery;

static const Field DEVICE_FIELDS[] = {
    {"device", &field_string, offsetof(DeviceQuery, device), "Only the records of this device."},
    {0},
};

/* NULL if the query names no device. */
static bool find_fingerprint(const Request *request, const char **ret, Error *error)
{
    const DeviceQuery *query = request->query;
    const json_t *device = NULL;
    if (query->device && !find_device(request->api, query->device, &device, error))
        return false;
    *ret = device ? json_get_string(device, "fingerprint") : NULL;
    return true;
}

static bool export_tuning(Request *request, Error *error)
{
    const char *fingerprint;
    CLEANUP(free) char *tuning = NULL;
    return find_fingerprint(request, &fingerprint, error) &&
           store_export_tuning(request->api->store, fingerprint, &tuning, error) &&
           reply_json_text(request, 200,
                           must_format("{\"format\":%d,\"tuning\":%s}", TUNING_FORMAT, tuning));
}

static bool delete_tuning(Request *request, Error *error)
{
    const Scheduler *scheduler = &request->api->scheduler;
    const char *fingerprint;
    bool more;
    if (!find_fingerprint(request, &fingerprint, error) ||
        !store_delete_tuning(request->api->store, fingerprint, &more, error))
        return false;
    if (!more)
        scheduler->tuning_changed(scheduler->context, fingerprint, true);
    return continue_deletion(request, more ? delete_tuning : NULL);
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

static bool check_record(Request *request, size_t name_bytes, const json_t *record, Error *error)
{
    if (!json_is_object(record))
        return fail(error, ERROR_INVALID, "a record is an object, got %s", value_text(record).text);
    size_t bytes = name_bytes + json_dumpb(record, NULL, 0, JSON_COMPACT) + strlen("\"\":");
    return bytes <= MAX_TUNING_RECORD_BYTES ||
           refuse(request, 413, error, "a tuning record of %zu bytes is over the limit of %u",
                  bytes, MAX_TUNING_RECORD_BYTES);
}

static bool check_records(Request *request, const char *fingerprint, json_t *records, Error *error)
{
    if (!json_is_object(records))
        return fail(error, ERROR_INVALID, "expected an object of records, got %s",
                    value_text(records).text);
    const char *key;
    json_t *record;
    json_object_foreach (records, key, record) {
        if (!check_record(request, strlen(fingerprint) + strlen(key), record, error)) {
            error_nest_key(error, key);
            return false;
        }
    }
    return true;
}

static bool store_import(Request *request, Store *store, json_t *tuning, Error *error)
{
    uint64_t cost_before, cost;
    if (!store_tuning_cost(store, &cost_before, error))
        return false;
    const char *fingerprint;
    json_t *records;
    json_object_foreach (tuning, fingerprint, records) {
        if (!check_records(request, fingerprint, records, error)) {
            error_nest_key(error, fingerprint);
            return fail_under(error, "/tuning");
        }
        if (!store_put_tuning(store, fingerprint, records, error))
            return false;
    }
    return store_tuning_cost(store, &cost, error) &&
           (cost <= MAX(cost_before, (uint64_t)MAX_TUNING_MEMORY_MB << 20) ||
            refuse(request, 413, error,
                   "with these, the tuning records would take more than the limit of %d MiB of a "
                   "worker's memory; DELETE /v1/tuning makes room",
                   MAX_TUNING_MEMORY_MB));
}

/* Leaves the request {fingerprint: how many records}. */
static bool write_import(Request *request, Store *store, Error *error)
{
    CLEANUP(json_decref) json_t *body = NULL;
    Import import = {0};
    if (!request_json(request, &body, error) || !fields_read(IMPORT_FIELDS, body, &import, error))
        return false;
    if (!json_is_object(import.tuning))
        return fail_at(error, ERROR_INVALID, "/tuning",
                       "expected an object of device fingerprints, got %s",
                       value_text(import.tuning).text);
    bool stored = store_begin(store, error) && store_import(request, store, import.tuning, error);
    if (!store_end(store, stored, error))
        return false;
    json_t *counts = request_keep_json(request, json_object()), *records;
    const char *fingerprint;
    json_object_foreach (import.tuning, fingerprint, records)
        if (json_object_size(records))
            json_object_set_new(counts, fingerprint,
                                json_integer((json_int_t)json_object_size(records)));
    return true;
}

static bool reply_imported(Request *request, Error *error)
{
    (void)error;
    const Api *api = request->api;
    json_int_t imported = 0;
    size_t index;
    const char *fingerprint;
    json_t *counts = request->state, *count, *device, *per_device = json_object();
    json_object_foreach (counts, fingerprint, count) {
        imported += json_integer_value(count);
        api->scheduler.tuning_changed(api->scheduler.context, fingerprint, false);
    }
    json_array_foreach (found_devices(api), index, device) {
        count = json_object_get(counts, json_get_string(device, "fingerprint"));
        json_object_set_new(per_device, json_get_string(device, "id"),
                            json_integer(json_integer_value(count)));
    }
    return reply_json(request, 200,
                      json_pack("{s:I,s:o}", "imported", imported, "devices", per_device));
}

/* Even a small import reads all the records, to weigh them. */
static bool import_tuning(Request *request, Error *error)
{
    return request_write(request, true, write_import, reply_imported, error);
}

const Route TUNING_ROUTES[] = {
    {"GET", "/v1/tuning", export_tuning, "exportTuning", "Export the tuner's records",
     QUERY(DeviceQuery, DEVICE_FIELDS),
     .answers = {{200, "What PUT takes.", "Tuning"}, {404, "There is no such device."}}},
    {"PUT", "/v1/tuning", import_tuning, "importTuning",
     "Import records, in place of those with the same keys", .body = "Tuning",
     .body_kind = LARGE_BODY,
     .answers = {{200, "How many there were, and how many fit each device.", "TuningImport"}}},
    {"DELETE", "/v1/tuning", delete_tuning, "deleteTuning", "Delete the tuner's records",
     QUERY(DeviceQuery, DEVICE_FIELDS),
     .answers = {{204, "They are gone, and the jobs that start from now on tune again."},
                 {404, "There is no such device."}}},
    {0},
};
