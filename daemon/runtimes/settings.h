/* How a runtime is to run a job: what the job asks for, and otherwise what the config says. */
#pragma once

#include "base/json.h"

/* Reads a config's "name=value; name=value" as an object of strings. */
bool runtime_options_parse(const char *text, json_t **ret, Error *error);

/* Gives {"threads", "accelerator", "options": {name: string}}. `request` is the job's `runtime`. */
bool runtime_settings(const char *id, const json_t *config, const json_t *request, json_t **ret,
                      Error *error);
