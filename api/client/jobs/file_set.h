/* The files of one request, under the names that a daemon will know them by:
 * {name: {"path", "sha256", and for a model "data": the names of its data files}}. */
#pragma once

#include "api/client/output/progress.h"
#include "base/json.h"

/* Says where the data file that a model names is. The caller frees the path. */
typedef bool DataFinder(void *context, const char *model, const char *name, const char *location,
                        char **ret_path, Error *error);

/* A DataFinder for a model on this machine, whose path is the context. It never follows a location
 * out of the model's folder: a model could otherwise have any of the user's files sent. */
bool find_local_data(void *model_path, const char *model, const char *name, const char *location,
                     char **ret_path, Error *error);

/* Adds a file, with the data files that it names. Its name is its own, unless the set has other
 * content under that or under a data file's name. The caller frees the name. `progress` may be
 * NULL. */
bool file_set_add(json_t *files, const char *path, const char *own_name, DataFinder *find,
                  void *context, Progress *progress, char **ret_name, Error *error);
