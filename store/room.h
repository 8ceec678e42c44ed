/* Keeps a full disk from being a dead end. Deleting rows is itself a write, to SQLite's log, and
 * the log can be emptied only if the database file has room for what it holds. So each commit first
 * takes that room, and a file holds a reserve that only deletions may use. */
#pragma once

#include "store/store.h"

#define MAX_DELETION_BATCH 500

/* Fails unless that many bytes are free. `what` is to have them, as in "the upload". */
bool store_check_room(const Store *store, const char *what, uint64_t bytes, Error *error);

/* Part of store_open. False if the disk is too full. */
bool store_take_reserve(Store *store);

/* Part of the start of every transaction, and of every commit. */
bool store_prepare_room(Store *store, Error *error);
bool store_claim_growth(Store *store, Error *error);

/* Deletes at most `limit` rows, and says whether more are left. If the disk lacks room even for
 * that, it is rolled back and called again with a lower limit. */
typedef bool Deletion(Store *store, void *context, int limit, bool *ret_more, Error *error);

/* Commits one batch of a deletion, and gives some free pages back to the disk. Call it again for as
 * long as `ret_more` says that either has more to do. */
bool store_free_room(Store *store, Deletion *deletion, void *context, bool *ret_more, Error *error);
