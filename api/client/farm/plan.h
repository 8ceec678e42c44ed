/* What a run's tasks fetch from the hub, in place of a shared file system:
 * {"version", "jobs": [request], "files": {name: sha256}, "data": {model: [names of its data
 * files]}}. */
#pragma once

#include "api/client/connection/client.h"

#define PLAN_VERSION 1

/* Expands and checks a suite, tags its jobs with the run's name, and unless `is_dry` sends their
 * files to the hub. A file that is not here must be on the hub. */
bool plan_make(Client *hub, json_t *suite, const char *run, bool is_dry, json_t **ret,
               Error *error);

bool plan_store(Client *hub, const char *run, const json_t *plan, Error *error);
bool plan_fetch(Client *hub, const char *run, json_t **ret, Error *error);
void plan_delete(Client *hub, const char *run);

/* Brings a job's files from the hub, unless the board has the same bytes under the same name. */
bool plan_bring_files(const json_t *plan, json_t *job, Client *hub, Client *board, Error *error);
