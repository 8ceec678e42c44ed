/* Jobs as CSV (RFC 4180), safe to open in a spreadsheet. */
#pragma once

#include "base/buffer.h"
#include "base/json.h"

void csv_add_header(Buffer *text);
void csv_add_job(Buffer *text, const json_t *job);
