/* Uploaded files. A name lives only in the database, and stands for content that is stored by its
 * hash. Content stays for as long as a name or an unfinished job refers to it. */
#pragma once

#include "store/files/upload.h"

/* Part of store_open. */
bool store_open_files(Store *store, Error *error);

/* Gives the upload a name, in place of whatever had it. */
bool store_put_file(Store *store, const char *name, Upload *upload, Error *error);

/* {"name", "sha256", "size", "created_at"}, and an array of them by name. */
bool store_file(Store *store, const char *name, json_t **ret, Error *error);
bool store_list_files(Store *store, json_t **ret, Error *error);

/* Whether the content is there, and the file system has seen no change to it since its upload. */
bool store_file_looks_untouched(Store *store, const char *sha256);

/* {name: sha256} of every file. */
bool store_file_hashes(Store *store, json_t **ret, Error *error);

bool store_delete_file(Store *store, const char *name, Error *error);

/* The caller frees it. */
char *store_file_path(const Store *store, const char *sha256);

/* Turns {name: sha256} into {name: {"path", "sha256"}}. */
json_t *store_locate_files(const Store *store, const json_t *hashes);

/* What tells whether a job's data files were uploaded for another model: {name: {"path", "sha256",
 * "uploaded_ms"}} of those of {name: sha256} that are still the uploads of their names, and of the
 * latest small ONNX files that came after the first of them. */
bool store_upload_order(Store *store, const char *hashes, json_t **ret, Error *error);

/* Deletes the content that nothing refers to any more. Call it only while no submission is being
 * checked, since such a job has chosen its files but not yet pinned them. */
bool store_sweep_files(Store *store, Error *error);
