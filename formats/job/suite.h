/* Expands a suite into its jobs. */
#pragma once

#include "base/json.h"

#define MAX_SUITE_JOBS 100000
#define MAX_SUITE_BYTES (256 << 20) /* of its jobs, written out */
#define MAX_SWEEP_PATHS 32

/* {name: JSON pointer} of the uploaded files that expansion itself reads (`layers_of` a model). */
json_t *suite_file_names(const json_t *suite);

/* Gives an array of {"job": body, "pointer": where in the suite it came from}. The bodies are yet
 * to be checked, each as a job of its own. */
bool suite_expand(const json_t *suite, const json_t *files, json_t **ret_jobs, bool *ret_dry_run,
                  Error *error);

json_t *suite_schema(void);
