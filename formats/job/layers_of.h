/* A network's distinct layers, as operator jobs. */
#pragma once

#include "base/json.h"

/* `body` is a job for the network; how it is to be run carries over. `op` may be NULL. Pointers
 * are relative to the suite. */
bool layers_of(const json_t *body, const char *op, const json_t *files, json_t **ret_jobs,
               Error *error);

/* Rewrites the shapes in one of those jobs for another layout, which it is about to be given. */
void layer_job_change_layout(json_t *job, const json_t *layout);
