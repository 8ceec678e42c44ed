/* The reports that other systems read. */
#pragma once

#include "base/buffer.h"
#include "base/json.h"

/* An object of the jobs by their keys, oldest first. Repeats of a key end in -2, -3 and so on. */
json_t *cases_by_key(const json_t *jobs, bool with_board);

void add_junit(Buffer *text, json_t *cases);
void add_lava(Buffer *text, json_t *cases);
void add_bencher(Buffer *text, json_t *cases);
