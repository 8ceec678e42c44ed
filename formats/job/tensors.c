#include "formats/job/tensors.h"

#include <float.h>
#include <math.h>

#include "formats/job/request.h"

/* A number in one spelling, so that 3, 3.0 and "3" make the same request. */
static bool plain_number(json_t *value, json_t **ret, Error *error)
{
    double number;
    if (json_is_array(value))
        return fail(error, ERROR_INVALID, "expected a number, got a list; lists here are flat");
    if (!read_number(value, &number, error))
        return false;
    bool whole =
        number == floor(number) && fabs(number) < 0x1p53 && (number != 0 || !signbit(number));
    if (json_is_integer(value) || (json_is_real(value) && !whole))
        *ret = json_incref(value);
    else
        *ret = whole ? json_integer((json_int_t)number) : json_real(number);
    return true;
}

/* A tensor's element may be a bool too. */
static bool plain_element(json_t *value, json_t **ret, Error *error)
{
    if (!json_is_boolean(value))
        return plain_number(value, ret, error);
    *ret = json_integer(json_is_true(value));
    return true;
}

typedef bool Completer(json_t *value, json_t **ret, Error *error);

static bool plain_list(json_t *list, Completer *complete, json_t **ret, Error *error)
{
    if (!json_is_array(list))
        return fail(error, ERROR_INVALID, "expected a list of numbers, got %s",
                    value_text(list).text);
    CLEANUP(json_decref) json_t *numbers = json_array();
    size_t index;
    json_t *value, *number;
    json_array_foreach (list, index, value) {
        if (!complete(value, &number, error))
            return fail_under(error, "/%zu", index);
        json_array_append_new(numbers, number);
    }
    *ret = TAKE(numbers);
    return true;
}

static bool plain_elements(json_t *list, json_t **ret, Error *error)
{
    return plain_list(list, plain_element, ret, error);
}

static bool plain_range(json_t *value, json_t **ret, Error *error)
{
    if (json_array_size(value) != 2)
        return fail(error, ERROR_INVALID, "expected [low,high], got %s", value_text(value).text);
    CLEANUP(json_decref) json_t *range = NULL;
    if (!plain_list(value, plain_number, &range, error))
        return false;
    double low = json_number_value(json_array_get(range, 0));
    double high = json_number_value(json_array_get(range, 1));
    if (low > high)
        return fail(error, ERROR_INVALID, "its low end %g is above its high end %g", low, high);
    *ret = TAKE(range);
    return true;
}

static bool check_scale(const json_t *value, Error *error)
{
    double scale = json_number_value(value);
    return (scale >= FLT_MIN && scale <= FLT_MAX) ||
           fail(error, ERROR_INVALID, "must be above 0 and fit in a float, got %g", scale);
}

static bool plain_scale(json_t *value, json_t **ret, Error *error)
{
    CLEANUP(json_decref) json_t *scale = NULL;
    if (json_is_array(value) && !json_array_size(value))
        return fail(error, ERROR_INVALID, "the list is empty");
    if (json_is_array(value) ? !plain_list(value, plain_number, &scale, error)
                             : !plain_number(value, &scale, error) || !check_scale(scale, error))
        return false;
    for (size_t i = 0; i < json_array_size(scale); i++)
        if (!check_scale(json_array_get(scale, i), error))
            return fail_under(error, "/%zu", i);
    *ret = TAKE(scale);
    return true;
}

static json_t *fill_schema(const Field *field)
{
    (void)field;
    return json_pack("{s:[s,s]}", "type", "number", "boolean");
}

static json_t *values_schema(const Field *field)
{
    return json_pack("{s:s,s:o}", "type", "array", "items", fill_schema(field));
}

static json_t *range_schema(const Field *field)
{
    (void)field;
    return json_pack("{s:s,s:{s:s},s:i,s:i}", "type", "array", "items", "type", "number",
                     "minItems", 2, "maxItems", 2);
}

static json_t *scale_schema(const Field *field)
{
    (void)field;
    return json_pack("{s:[s,s],s:i,s:{s:s,s:i}}", "type", "number", "array", "exclusiveMinimum", 0,
                     "items", "type", "number", "exclusiveMinimum", 0);
}

#define AT(member) offsetof(TensorSpec, member)

const Field TENSOR_FIELDS[] = {
    {"values", JSON_WITH_SCHEMA(values_schema), AT(values),
     "Every element, flat and as stored. For output, what it must be."},
    {"fill", JSON_WITH_SCHEMA(fill_schema), AT(fill), "One stored value for every element."},
    {"range", JSON_WITH_SCHEMA(range_schema), AT(range), "Generate stored values from [low,high]."},
    {"file", &field_string, AT(file),
     "An uploaded .npy file, or raw little-endian bytes. For output, what it must be."},
    {"scale", JSON_WITH_SCHEMA(scale_schema), AT(scale),
     "Of an 8-bit tensor; a list gives weights one for each output channel."},
    {"zero_point", &field_int, AT(zero_point), "Of an 8-bit tensor.", .min = -128, .max = 255},
    {"shape", &field_shape, AT(shape), "Of an operator's further inputs, where it is not input's."},
    {"tolerance", &field_double, AT(tolerance),
     "How far each element of the output may be from the given one.", .min = 0, .max = FLT_MAX},
    {NULL},
};

static const TensorSpec UNSET = {.zero_point = NO_ZERO_POINT, .tolerance = -1};

const char *tensor_spec_source(const TensorSpec *spec)
{
    return spec->values  ? "values"
           : spec->fill  ? "fill"
           : spec->range ? "range"
           : spec->file  ? "file"
                         : NULL;
}

bool tensor_spec_complete(const json_t *object, json_t **ret, Error *error)
{
    static const struct {
        const char *key;
        Completer *complete;
    } NUMERIC[] = {{"values", plain_elements},
                   {"fill", plain_element},
                   {"range", plain_range},
                   {"scale", plain_scale}};

    TensorSpec spec = UNSET;
    if (!fields_read(TENSOR_FIELDS, object, &spec, error))
        return false;
    if (!!spec.values + !!spec.fill + !!spec.range + !!spec.file > 1)
        return fail(error, ERROR_INVALID, "give only one of values, fill, range and file");
    CLEANUP(json_decref) json_t *completed = fields_write(TENSOR_FIELDS, &spec);
    for (size_t i = 0; i < COUNT_OF(NUMERIC); i++) {
        json_t *given = json_object_get(completed, NUMERIC[i].key), *plain;
        if (!given)
            continue;
        if (!NUMERIC[i].complete(given, &plain, error)) {
            error_prefix(error, "%s", NUMERIC[i].key);
            return fail_under(error, "/%s", NUMERIC[i].key);
        }
        json_object_set_new(completed, NUMERIC[i].key, plain);
    }
    *ret = TAKE(completed);
    return true;
}

bool tensors_complete(const json_t *tensors, json_t **ret, Error *error)
{
    if (!json_is_object(tensors))
        return fail(error, ERROR_INVALID, "tensors: expected an object, got %s",
                    value_text(tensors).text);
    if (json_object_size(tensors) > MAX_NAMED_TENSORS)
        return fail(error, ERROR_INVALID, "%zu tensors are more than the limit of %d",
                    json_object_size(tensors), MAX_NAMED_TENSORS);
    CLEANUP(json_decref) json_t *completed = json_object();
    const char *name;
    json_t *object, *spec;
    json_object_foreach ((json_t *)tensors, name, object) {
        if (json_is_null(object))
            continue;
        if (!tensor_spec_complete(object, &spec, error)) {
            error_prefix(error, "tensor \"%.200s\"", name);
            return fail_under_key(error, name);
        }
        json_object_set_new(completed, name, spec);
    }
    *ret = TAKE(completed);
    return true;
}

TensorSpec tensor_spec_of(const json_t *completed)
{
    TensorSpec spec = UNSET;
    Error ignored;
    for (const Field *field = TENSOR_FIELDS; field->name; field++)
        if (member_given(completed, field->name))
            field->type->read(field, json_object_get(completed, field->name),
                              (char *)&spec + field->offset, &ignored);
    return spec;
}

json_t *tensors_schema(const Field *field)
{
    (void)field;
    return json_pack("{s:s,s:o}", "type", "object", "additionalProperties",
                     fields_schema(TENSOR_FIELDS));
}
