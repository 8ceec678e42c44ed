/* The files that a job or suite names. A name that is a local file is sent to the daemon, under its
 * base name and with the data files that it names. Any other must be there already. */
#pragma once

#include "api/client/connection/client.h"
#include "api/client/output/progress.h"
#include "base/sha256.h"

/* Whether it is an operator or a built-in network. Such a name wins over a file's. */
bool is_built_in(const char *name);

/* `name` is a JSON string, which the visitor may change with json_string_set. */
typedef bool FileVisitor(void *context, json_t *name, Error *error);
bool visit_files(json_t *request, FileVisitor *visitor, void *context, Error *error);

bool is_local_file(const char *path);
bool is_local_folder(const char *path);

/* Turns the names of files that lie in `folder` into paths. */
void locate_files(json_t *request, const char *folder);

/* Reads a file from its start, and rewinds it. A failure leaves its cause in errno.
 * `progress` may be NULL. */
bool hash_file(FILE *file, Digest *ret, int64_t *ret_size, Progress *progress);

/* The status is 404 for no such name, 304 for these very bytes, and 200 for others. */
bool ask_for_file(Client *client, const char *name, const char *hash, long *ret_status,
                  Error *error);

bool send_file(Client *client, const char *name, FILE *file, int64_t size, Error *error);

/* Sends a file of a file set, unless the daemon has its bytes under that name. */
bool send_if_new(Client *client, const char *name, const json_t *file, bool *ret_sent,
                 Error *error);

/* Sends the files that the daemon lacks, and puts its names for them into the request. `ret_hashes`
 * is an object of each local file's SHA-256 by that name. */
bool upload_files(Client *client, json_t *request, json_t **ret_hashes, Error *error);

/* Fails if someone replaced one of these files between its upload and the job's submission. */
bool confirm_files(const json_t *job, json_t *hashes, Error *error);
