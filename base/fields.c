/* Walks a table of fields. */
#include "base/fields.h"

#include <assert.h>
#include <string.h>

static json_t *fallback_of(const Field *field)
{
    json_t *value = json_loads(field->fallback, JSON_DECODE_ANY, NULL);
    assert(value);
    return value;
}

static void set_default(const Field *field, void *target)
{
    if (!field->fallback)
        return;
    CLEANUP(json_decref) json_t *value = fallback_of(field);
    Error error;
    bool valid = field->type->read(field, value, (char *)target + field->offset, &error);
    assert(valid);
    (void)valid;
}

void fields_set_defaults(const Field *fields, void *target)
{
    for (const Field *field = fields; field->name; field++)
        set_default(field, target);
}

void error_nest_key(Error *error, const char *key)
{
    char escaped[sizeof error->pointer] = "";
    for (size_t used = 0; *key && used + 3 < sizeof escaped; key++) {
        bool special = *key == '~' || *key == '/';
        escaped[used++] = special ? '~' : *key;
        if (special)
            escaped[used++] = *key == '~' ? '0' : '1';
    }
    error_nest(error, "/%s", escaped);
}

static bool check_known(const Field *fields, const char *key, Error *error)
{
    size_t count = 0;
    for (; fields[count].name; count++)
        if (strcmp(fields[count].name, key) == 0)
            return true;

    CLEANUP(free) const char **names = must_calloc(count, sizeof *names);
    for (size_t i = 0; i < count; i++)
        names[i] = fields[i].name;
    if (count)
        error_set(error, ERROR_INVALID, "", "unknown field \"%.100s\"; did you mean \"%s\"?", key,
                  nearest_name(key, names, count));
    else
        error_set(error, ERROR_INVALID, "", "unknown field \"%.100s\"; none are taken here", key);
    error_nest_key(error, key);
    return false;
}

static bool read_field(const Field *field, const json_t *value, void *target, Error *error)
{
    if (value && !json_is_null(value))
        return field->type->read(field, value, (char *)target + field->offset, error) ||
               fail_within(error, "%s", field->name);
    if (field->required)
        return fail(error, ERROR_INVALID, "\"%s\" is required", field->name);
    set_default(field, target);
    return true;
}

bool fields_read(const Field *fields, const json_t *object, void *target, Error *error)
{
    if (object && !json_is_null(object) && !json_is_object(object))
        return fail(error, ERROR_INVALID, "expected an object, got %s", value_text(object).text);
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)object, key, value)
        if (!check_known(fields, key, error))
            return false;
    for (const Field *field = fields; field->name; field++)
        if (!read_field(field, json_object_get(object, field->name), target, error))
            return fail_under(error, "/%s", field->name);
    return true;
}

json_t *fields_write(const Field *fields, const void *source)
{
    json_t *object = json_object();
    for (const Field *field = fields; field->name; field++) {
        json_t *value = field->type->write(field, (const char *)source + field->offset);
        if (value)
            json_object_set_new(object, field->name, value);
    }
    return object;
}

json_t *fields_schema(const Field *fields)
{
    json_t *properties = json_object();
    CLEANUP(json_decref) json_t *required = json_array();
    for (const Field *field = fields; field->name; field++) {
        json_t *schema = field->type->schema(field);
        if (field->description)
            json_object_set_new(schema, "description", json_string(field->description));
        if (field->fallback)
            json_object_set_new(schema, "default", fallback_of(field));
        if (field->required)
            json_array_append_new(required, json_string(field->name));
        json_object_set_new(properties, field->name, schema);
    }
    json_t *schema = json_pack("{s:s,s:o,s:b}", "type", "object", "properties", properties,
                               "additionalProperties", false);
    if (json_array_size(required))
        json_object_set(schema, "required", required);
    return schema;
}
