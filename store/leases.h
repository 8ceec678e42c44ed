/* Who may use a device: leases and drains.
 *
 * A lease is {"id", "device" (null: the whole host), "owner", "ttl_s", "created_at", "expires_at"}.
 * It runs on the monotonic clock, so a jump of the calendar neither ends nor extends it. */
#pragma once

#include "store/store.h"

/* Fails with ERROR_CONFLICT, naming the holder, if another lease overlaps. */
bool store_add_lease(Store *store, const char *device, const char *owner, double ttl_s,
                     json_t **ret, Error *error);

bool store_lease(Store *store, const char *id, json_t **ret, Error *error);
bool store_list_leases(Store *store, json_t **ret, Error *error);

/* The lease that covers a device, or with NULL any part of the host. Gives NULL if there is none.
 */
bool store_lease_on(Store *store, const char *device, json_t **ret, Error *error);

/* Starts its time again; a `ttl_s` of 0 keeps the last one. */
bool store_renew_lease(Store *store, const char *id, double ttl_s, Error *error);

/* Cancels its queued jobs too. */
bool store_release_lease(Store *store, const char *id, Error *error);

/* Deletes the leases whose time is up, which strands their queued jobs, and gives the next
 * deadline, or INFINITY. A lease from before a reboot keeps what the calendar says it has left, up
 * to its `ttl_s`. `ret_any` is set even after a failure. */
bool store_expire_leases(Store *store, bool *ret_any, double *ret_next_ms, Error *error);

/* A drained device starts no job. A NULL reason resumes it. */
bool store_set_drain(Store *store, const char *device, const char *reason, Error *error);

/* {"reason", "created_at"}, or NULL. */
bool store_drain(Store *store, const char *device, json_t **ret, Error *error);
