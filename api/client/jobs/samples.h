/* The samples of an accuracy job as people keep them: a folder of images, and a file that gives
 * each image's class by its name. */
#pragma once

#include "base/json.h"

/* Replaces each folder in a request's `accuracy` with the paths of its images, in the order of
 * their bytes. A relative folder is looked for under `base`, unless that is NULL. */
bool samples_list_folders(json_t *request, const char *base, Error *error);

/* If the job's `classes` is a local file of lines "NAME CLASS", replaces it with a list. */
bool samples_match_classes(json_t *job, Error *error);
