#include "api/hub/conformance.h"

#include <math.h>
#include <string.h>

#include "base/embedded.h"
#include "base/fields.h"
#include "base/json_print.h"

extern const EmbeddedFile OPENAPI_SCHEMAS[];

json_t *schemas_load(void)
{
    json_t *schemas = json_object();
    for (const EmbeddedFile *file = OPENAPI_SCHEMAS; file->name; file++)
        json_object_update_new(schemas, json_loadb(file->bytes, file->size, 0, NULL));
    return schemas;
}

static bool check(const json_t *schemas, const json_t *schema, const json_t *value, Error *error);

static bool has_type(const json_t *value, const json_t *type)
{
    static const char *const NAMES[] = {
        [JSON_OBJECT] = "object",   [JSON_ARRAY] = "array", [JSON_STRING] = "string",
        [JSON_INTEGER] = "integer", [JSON_REAL] = "number", [JSON_TRUE] = "boolean",
        [JSON_FALSE] = "boolean",   [JSON_NULL] = "null"};
    for (size_t i = 0; i < json_array_size(type); i++)
        if (has_type(value, json_array_get(type, i)))
            return true;
    const char *name = json_string_value(type) ?: "";
    return strcmp(name, NAMES[json_typeof(value)]) == 0 ||
           (json_is_integer(value) && strcmp(name, "number") == 0);
}

static bool is_listed(const json_t *value, const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (json_equal(value, json_array_get(list, i)))
            return true;
    return false;
}

static bool fail_expected(const char *what, const json_t *wanted, const json_t *value, Error *error)
{
    CLEANUP(free) char *text = json_print(wanted);
    return fail(error, ERROR_INVALID, "expected %s %s, got %s", what, text, value_text(value).text);
}

static bool check_range(const json_t *schema, const char *min_key, const char *max_key,
                        const char *what, double size, Error *error)
{
    double min = json_get_number(schema, min_key, -INFINITY);
    double max = json_get_number(schema, max_key, INFINITY);
    return (size >= min && size <= max) ||
           fail(error, ERROR_INVALID, "expected %s of at %s %.16g, got %.16g", what,
                size < min ? "least" : "most", size < min ? min : max, size);
}

static bool check_members(const json_t *schemas, const json_t *schema, const json_t *object,
                          Error *error)
{
    size_t index;
    const char *key;
    json_t *member;
    json_array_foreach (json_object_get(schema, "required"), index, member)
        if (!json_object_get(object, json_string_value(member)))
            return fail(error, ERROR_INVALID, "\"%s\" is missing", json_string_value(member));
    const json_t *known = json_object_get(schema, "properties");
    const json_t *others = json_object_get(schema, "additionalProperties");
    json_object_foreach ((json_t *)object, key, member) {
        if (!check(schemas, json_object_get(known, key) ?: others, member, error)) {
            error_nest_key(error, key);
            return false;
        }
    }
    return true;
}

static bool check_items(const json_t *schemas, const json_t *schema, const json_t *array,
                        Error *error)
{
    const json_t *items = json_object_get(schema, "items");
    for (size_t i = 0; i < json_array_size(array); i++)
        if (!check(schemas, items, json_array_get(array, i), error))
            return fail_under(error, "/%zu", i);
    return check_range(schema, "minItems", "maxItems", "a length", (double)json_array_size(array),
                       error);
}

/* The first choice is the telling one, so it is tried last and its error stays. */
static bool check_choices(const json_t *schemas, const json_t *choices, const json_t *value,
                          Error *error)
{
    for (size_t i = json_array_size(choices); i-- > 0;)
        if (check(schemas, json_array_get(choices, i), value, error))
            return true;
    return false;
}

static bool check(const json_t *schemas, const json_t *schema, const json_t *value, Error *error)
{
    if (!schema)
        return true;
    const json_t *rule;
    if ((rule = json_object_get(schema, "$ref")))
        return check_conformance(schemas, basename(json_string_value(rule)), value, error);
    if ((rule = json_object_get(schema, "anyOf")))
        return check_choices(schemas, rule, value, error);
    if ((rule = json_object_get(schema, "type")) && !has_type(value, rule))
        return fail_expected("the type", rule, value, error);
    if ((rule = json_object_get(schema, "enum")) && !is_listed(value, rule))
        return fail_expected("one of", rule, value, error);
    if (json_is_number(value))
        return check_range(schema, "minimum", "maximum", "a number", json_number_value(value),
                           error);
    if (json_is_string(value))
        return check_range(schema, "minLength", "maxLength", "a length",
                           (double)json_string_length(value), error);
    if (json_is_array(value))
        return check_items(schemas, schema, value, error);
    return !json_is_object(value) || check_members(schemas, schema, value, error);
}

bool check_conformance(const json_t *schemas, const char *name, const json_t *value, Error *error)
{
    const json_t *schema = json_object_get(schemas, name);
    return schema ? check(schemas, schema, value, error)
                  : fail(error, ERROR_INTERNAL, "there is no schema %s", name);
}
