/* The OpenAPI 3.1 document. Paths come from the route tables, and requests' schemas from the tables
 * that read them. The other schemas are the members of the .json files in this folder. */
#pragma once

#include "base/fields.h"

extern const Field LEASE_FIELDS[], RENEWAL_FIELDS[];

json_t *openapi_document(bool needs_token);
