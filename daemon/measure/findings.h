/* Findings: plain-language conclusions from a profile. They are made here so that every client
 * shows the same ones. */
#pragma once

#include "base/json.h"

/* Adds "findings" to a profiled result's "profile": {"code", "share", "detail"}, largest first. */
void add_findings(json_t *result);

/* Gives each layer a "block" to group it by: the first slash-separated parts of its name. It uses
 * the fewest parts that leave no block with over half of the layers. */
void add_blocks(json_t *layers);
