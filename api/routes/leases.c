/* Leases: a device, or the whole host, for one client alone. */
#include "store/leases.h"

#include <string.h>

#include "api/http/reply.h"
#include "api/http/writes.h"
#include "api/openapi/openapi.h"
#include "api/routes/devices.h"
#include "api/routes/tables.h"

#define MAX_OWNER_BYTES 255
#define MIN_TTL_S 0.1
#define MAX_TTL_S (30 * 86400)

typedef struct {
    const char *device, *owner;
    double ttl_s;
} LeaseRequest;

const Field LEASE_FIELDS[] = {
    {"device", &field_string, offsetof(LeaseRequest, device),
     "A device's id. Without it the lease covers the whole host."},
    {"owner", &field_string, offsetof(LeaseRequest, owner),
     "Who holds it, for others to read: up to 255 bytes. \"anonymous\" if not given."},
    {"ttl_s", &field_double, offsetof(LeaseRequest, ttl_s),
     "Seconds until it ends, unless renewed.", "300", .min = MIN_TTL_S, .max = MAX_TTL_S},
    {0},
};

const Field RENEWAL_FIELDS[] = {
    {"ttl_s", &field_double, offsetof(LeaseRequest, ttl_s),
     "Seconds from now. As before if not given.", .min = MIN_TTL_S, .max = MAX_TTL_S},
    {0},
};

static bool check_lease(const Api *api, LeaseRequest *lease, Error *error)
{
    if (strlen(lease->owner) > MAX_OWNER_BYTES)
        return fail_at(error, ERROR_INVALID, "/owner", "an owner has at most %d bytes",
                       MAX_OWNER_BYTES);
    if (!lease->device)
        return true;
    const json_t *device;
    if (!find_device(api, lease->device, &device, error))
        return fail_at(error, ERROR_INVALID, "/device", "%s", error->detail);
    lease->device = json_get_string(device, "id");
    return true;
}

static bool add_lease(Request *request, Error *error)
{
    Api *api = request->api;
    CLEANUP(json_decref) json_t *body = NULL;
    CLEANUP(json_decref) json_t *lease = NULL;
    LeaseRequest wanted = {.owner = "anonymous"};
    if (!request_json(request, &body, error) || !fields_read(LEASE_FIELDS, body, &wanted, error) ||
        !check_lease(api, &wanted, error) ||
        !store_add_lease(api->store, wanted.device, wanted.owner, wanted.ttl_s, &lease, error))
        return false;
    devices_changed(api);
    reply_json(request, 201, json_incref(lease));
    reply_header(request, "Location", "/v1/leases/%s", json_get_string(lease, "id"));
    return true;
}

static bool list_leases(Request *request, Error *error)
{
    json_t *leases;
    return store_list_leases(request->api->store, &leases, error) &&
           reply_json(request, 200, json_pack("{s:o}", "leases", leases));
}

static bool get_lease(Request *request, Error *error)
{
    json_t *lease;
    return store_lease(request->api->store, request->id_text, &lease, error) &&
           reply_json(request, 200, lease);
}

static bool renew_lease(Request *request, Error *error)
{
    CLEANUP(json_decref) json_t *body = NULL;
    LeaseRequest wanted = {0};
    if (!request_json(request, &body, error) ||
        !fields_read(RENEWAL_FIELDS, body, &wanted, error) ||
        !store_renew_lease(request->api->store, request->id_text, wanted.ttl_s, error))
        return false;
    devices_changed(request->api);
    return get_lease(request, error);
}

static bool write_release(Request *request, Store *store, Error *error)
{
    return store_release_lease(store, request->id_text, error);
}

static bool announce_released(Request *request, Error *error)
{
    (void)error;
    devices_changed(request->api);
    return reply_empty(request, 204);
}

static bool release_lease(Request *request, Error *error)
{
    Store *store = request->api->store;
    CLEANUP(json_decref) json_t *lease = NULL;
    int64_t queued;
    return store_lease(store, request->id_text, &lease, error) &&
           store_count_jobs(store, NULL, JOB_QUEUED, &queued, error) &&
           request_write(request, queued > MAX_QUICK_JOBS, write_release, announce_released, error);
}

const Route LEASE_ROUTES[] = {
    {"POST", "/v1/leases", add_lease, "addLease", "Take a device, or the whole host",
     .body = "LeaseRequest", .body_optional = true,
     .answers = {{201, "The lease. A job that is running there ends first.", "Lease"},
                 {409, "Another lease is in the way; the error names its owner."}}},
    {"GET", "/v1/leases", list_leases, "listLeases", "List the leases",
     .answers = {{200, "The leases that are held.", "LeaseList"}}},
    {"GET", "/v1/leases/{id}", get_lease, "getLease", "Read a lease", .text_id = true,
     .answers = {{200, "The lease.", "Lease"}}},
    {"POST", "/v1/leases/{id}/renew", renew_lease, "renewLease", "Start a lease's time again",
     .text_id = true, .body = "RenewalRequest", .body_optional = true,
     .answers = {{200, "The lease.", "Lease"}}},
    {"DELETE", "/v1/leases/{id}", release_lease, "releaseLease", "End a lease", .text_id = true,
     .answers = {{204, "The lease has ended, and its queued jobs are cancelled."}}},
    {0},
};
