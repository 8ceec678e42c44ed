#include "formats/job/accuracy/classes.h"

#include <math.h>

#include "base/text_file.h"
#include "formats/codecs/labels.h"
#include "formats/codecs/npy.h"
#include "formats/job/mapped_file.h"

typedef struct {
    int32_t *values;
    int32_t wanted, scores;
    int64_t count; /* of those found, which may be more than are wanted */
} Classes;

int32_t score_count(const Graph *graph)
{
    const Tensor *output = &graph->tensors[graph->outputs[0]];
    const Shape *shape = &output->shape;
    int first = shape->rank > 1;
    int64_t count = shape_span(shape, first, shape->rank);
    for (int axis = first; dtype_is_float(output->dtype) && axis < shape->rank; axis++)
        if (shape->dims[axis] == count && count > 1)
            return (int32_t)count;
    return 0;
}

static bool add_class(Classes *classes, double value, Error *error)
{
    if (value != floor(value) || value < 0 || value >= classes->scores)
        return fail(error, ERROR_INVALID,
                    "sample %lld has the class %g, but the output has scores for 0 to %d",
                    (long long)classes->count, value, classes->scores - 1);
    if (classes->count < classes->wanted)
        classes->values[classes->count] = (int32_t)value;
    classes->count++;
    return true;
}

static bool add_list(Classes *classes, const json_t *list, Error *error)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        double value;
        if (!read_number(json_array_get(list, i), &value, error))
            return fail_within(error, "sample %zu", i);
        if (!add_class(classes, value, error))
            return false;
    }
    return true;
}

static bool add_array(Classes *classes, const MappedFile *file, Error *error)
{
    NpyArray array;
    if (!npy_parse(file->bytes, file->size, &array, error))
        return false;
    for (int64_t i = 0; i < shape_elements(&array.shape); i++)
        if (!add_class(classes, npy_element(&array, i), error))
            return false;
    return true;
}

static bool add_lines(Classes *classes, const MappedFile *file, Error *error)
{
    CLEANUP(free) char *text = NULL;
    if (file->size > MAX_LABELS_BYTES)
        return fail(error, ERROR_TOO_LARGE, "a text file of classes may have %d bytes",
                    MAX_LABELS_BYTES);
    if (!text_to_string(file->bytes, file->size, &text, error))
        return false;
    int number = 1;
    for (char *rest = text, *line, *end; (line = text_next_line(&rest)); number++) {
        if (!*line)
            continue;
        double value = strtod(line, &end);
        if (*end)
            return fail(error, ERROR_INVALID, "line %d is \"%.60s\", not a class's number", number,
                        line);
        if (!add_class(classes, value, error))
            return false;
    }
    return true;
}

static bool add_file(Classes *classes, const json_t *files, const char *name, Error *error)
{
    CLEANUP_MAPPED MappedFile file = {0};
    return (mapped_file_open(files, name, &file, error) &&
            (npy_has_magic(file.bytes, file.size) ? add_array : add_lines)(classes, &file,
                                                                           error)) ||
           fail_within(error, "\"%.200s\"", name);
}

static bool read_all(const json_t *given, const json_t *files, const Graph *graph,
                     const Dataset *dataset, int32_t **ret, Error *error)
{
    const Tensor *output = &graph->tensors[graph->outputs[0]];
    int32_t scores = score_count(graph);
    if (!scores || (shape_elements(&output->shape) > scores && !dataset_repeats_samples(dataset)))
        return fail(error, ERROR_INVALID,
                    "the output \"%.200s\" is %s %s, not one list of scores for a sample",
                    output->name, dtype_name(output->dtype), shape_text(&output->shape).text);
    CLEANUP(free) int32_t *values = checked_alloc(dataset_count(dataset) * UINT64_C(4), error);
    Classes classes = {values, dataset_count(dataset), scores};
    if (!values || !(json_is_string(given) ? add_file(&classes, files, name_at(given, 0), error)
                                           : add_list(&classes, given, error)))
        return false;
    if (classes.count != classes.wanted)
        return fail(error, ERROR_INVALID, "there are %lld classes for %d samples",
                    (long long)classes.count, classes.wanted);
    *ret = TAKE(values);
    return true;
}

bool classes_read(const Job *job, const json_t *files, const Graph *graph, const Dataset *dataset,
                  int32_t **ret, Error *error)
{
    *ret = NULL;
    if (!job->accuracy.classes ||
        read_all(job->accuracy.classes, files, graph, dataset, ret, error))
        return true;
    error_prefix(error, "classes");
    return fail_under(error, "/accuracy/classes");
}
