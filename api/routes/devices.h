/* Look-ups in the scheduler's list of devices. */
#pragma once

#include "api/http/server.h"

/* The array of devices as they were found. Borrowed. */
const json_t *found_devices(const Api *api);

/* One of them, by its id in any letter case. Fails with ERROR_NOT_FOUND. */
bool find_device(const Api *api, const char *id, const json_t **ret, Error *error);

/* An array of them all, with their states and queues. */
bool describe_devices(const Api *api, json_t **ret, Error *error);

/* Tells the scheduler and the listeners that leases or drains have changed. */
void devices_changed(Api *api);
