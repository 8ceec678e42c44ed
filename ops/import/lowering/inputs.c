/* The shapes that a job gives a model's inputs. */
#include "base/buffer.h"
#include "ops/import/lowering/importer.h"

/* `where` is the job's field. The first axis may be another batch than the model's own. */
static bool take_shape(Importer *importer, const Shape *wanted, const char *where,
                       unsigned symbolic, Shape *shape)
{
    if (shape->rank == 0 && wanted->rank == 1 && wanted->dims[0] == 1)
        return true; /* how the graph holds a scalar */
    if (wanted->rank != shape->rank)
        return fail_at(importer->error, ERROR_INVALID, where,
                       "input %s has %d axes, but the model's input has %d",
                       shape_text(wanted).text, wanted->rank, shape->rank);
    bool first = importer->graph->input_count == 0;
    bool follows = shape->dims[0] == importer->own_batch && wanted->dims[0] == importer->new_batch;
    for (int axis = first || follows; axis < shape->rank; axis++)
        if (!(symbolic >> axis & 1) && wanted->dims[axis] != shape->dims[axis])
            return fail_at(importer->error, ERROR_INVALID, where,
                           "input is %s, but the model fixes axis %d at %d",
                           shape_text(wanted).text, axis, shape->dims[axis]);
    if (first && shape->rank > 0 && importer->options.batch > 0 &&
        importer->options.batch != wanted->dims[0])
        return fail_at(importer->error, ERROR_INVALID, "/batch", "batch is %d, but input is %s",
                       importer->options.batch, shape_text(wanted).text);
    if (first && shape->rank > 0)
        importer->options.batch = wanted->dims[0];
    *shape = *wanted;
    return true;
}

bool importer_given_shape(Importer *importer, const char *name, bool *ret_given, Shape *ret)
{
    const json_t *sizes = json_object_get(importer->options.inputs, name);
    int64_t dims[MAX_RANK];
    for (size_t axis = 0; axis < MIN(json_array_size(sizes), MAX_RANK); axis++)
        dims[axis] = (int64_t)CLAMP(json_number_value(json_array_get(sizes, axis)), -1, 0x1p40);
    *ret_given = sizes != NULL;
    return importer_shape(importer, dims, json_array_size(sizes), ret) ||
           fail_under(importer->error, "/inputs");
}

static bool fill_open_axes(Importer *importer, unsigned symbolic, Shape *shape)
{
    int32_t batch = importer->options.batch, own = shape->dims[0];
    if (batch > 0 && (importer->graph->input_count == 0 || symbolic & 1 ||
                      (shape->rank > 1 && own == importer->own_batch)))
        shape->dims[0] = batch;
    else if (symbolic & 1 && own == 0)
        shape->dims[0] = 1;
    for (int axis = 1; axis < shape->rank; axis++)
        if (symbolic >> axis & 1 && shape->dims[axis] == 0)
            return fail_at(importer->error, ERROR_INVALID, "/input",
                           "the model leaves the size of axis %d open; give its whole shape in "
                           "`inputs`, or the first input's as `input`",
                           axis);
    return true;
}

bool importer_input_shape(Importer *importer, const char *name, unsigned symbolic, Shape *shape)
{
    bool first = importer->graph->input_count == 0, named;
    bool as_first = first && importer->options.input.rank > 0;
    int32_t own = shape->rank > 0 ? shape->dims[0] : 0;
    Shape given;
    if (!importer_given_shape(importer, name, &named, &given))
        return false;
    if (named && as_first && !shape_equal(&given, &importer->options.input))
        return fail_at(importer->error, ERROR_INVALID, "/inputs",
                       "`inputs` makes it %s, and `input` %s", shape_text(&given).text,
                       shape_text(&importer->options.input).text);
    bool settled = named ? take_shape(importer, &given, "/inputs", symbolic, shape)
                   : as_first
                       ? take_shape(importer, &importer->options.input, "/input", symbolic, shape)
                       : shape->rank == 0 || fill_open_axes(importer, symbolic, shape);
    if (settled && first && own > 0 && shape->dims[0] > 0 && own != shape->dims[0]) {
        importer->own_batch = own;
        importer->new_batch = shape->dims[0];
    }
    return settled;
}

bool importer_check_input_names(Importer *importer, json_t *names)
{
    const char *name;
    json_t *sizes;
    json_object_foreach ((json_t *)importer->options.inputs, name, sizes) {
        if (json_object_get(names, name))
            continue;
        CLEANUP(buffer_done) Buffer list = {0};
        const char *known;
        json_object_foreach (names, known, sizes)
            buffer_format(&list, "%s%.100s", list.size ? ", " : "", known);
        return fail_at(importer->error, ERROR_INVALID, "/inputs",
                       "the model has no input \"%.200s\"; it has %.2000s", name,
                       list.size ? list.bytes : "none");
    }
    return true;
}
