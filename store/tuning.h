/* The tuner's choices: opaque JSON records, by device fingerprint and key. */
#pragma once

#include "store/store.h"

/* {key: record}. */
bool store_tuning(Store *store, const char *fingerprint, json_t **ret, Error *error);

/* {fingerprint: {key: record}}. */
bool store_all_tuning(Store *store, json_t **ret, Error *error);

/* Adds or replaces the records of {key: record}; a null record deletes its key. */
bool store_put_tuning(Store *store, const char *fingerprint, const json_t *records, Error *error);
