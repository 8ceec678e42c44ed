/* Text for people. */
#pragma once

#include "base/json.h"
#include "base/printable.h"

/* One printable line on standard error. */
PRINTF_LIKE(1) void say(const char *format, ...);

/* One line of JSON. */
void add_json(Buffer *text, const json_t *value);

/* Like json_at, but "" and NaN where there is none. */
const char *string_at(const json_t *value, const char *path);
double number_at(const json_t *value, const char *path);

/* Each of these is "-" for what is unknown. */
typedef struct {
    char text[96];
} Short;

Short short_integer(double value);
Short short_number(double value); /* three or four digits, with no exponent */
Short short_interval(const json_t *interval);
Short short_shape(const json_t *shape);  /* 1x56x56x64; also takes a single number */
Short short_time(const char *timestamp); /* in UTC, to the second */
