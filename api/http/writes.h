/* Keeps a long write, such as storing a large suite, off the event loop. It gets a thread and a
 * database connection of its own, and reads go on meanwhile. SQLite has one writer at a time, so
 * the requests that change the store wait their turn, in order. */
#pragma once

#include "api/http/request.h"

/* A write to more jobs than this is long, and so is one of more bytes. */
#define MAX_QUICK_JOBS 100
#define MAX_QUICK_WRITE_BYTES (64u << 10)

bool writes_open(Writes **ret, Error *error);
void writes_free(Writes *writes);

/* Call writes_run when the descriptor is readable, and at once if writes_are_due. */
int writes_descriptor(const Writes *writes);
bool writes_are_due(const Writes *writes);
void writes_run(Writes *writes);

/* Runs a step that may change the store, once it is the request's turn. A GET never waits. */
bool request_take_turn(Request *request, Step *step, Error *error);

/* It may use `store`, the request's own members and the API's options, and nothing else. */
typedef bool Write(Request *request, Store *store, Error *error);

/* Only from a step whose turn it is. Runs `write`, in the background if it `is_long`, and then,
 * unless that failed, `then`, which may only read the store. */
bool request_write(Request *request, bool is_long, Write *write, Step *then, Error *error);

/* After each batch of a deletion: runs `next` in a later turn, or with NULL answers 204. Gives
 * true.
 */
bool continue_deletion(Request *request, Step *next);
