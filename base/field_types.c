/* The common kinds of field. */
#include <float.h>
#include <math.h>
#include <stdio.h>

#include "base/fields.h"

static bool has_range(const Field *field)
{
    return field->min != 0 || field->max != 0;
}

static bool is_given(const Field *field, double value)
{
    return !has_range(field) || field->fallback || field->required ||
           (value >= field->min && value <= field->max);
}

static int64_t saturate(double bound)
{
    return bound >= 0x1p63 ? INT64_MAX : bound <= -0x1p63 ? INT64_MIN : (int64_t)bound;
}

static bool read_int(const Field *field, const json_t *value, void *target, Error *error)
{
    int64_t integer;
    if (!read_integer(value, has_range(field) ? MAX(saturate(field->min), INT32_MIN) : INT32_MIN,
                      has_range(field) ? MIN(saturate(field->max), INT32_MAX) : INT32_MAX, &integer,
                      error))
        return false;
    *(int32_t *)target = (int32_t)integer;
    return true;
}

static json_t *write_int(const Field *field, const void *source)
{
    int32_t value = *(const int32_t *)source;
    return is_given(field, value) ? json_integer(value) : NULL;
}

static bool read_int64(const Field *field, const json_t *value, void *target, Error *error)
{
    return read_integer(value, has_range(field) ? saturate(field->min) : INT64_MIN,
                        has_range(field) ? saturate(field->max) : INT64_MAX, target, error);
}

static json_t *write_int64(const Field *field, const void *source)
{
    int64_t value = *(const int64_t *)source;
    return is_given(field, (double)value) ? json_integer(value) : NULL;
}

static json_t *integer_schema(const Field *field)
{
    if (!has_range(field))
        return json_pack("{s:s}", "type", "integer");
    return json_pack("{s:s,s:I,s:I}", "type", "integer", "minimum",
                     (json_int_t)saturate(field->min), "maximum", (json_int_t)saturate(field->max));
}

const FieldType field_int = {read_int, write_int, integer_schema};
const FieldType field_int64 = {read_int64, write_int64, integer_schema};

static bool read_real(const Field *field, const json_t *value, double largest, double *ret,
                      Error *error)
{
    double number;
    if (!read_number(value, &number, error))
        return false;
    double min = has_range(field) ? MAX(field->min, -largest) : -largest;
    double max = has_range(field) ? MIN(field->max, largest) : largest;
    if (number < min || number > max)
        return fail(error, ERROR_INVALID, "must be from %g to %g, got %g", min, max, number);
    *ret = number;
    return true;
}

static bool read_double(const Field *field, const json_t *value, void *target, Error *error)
{
    return read_real(field, value, DBL_MAX, target, error);
}

static json_t *write_double(const Field *field, const void *source)
{
    double value = *(const double *)source;
    return is_given(field, value) ? json_real(value) : NULL;
}

static bool read_float(const Field *field, const json_t *value, void *target, Error *error)
{
    double number;
    if (!read_real(field, value, FLT_MAX, &number, error))
        return false;
    *(float *)target = (float)number;
    return true;
}

/* The shortest decimal that reads back as the same float: 0.1, not 0.10000000149. */
static double shortest_decimal(float value)
{
    for (int digits = 6; digits <= 9; digits++) {
        char text[32];
        snprintf(text, sizeof text, "%.*g", digits, value);
        double decimal = strtod(text, NULL);
        if (fabs(decimal) <= FLT_MAX && (float)decimal == value)
            return decimal;
    }
    return value;
}

static json_t *write_float(const Field *field, const void *source)
{
    double value = shortest_decimal(*(const float *)source);
    return write_double(field, &value);
}

static json_t *number_schema(const Field *field)
{
    json_t *schema = json_pack("{s:s}", "type", "number");
    if (has_range(field) && isfinite(field->min))
        json_object_set_new(schema, "minimum", json_real(field->min));
    if (has_range(field) && isfinite(field->max))
        json_object_set_new(schema, "maximum", json_real(field->max));
    return schema;
}

const FieldType field_float = {read_float, write_float, number_schema};
const FieldType field_double = {read_double, write_double, number_schema};

static bool read_flag(const Field *field, const json_t *value, void *target, Error *error)
{
    (void)field;
    return read_bool(value, target, error);
}

static json_t *write_flag(const Field *field, const void *source)
{
    (void)field;
    return json_boolean(*(const bool *)source);
}

static json_t *flag_schema(const Field *field)
{
    (void)field;
    return json_pack("{s:s}", "type", "boolean");
}

const FieldType field_bool = {read_flag, write_flag, flag_schema};

static bool read_enum(const Field *field, const json_t *value, void *target, Error *error)
{
    return read_choice(value, field->choices, target, error);
}

static json_t *write_enum(const Field *field, const void *source)
{
    const char *name = choice_name(field->choices, *(const int *)source);
    return name ? json_string(name) : NULL;
}

static json_t *enum_schema(const Field *field)
{
    json_t *names = json_array();
    for (const Choice *choice = field->choices; choice->name; choice++)
        if (choice_name(field->choices, choice->value) == choice->name)
            json_array_append_new(names, json_string(choice->name));
    return json_pack("{s:s,s:o}", "type", "string", "enum", names);
}

const FieldType field_choice = {read_enum, write_enum, enum_schema};

static bool read_string(const Field *field, const json_t *value, void *target, Error *error)
{
    (void)field;
    if (!json_is_string(value))
        return fail(error, ERROR_INVALID, "expected a string, got %s", value_text(value).text);
    *(const char **)target = json_string_value(value);
    return true;
}

static json_t *write_string(const Field *field, const void *source)
{
    (void)field;
    const char *text = *(const char *const *)source;
    return text ? json_text(text) : NULL;
}

static json_t *string_schema(const Field *field)
{
    (void)field;
    return json_pack("{s:s}", "type", "string");
}

const FieldType field_string = {read_string, write_string, string_schema};

static bool read_any(const Field *field, const json_t *value, void *target, Error *error)
{
    (void)field, (void)error;
    *(const json_t **)target = value;
    return true;
}

static json_t *write_any(const Field *field, const void *source)
{
    (void)field;
    return json_incref(*(json_t *const *)source);
}

static json_t *any_schema(const Field *field)
{
    (void)field;
    return json_object();
}

const FieldType field_json = {read_any, write_any, any_schema};

static bool read_object(const Field *field, const json_t *value, void *target, Error *error)
{
    return fields_read(field->members, value, target, error);
}

static json_t *write_object(const Field *field, const void *source)
{
    return fields_write(field->members, source);
}

static json_t *object_schema(const Field *field)
{
    return fields_schema(field->members);
}

const FieldType field_object = {read_object, write_object, object_schema};
