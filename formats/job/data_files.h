/* An ONNX model's external data. A data file is the upload with the base name of its location,
 * unless the model has one of its own, named MODEL+NAME. No part of a location becomes a path. */
#pragma once

#include "formats/job/mapped_file.h"

#define OWN_DATA_FILE "%s+%s"

/* What onnx_data_files says of one of `files`; nothing if that cannot be read. */
bool data_files_named(const json_t *files, const char *model, json_t **ret, Error *error);

/* The same, with each one's name among `files` as its "upload". It fails if one is not there. */
bool data_files_find(const json_t *files, const char *model, json_t **ret, Error *error);

/* Warns of signs that a data file that was found is another model's. With `thorough` it also reads
 * those for which the model states a checksum. */
bool data_files_check(const json_t *files, const char *model, const json_t *found, bool thorough,
                      json_t *warnings, Error *error);

/* Warns if a data file came after the model, as did another model that names it too. `uploads` is
 * what store_upload_order gives. */
void data_files_check_order(const json_t *uploads, const char *model, const json_t *found,
                            json_t *warnings);

/* The context of data_file_open, which is a DataFileOpener. */
typedef struct {
    const json_t *files, *found;
    json_t *places; /* in `mapped`, by name */
    MappedFile *mapped;
    size_t count;
} OpenDataFiles;

bool data_file_open(void *context, const char *name, const void **ret_bytes, size_t *ret_size,
                    Error *error);
void open_data_files_done_at_exit(OpenDataFiles *open);
