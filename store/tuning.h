/* The tuner's choices: opaque JSON records, by device fingerprint and key. */
#pragma once

#include "store/store.h"

/* A worker holds all of its device's records, parsed. */
#define MAX_TUNING_RECORD_BYTES (256u << 10) /* with its key and fingerprint */
#define MAX_TUNING_MEMORY_MB 64

/* The JSON text {key: record}, for a worker. Records past the limits, which an earlier release may
 * have stored, are left out, and the log says so. */
bool store_device_tuning(Store *store, const char *fingerprint, char **ret, Error *error);

/* The JSON text {fingerprint: {key: record}}, of one fingerprint or with NULL of all. */
bool store_export_tuning(Store *store, const char *fingerprint, char **ret, Error *error);

/* Adds or replaces the records of {key: record}; a null record deletes its key. */
bool store_put_tuning(Store *store, const char *fingerprint, const json_t *records, Error *error);

/* The memory that all records would take in a worker. */
bool store_tuning_cost(Store *store, uint64_t *ret, Error *error);

/* Deletes a device's peaks, which kernels/peaks.c keeps among its records. */
bool store_delete_peaks(Store *store, const char *fingerprint, Error *error);

/* A batch of one fingerprint's records, or with NULL of all. Call it again while `ret_more`. */
bool store_delete_tuning(Store *store, const char *fingerprint, bool *ret_more, Error *error);
