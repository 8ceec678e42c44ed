#include "formats/job/input_shapes.h"

#include "formats/job/request.h"

#define MAX_INPUT_SHAPES 256

static bool read_sizes(const json_t *sizes, Shape *ret, Error *error)
{
    if (!json_is_array(sizes) || json_array_size(sizes) > MAX_RANK)
        return fail(error, ERROR_INVALID,
                    "a shape is a list of up to %d dimensions, such as [1,128]; got %s", MAX_RANK,
                    value_text(sizes).text);
    *ret = (Shape){.rank = (int)json_array_size(sizes)};
    for (int axis = 0; axis < ret->rank; axis++) {
        int64_t size;
        if (!read_integer(json_array_get(sizes, (size_t)axis), 0, MAX_ELEMENTS, &size, error)) {
            error_prefix(error, "dimension %d of the shape", axis);
            return fail_under(error, "/%d", axis);
        }
        ret->dims[axis] = (int32_t)size;
    }
    return shape_elements(ret) == 0 || shape_check(ret, error);
}

bool input_shapes_complete(const json_t *inputs, json_t **ret, Error *error)
{
    if (!json_is_object(inputs))
        return fail(error, ERROR_INVALID,
                    "expected shapes by name, such as {\"input_ids\": [1,128]}; got %s",
                    value_text(inputs).text);
    if (json_object_size(inputs) > MAX_INPUT_SHAPES)
        return fail(error, ERROR_INVALID, "%zu shapes are more than the limit of %d",
                    json_object_size(inputs), MAX_INPUT_SHAPES);
    CLEANUP(json_decref) json_t *completed = json_object();
    const char *name;
    json_t *sizes;
    json_object_foreach ((json_t *)inputs, name, sizes) {
        Shape shape;
        if (json_is_null(sizes))
            continue;
        if (!read_sizes(sizes, &shape, error)) {
            error_prefix(error, "\"%.200s\"", name);
            return fail_under_key(error, name);
        }
        json_object_set_new(completed, name, shape_json(&shape));
    }
    *ret = json_object_size(completed) ? TAKE(completed) : NULL;
    return true;
}

json_t *input_shapes_reordered(const json_t *inputs, Layout from, Layout to)
{
    json_t *reordered = json_object(), *sizes;
    const char *name;
    json_object_foreach ((json_t *)inputs, name, sizes) {
        Shape shape = {0};
        Error ignored;
        read_sizes(sizes, &shape, &ignored);
        Shape logical = shape_from_layout(&shape, from);
        shape = shape_in_layout(&logical, to);
        json_object_set_new(reordered, name, shape_json(&shape));
    }
    return reordered;
}

json_t *input_shapes_schema(const Field *field)
{
    (void)field;
    return json_pack("{s:s,s:i,s:{s:s,s:i,s:{s:s,s:i,s:I}}}", "type", "object", "maxProperties",
                     MAX_INPUT_SHAPES, "additionalProperties", "type", "array", "maxItems",
                     MAX_RANK, "items", "type", "integer", "minimum", 0, "maximum",
                     (json_int_t)MAX_ELEMENTS);
}
