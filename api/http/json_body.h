/* Reads JSON as people's tools write it: UTF-8 or UTF-16, with or without a byte order mark. What
 * is not JSON gets an error that names the mistake, with its line and column. */
#pragma once

#include "base/json.h"

#define MAX_JSON_DEPTH 32

/* Every body is an object. */
bool json_body_parse(const char *bytes, size_t size, json_t **ret, Error *error);
bool json_body_read(const char *path, json_t **ret, Error *error);
