/* JSON as text. */
#pragma once

#include "base/json.h"

/* Compact text, with each real in the fewest digits that read back the same: 0.1, not
 * 0.10000000000000001. The caller frees it. NULL gives NULL. */
char *json_print(const json_t *value);

/* Adds a member to the text of an object that already has one, without parsing either. */
void json_splice(char **object, const char *key, const char *value);
