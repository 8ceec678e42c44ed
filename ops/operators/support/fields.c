#include "ops/operators/support/fields.h"

#include <strings.h>

const Choice ACTIVATION_CHOICES[] = {
    {"none", ACTIVATION_NONE},
    {"relu", ACTIVATION_RELU},
    {"relu6", ACTIVATION_RELU6},
    {"relu1", ACTIVATION_RELU1},
    {NULL},
};

const Field NO_FIELDS[] = {{NULL}};

/* Reads a list, or a lone number, into `count` values; fewer are each repeated to fill them. */
static bool read_spread(const json_t *value, int64_t min, int64_t max, size_t count, int32_t *ret,
                        Error *error)
{
    for (size_t i = 0; i < count; i++) {
        size_t index = i * json_array_size(value) / count;
        bool is_list = json_is_array(value);
        int64_t number;
        if (!read_integer(is_list ? json_array_get(value, index) : value, min, max, &number, error))
            return is_list && fail_under(error, "/%zu", index);
        ret[i] = (int32_t)number;
    }
    return true;
}

static json_t *integer_schema(int64_t min, int64_t max)
{
    return json_pack("{s:s, s:I, s:I}", "type", "integer", "minimum", (json_int_t)min, "maximum",
                     (json_int_t)max);
}

static json_t *list_schema(int64_t min, int64_t max, int min_items, int max_items)
{
    return json_pack("{s:s, s:o, s:i, s:i}", "type", "array", "items", integer_schema(min, max),
                     "minItems", min_items, "maxItems", max_items);
}

static bool read_size2(const Field *field, const json_t *value, void *target, Error *error)
{
    (void)field;
    if (json_is_array(value) && json_array_size(value) != 2)
        return fail(error, ERROR_INVALID, "expected a number or [h,w], not a list of %zu",
                    json_array_size(value));
    int32_t sizes[2];
    if (!read_spread(value, 1, MAX_EXTENT, 2, sizes, error))
        return false;
    *(Size2 *)target = (Size2){sizes[0], sizes[1]};
    return true;
}

static json_t *write_size2(const Field *field, const void *source)
{
    (void)field;
    const Size2 *size = source;
    return size->h ? json_pack("[i,i]", size->h, size->w) : NULL;
}

static json_t *size2_schema(const Field *field)
{
    (void)field;
    return json_pack("{s:[o,o]}", "anyOf", integer_schema(1, MAX_EXTENT),
                     list_schema(1, MAX_EXTENT, 2, 2));
}

const FieldType field_size2 = {read_size2, write_size2, size2_schema};

static bool read_padding(const Field *field, const json_t *value, void *target, Error *error)
{
    (void)field;
    static const Choice MODES[] = {{"same", PAD_SAME}, {"valid", PAD_VALID}, {NULL}};
    double number;
    Error not_a_number;
    if (json_is_string(value) && !read_number(value, &number, &not_a_number)) {
        int mode;
        if (!read_choice(value, MODES, &mode, error))
            return false;
        *(Padding *)target = (Padding){.mode = mode};
        return true;
    }

    size_t count = json_array_size(value);
    if (json_is_array(value) && count != 2 && count != 4)
        return fail(error, ERROR_INVALID,
                    "expected a number, [h,w], [top,bottom,left,right], \"same\" or \"valid\", not "
                    "a list of %zu",
                    count);
    int32_t sides[4];
    if (!read_spread(value, 0, MAX_EXTENT, 4, sides, error))
        return false;
    *(Padding *)target = (Padding){PAD_EXPLICIT, sides[0], sides[1], sides[2], sides[3]};
    return true;
}

static json_t *write_padding(const Field *field, const void *source)
{
    (void)field;
    const Padding *pad = source;
    if (pad->mode != PAD_EXPLICIT)
        return json_string(pad->mode == PAD_SAME ? "same" : "valid");
    return json_pack("[i,i,i,i]", pad->top, pad->bottom, pad->left, pad->right);
}

static json_t *padding_schema(const Field *field)
{
    (void)field;
    return json_pack("{s:[o,o,o,{s:s, s:[s,s]}]}", "anyOf", integer_schema(0, MAX_EXTENT),
                     list_schema(0, MAX_EXTENT, 4, 4), list_schema(0, MAX_EXTENT, 2, 2), "type",
                     "string", "enum", "same", "valid");
}

const FieldType field_padding = {read_padding, write_padding, padding_schema};

static bool read_axis_list(const Field *field, const json_t *value, void *target, Error *error)
{
    size_t count = json_is_array(value) ? json_array_size(value) : 1;
    if (count < 1 || count > MAX_RANK)
        return fail(error, ERROR_INVALID, "expected a list of 1 to %d integers, not of %zu",
                    MAX_RANK, count);
    AxisList list = {.count = (int)count};
    if (!read_spread(value, (int64_t)field->min, (int64_t)field->max, count, list.values, error))
        return false;
    *(AxisList *)target = list;
    return true;
}

static json_t *write_axis_list(const Field *field, const void *source)
{
    (void)field;
    const AxisList *list = source;
    json_t *array = list->count ? json_array() : NULL;
    for (int i = 0; i < list->count; i++)
        json_array_append_new(array, json_integer(list->values[i]));
    return array;
}

static json_t *axis_list_schema(const Field *field)
{
    return list_schema((int64_t)field->min, (int64_t)field->max, 1, MAX_RANK);
}

const FieldType field_axis_list = {read_axis_list, write_axis_list, axis_list_schema};
