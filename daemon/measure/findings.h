/* What follows from a profile's figures. It is worked out here so that all clients say the same. */
#pragma once

#include "base/json.h"

/* Adds "findings" to a profiled result's "profile": {"code", "share", "detail"}, largest first. */
void add_findings(json_t *result);

/* Gives each layer its "block": the leading folders of its name, as few as tell layers apart. */
void add_blocks(json_t *layers);
