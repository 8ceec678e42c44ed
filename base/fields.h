/* A JSON object described once, as a table over a C struct. Reading, defaults, writing back and
 * the JSON Schema all come from that table.
 *
 * Reading forgives how people type: "3" and 3.0 are 3, "true" is true, a choice matches in any
 * letter case, and null is the same as absent. An unknown member is an error that suggests the
 * nearest known one. Error pointers are relative to the object: callers add theirs with
 * fail_under. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/json.h"

/* A list of choices ends with a NULL name. The first name of a value is its proper one, and later
 * ones are other spellings. */
typedef struct {
    const char *name;
    int value;
} Choice;

typedef struct Field Field;

/* How one kind of value is stored. `write` returns a new reference, or NULL to leave it out. */
typedef struct {
    bool (*read)(const Field *field, const json_t *value, void *target, Error *error);
    json_t *(*write)(const Field *field, const void *source);
    json_t *(*schema)(const Field *field);
} FieldType;

/* A table of fields ends with a NULL name. */
struct Field {
    const char *name;
    const FieldType *type;
    size_t offset;
    const char *description;
    const char *fallback; /* the default, as JSON text; without one the target is left as it is */
    bool required;
    double min, max;       /* inclusive, for numbers; both 0 means the type's whole range */
    const Choice *choices; /* for field_choice */
    const Field *members;  /* for field_object */
};

/* An optional number that has no fallback and lies outside min..max counts as not given, and is
 * not written. */
extern const FieldType field_bool;   /* bool */
extern const FieldType field_int;    /* int32_t */
extern const FieldType field_int64;  /* int64_t */
extern const FieldType field_float;  /* float */
extern const FieldType field_double; /* double */
extern const FieldType field_choice; /* an enum, the size of an int */
extern const FieldType field_string; /* const char *, borrowed from the JSON; takes no fallback */
extern const FieldType field_json;   /* json_t *, borrowed likewise, for the caller to check */
extern const FieldType field_object; /* a nested struct; a fallback of "{}" fills in defaults */

/* A NULL `object` is read as an empty one. */
bool fields_read(const Field *fields, const json_t *object, void *target, Error *error);
void fields_set_defaults(const Field *fields, void *target);
json_t *fields_write(const Field *fields, const void *source);
json_t *fields_schema(const Field *fields);

/* The same forgiving readers for single values. */
bool read_integer(const json_t *value, int64_t min, int64_t max, int64_t *ret, Error *error);
bool read_number(const json_t *value, double *ret, Error *error);
bool read_bool(const json_t *value, bool *ret, Error *error);
bool read_choice(const json_t *value, const Choice *choices, int *ret, Error *error);
const char *choice_name(const Choice *choices, int value);

/* The nearest to `name` of `count` names, for "did you mean"; NULL if there are none. */
const char *nearest_name(const char *name, const char *const *names, size_t count);

/* A short form of a value, for "got ..." in an error. */
typedef struct {
    char text[72];
} ValueText;
ValueText value_text(const json_t *value);

/* Like error_nest, for a key that a user chose and that may need escaping. */
void error_nest_key(Error *error, const char *key);
