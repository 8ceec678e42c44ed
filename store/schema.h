/* The database's format, and the steps that lead to it. */
#pragma once

#include "store/store.h"

/* Step i turns version i into version i + 1; the list ends with NULL. A released step never
 * changes: add another. */
extern const char *const MIGRATIONS[];

/* Refuses a database that is not ours or is newer than `migrations`. It writes nothing. */
bool schema_check(Store *store, const char *const *migrations, Error *error);

/* Applies the missing steps, all or none. */
bool schema_upgrade(Store *store, const char *const *migrations, Error *error);
