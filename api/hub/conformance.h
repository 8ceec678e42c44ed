/* Holds a document to a schema of the OpenAPI text, so that what the hub takes in is what it has
 * promised to serve. */
#pragma once

#include "base/json.h"

/* Those of the files in api/openapi/, by name. */
json_t *schemas_load(void);

/* It knows $ref, anyOf, type, enum, required, properties,
 * additionalProperties, items, maxItems, minLength, maxLength, minimum and maximum. */
bool check_conformance(const json_t *schemas, const char *name, const json_t *value, Error *error);
