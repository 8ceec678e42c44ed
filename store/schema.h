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

/* The same with MIGRATIONS. A disk that is too full to upgrade version 2 must still be read and
 * emptied, so then an empty table stands in, and the store `awaits_upgrade` before it takes more.
 */
bool schema_upgrade_or_put_off(Store *store, Error *error);

/* In a query of job_documents: the job's request with its tensor values. */
#define WHOLE_REQUEST                                                                              \
    "coalesce((SELECT request FROM job_requests AS own WHERE own.job = job_documents.job), "       \
    "request, short_request)"
