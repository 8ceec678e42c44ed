/* Helpers around jansson. */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "base/memory.h"

DEFINE_CLEANUP(json_t, json_decref)

/* A number, or null for NaN and the infinities, which jansson would silently drop. */
json_t *json_number_or_null(double value);

static inline void json_set_number(json_t *object, const char *key, double value)
{
    json_object_set_new(object, key, json_number_or_null(value));
}

/* A string from untrusted bytes: whatever is not UTF-8 becomes '?'. NULL gives null. */
json_t *json_text(const char *text);

/* The string member `key`, or "" if there is none. */
const char *json_get_string(const json_t *object, const char *key);

/* The numeric member `key`, or `fallback` if there is none. */
double json_get_number(const json_t *object, const char *key, double fallback);

/* The member at a path such as "result/outputs/0"; NULL if it is missing or null. */
json_t *json_at(const json_t *value, const char *path);

/* Appends {"code","detail"} to an array of warnings, unless the same one is there. */
PRINTF_LIKE(3) void warning_add(json_t *warnings, const char *code, const char *format, ...);

#if JANSSON_VERSION_HEX < 0x020e00
/* jansson 2.13, which Ubuntu 22.04 has, takes no key with a length. */
static inline json_t *json_object_getn(const json_t *object, const char *key, size_t length)
{
    CLEANUP(free) char *whole = must_format("%.*s", (int)length, key);
    return json_object_get(object, whole);
}

static inline int json_object_setn_new(json_t *object, const char *key, size_t length,
                                       json_t *value)
{
    CLEANUP(free) char *whole = must_format("%.*s", (int)length, key);
    return json_object_set_new(object, whole, value);
}
#endif
