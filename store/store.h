/* The state folder: an SQLite database, and the files beside it.
 *
 *   nnbenchd.db   everything but the below
 *   files/        uploads, named by their SHA-256
 *   tensors/ID/   what a job with "keep" kept
 *   tmp/          emptied at each start
 *   reserve       room for deletions on a full disk
 *
 * An upload or a tensor that this database knows nothing of is never deleted: it may be that of a
 * database which was moved aside, or of one that is newer than a restored backup.
 *
 * A function that changes the store returns once the change would survive a power cut. */
#pragma once

#include "base/json.h"

typedef struct Store Store;

/* Locks the folder, and creates or upgrades the database. One that is damaged, newer or not ours is
 * refused and left as it is. */
bool store_open(const char *folder, Store **ret, Error *error);
void store_free(Store *store);
DEFINE_CLEANUP(Store, store_free)

/* A second connection, for another thread. It is good for changes to the database, but not to
 * uploads. Until it is closed, `store` may only be read, and shows none of those changes before
 * store_catch_up. Then store_checkpoint on the writer spares `store` that work. */
bool store_open_writer(Store *store, Store **ret, Error *error);
void store_catch_up(Store *store, const Store *writer);

/* Moves the log into the database and empties it, as far as readers allow or until it has waited a
 * second for them. */
void store_checkpoint(Store *store, bool waits);

/* A connection that keeps reading the database as it is now. The log grows for as long. */
bool store_open_snapshot(const Store *store, Store **ret, Error *error);

/* Calls back now and then during long work, such as deleting old jobs. The callback must give
 * 0, and not use the store. NULL ends that. */
void store_watch_progress(Store *store, int (*callback)(void *context), void *context);

/* The `seq` of the latest change to any job. */
int64_t store_seq(const Store *store);

/* Names this database: a `seq` means nothing to another. */
const char *store_uuid(const Store *store);

int64_t store_database_bytes(Store *store);

/* A new path under tmp/, for the caller to free. */
char *store_temporary_path(Store *store);

/* Makes several changes one: `store_end(store, store_begin(store, error) && ..., error)` commits if
 * all went well, and otherwise rolls back. Pairs may nest. */
bool store_begin(Store *store, Error *error);
bool store_end(Store *store, bool succeeded, Error *error);

typedef struct {
    char text[37];
} Uuid;

Uuid uuid_random(void);
