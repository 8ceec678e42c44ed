/* Calendar times as RFC 3339 text, to and from milliseconds since the Unix epoch. */
#pragma once

#include "base/json.h"

/* Such as "2026-01-31T12:00:00.000Z". */
json_t *timestamp_json(int64_t time_ms);

/* Also takes a date alone, a time with no zone (both as UTC), and seconds since the epoch. */
bool timestamp_parse(const char *text, int64_t *ret_ms, Error *error);
