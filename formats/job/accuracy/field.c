#include "formats/job/accuracy/field.h"

size_t name_count(const json_t *names)
{
    return json_is_string(names) ? 1 : json_array_size(names);
}

const char *name_at(const json_t *names, size_t index)
{
    return json_string_value(json_is_string(names) ? names : json_array_get(names, index));
}

static bool read_samples(const Field *field, const json_t *value, void *target, Error *error)
{
    size_t count = name_count(value);
    if (count > MAX_SAMPLE_IMAGES)
        return fail(error, ERROR_INVALID, "%zu images are more than the limit of %d", count,
                    MAX_SAMPLE_IMAGES);
    bool are_names = count > 0;
    for (size_t i = 0; are_names && i < count; i++)
        are_names = name_at(value, i) && *name_at(value, i);
    if (!are_names)
        return fail(error, ERROR_INVALID,
                    "expected the name of an .npy or .npz file, or a list of images' names, got %s",
                    value_text(value).text);
    return field_json.read(field, value, target, error);
}

static bool read_classes(const Field *field, const json_t *value, void *target, Error *error)
{
    if (!json_string_length(value) && !json_is_array(value))
        return fail(error, ERROR_INVALID, "expected a file's name or a list of numbers, got %s",
                    value_text(value).text);
    return field_json.read(field, value, target, error);
}

static json_t *write_shared(const Field *field, const void *source)
{
    return field_json.write(field, source);
}

static json_t *name_or_list_schema(const char *item_type)
{
    return json_pack("{s:[s,s],s:{s:s}}", "type", "string", "array", "items", "type", item_type);
}

static json_t *samples_schema(const Field *field)
{
    (void)field;
    return name_or_list_schema("string");
}

static json_t *classes_schema(const Field *field)
{
    (void)field;
    return name_or_list_schema("integer");
}

static const FieldType SAMPLES = {read_samples, write_shared, samples_schema};
static const FieldType CLASSES = {read_classes, write_shared, classes_schema};

static const Field FIELDS[] = {
    {"inputs", &SAMPLES, offsetof(AccuracyOptions, inputs),
     "An .npy whose first axis counts the samples, an .npz with one such array for each input, or "
     "a list of images.",
     .required = true},
    {"calibration", &SAMPLES, offsetof(AccuracyOptions, calibration),
     "Likewise, the samples from which 8-bit scales are chosen. By default, inputs."},
    {"classes", &CLASSES, offsetof(AccuracyOptions, classes),
     "Each sample's true class, from 0: a list, an .npy, or a text file with one on each line."},
    {NULL},
};

static bool read_accuracy(const Field *field, const json_t *value, void *target, Error *error)
{
    (void)field;
    return fields_read(FIELDS, value, target, error);
}

static json_t *write_accuracy(const Field *field, const void *source)
{
    (void)field;
    return ((const AccuracyOptions *)source)->inputs ? fields_write(FIELDS, source) : NULL;
}

static json_t *accuracy_schema(const Field *field)
{
    (void)field;
    return fields_schema(FIELDS);
}

const FieldType field_accuracy = {read_accuracy, write_accuracy, accuracy_schema};
