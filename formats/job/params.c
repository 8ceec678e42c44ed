/* The `params` and `preprocess` objects of a job. */
#include "formats/job/request.h"

bool params_read(const Operator *op, const json_t *params, Layout layout, Params *ret, Error *error)
{
    *ret = operator_defaults(op);
    if (!fields_read(op->fields, params, ret, error)) {
        error_prefix(error, "%s", op->name);
        return fail_under(error, "/params");
    }
    if (op->only_reshapes)
        ret->view.shape = shape_from_layout(&ret->view.shape, layout);
    return true;
}

json_t *params_write(const Operator *op, const Params *params, Layout layout)
{
    Params written = *params;
    if (op->only_reshapes)
        written.view.shape = shape_in_layout(&params->view.shape, layout);
    return fields_write(op->fields, &written);
}

bool params_complete(const Operator *op, const json_t *params, json_t **ret, Error *error)
{
    Params read;
    if (!params_read(op, params, LAYOUT_NHWC, &read, error))
        return false;
    *ret = params_write(op, &read, LAYOUT_NHWC);
    return true;
}

static bool read_colours(const Field *field, const json_t *value, void *target, Error *error)
{
    bool listed = json_is_array(value);
    size_t count = json_array_size(value);
    if (listed && count != 1 && count != 3)
        return fail(error, ERROR_INVALID, "expected a number or [r,g,b], got a list of %zu", count);
    for (size_t i = 0; i < 3; i++)
        if (!field_float.read(field, listed ? json_array_get(value, i % count) : value,
                              (float *)target + i, error))
            return listed ? fail_under(error, "/%zu", i) : false;
    return true;
}

static json_t *write_colours(const Field *field, const void *source)
{
    json_t *list = json_array();
    for (int i = 0; i < 3; i++)
        json_array_append_new(list, field_float.write(field, (const float *)source + i));
    return list;
}

static json_t *colours_schema(const Field *field)
{
    (void)field;
    return json_pack("{s:[s,s],s:{s:s},s:i,s:i}", "type", "number", "array", "items", "type",
                     "number", "minItems", 3, "maxItems", 3);
}

static const FieldType field_colours = {read_colours, write_colours, colours_schema};

static const Field PREPROCESS_FIELDS[] = {
    {"mean", &field_colours, offsetof(Preprocess, mean),
     "Taken from each pixel (0 to 255): a number, or [r,g,b].", .min = -1e6, .max = 1e6},
    {"scale", &field_colours, offsetof(Preprocess, scale),
     "Multiplies the difference: a number, or [r,g,b].", .min = -1e6, .max = 1e6},
    {"bgr", &field_bool, offsetof(Preprocess, bgr), "Put the channels in B, G, R order."},
    {NULL},
};

bool job_preprocess(const Job *job, Preprocess *ret, Error *error)
{
    const Network *network = job_network(job);
    *ret = network ? *network->preprocess : PREPROCESS_NONE;
    return fields_read(PREPROCESS_FIELDS, job->preprocess, ret, error) ||
           fail_under(error, "/preprocess");
}

json_t *preprocess_json(const Preprocess *preprocess)
{
    return fields_write(PREPROCESS_FIELDS, preprocess);
}

json_t *preprocess_schema(const Field *field)
{
    (void)field;
    return fields_schema(PREPROCESS_FIELDS);
}
