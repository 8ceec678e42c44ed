#include "formats/job/accuracy/dataset.h"

#include <string.h>

#include "formats/codecs/npy_rows.h"
#include "formats/job/build/build.h"

/* The array that one input's samples come from. */
typedef struct {
    int tensor;
    NpyRows *rows;
    Shape filled; /* the logical shape that a row fills: the input's, or that of one item of it */
} Feed;

struct Dataset {
    const Job *job;
    const json_t *files, *names;
    Graph *graph;
    int32_t count, next;
    bool has_images, repeats_samples;
    Preprocess preprocess;
    MappedFile file;
    Feed *feeds; /* images have one, without rows */
    int feed_count;
};

void dataset_free(Dataset *dataset)
{
    if (!dataset)
        return;
    for (int i = 0; i < dataset->feed_count; i++)
        npy_rows_free(dataset->feeds[i].rows);
    free(dataset->feeds);
    mapped_file_done(&dataset->file);
    free(dataset);
}

int32_t dataset_count(const Dataset *dataset)
{
    return dataset->count;
}

bool dataset_has_images(const Dataset *dataset)
{
    return dataset->has_images;
}

bool dataset_repeats_samples(const Dataset *dataset)
{
    return dataset->repeats_samples;
}

static bool fail_in_samples(const Dataset *dataset, size_t name_index, Error *error)
{
    bool is_inputs = dataset->names == dataset->job->accuracy.inputs;
    return fail_in_file(name_at(dataset->names, name_index),
                        is_inputs ? "/accuracy/inputs" : "/accuracy/calibration", error);
}

static bool takes_samples(const Graph *graph, int tensor)
{
    return tensor != NO_TENSOR && graph->tensors[tensor].kind == TENSOR_INPUT &&
           graph->tensors[tensor].role == ROLE_ACTIVATION;
}

static bool is_fed(const Dataset *dataset, int tensor)
{
    for (int i = 0; i < dataset->feed_count; i++)
        if (dataset->feeds[i].tensor == tensor)
            return true;
    return false;
}

static bool add_feed(Dataset *dataset, const char *name, Feed **ret, Error *error)
{
    int tensor = job_find_tensor(dataset->graph, name);
    if (!takes_samples(dataset->graph, tensor)) {
        int first = job_find_tensor(dataset->graph, "input");
        if (!takes_samples(dataset->graph, first))
            return fail(error, ERROR_INVALID, "the job has no input for samples");
        return fail(error, ERROR_INVALID,
                    "the array \"%.200s\" is not named after an input, such as \"%.200s\"", name,
                    dataset->graph->tensors[first].name);
    }
    if (is_fed(dataset, tensor))
        return fail(error, ERROR_INVALID, "it has two arrays for the input \"%.200s\"",
                    dataset->graph->tensors[tensor].name);
    *ret = APPEND(dataset->feeds, dataset->feed_count);
    (*ret)->tensor = tensor;
    return true;
}

static bool fit_rows(Dataset *dataset, Feed *feed, Error *error)
{
    const Tensor *input = &dataset->graph->tensors[feed->tensor];
    Layout layout = job_tensor_layout(dataset->job, dataset->graph, input);
    const Shape *whole = npy_rows_shape(feed->rows);
    Shape row = npy_row_shape(feed->rows), wanted = shape_in_layout(&input->shape, layout);
    Shape item = wanted;
    item.dims[0] = item.rank > 1 ? 1 : item.dims[0];
    if (!npy_shape_fits(&row, &wanted) && !npy_shape_fits(&row, &item))
        return fail(error, ERROR_INVALID,
                    "an array of shape %s holds %d samples of %s, but the input \"%.200s\" is %s",
                    shape_text(whole).text, whole->dims[0], shape_text(&row).text, input->name,
                    shape_text(&wanted).text);
    feed->filled = shape_from_layout(npy_shape_fits(&row, &wanted) ? &wanted : &item, layout);
    dataset->repeats_samples &= feed->filled.dims[0] == 1;
    if (dataset->count && dataset->count != whole->dims[0])
        return fail(error, ERROR_INVALID, "it has %d samples for \"%.200s\", but %d for \"%.200s\"",
                    dataset->count, dataset->graph->tensors[dataset->feeds[0].tensor].name,
                    whole->dims[0], input->name);
    dataset->count = whole->dims[0];
    return true;
}

static bool open_archive(Dataset *dataset, Error *error)
{
    CLEANUP(npz_free) Npz *archive = NULL;
    if (!npz_open(dataset->file.bytes, dataset->file.size, &archive, error))
        return false;
    if (!archive->count)
        return fail(error, ERROR_INVALID, "the .npz file has no arrays");
    for (const NpzMember *member = archive->members; member < archive->members + archive->count;
         member++) {
        bool is_named =
            archive->count > 1 ||
            takes_samples(dataset->graph, job_find_tensor(dataset->graph, member->name));
        Feed *feed;
        if (!add_feed(dataset, is_named ? member->name : "input", &feed, error) ||
            !npy_rows_of_member(member, &feed->rows, error) || !fit_rows(dataset, feed, error))
            return false;
    }
    return true;
}

static bool open_source(Dataset *dataset, Error *error)
{
    MappedFile *file = &dataset->file;
    Feed *feed;
    if (name_count(dataset->names) == 1) {
        if (!mapped_file_open(dataset->files, name_at(dataset->names, 0), file, error))
            return false;
        if (npz_has_magic(file->bytes, file->size))
            return open_archive(dataset, error);
        if (npy_has_magic(file->bytes, file->size))
            return add_feed(dataset, "input", &feed, error) &&
                   npy_rows_of_file(file->bytes, file->size, &feed->rows, error) &&
                   fit_rows(dataset, feed, error);
        if (!image_has_magic(file->bytes, file->size))
            return fail(error, ERROR_INVALID, "it is not an .npy file, an .npz file or an image");
    }
    dataset->has_images = true;
    dataset->count = (int32_t)name_count(dataset->names);
    return add_feed(dataset, "input", &feed, error) &&
           job_preprocess(dataset->job, &dataset->preprocess, error);
}

static bool is_given_by_job(const Dataset *dataset, int tensor)
{
    const char *name;
    json_t *object;
    json_object_foreach (dataset->job->tensors, name, object) {
        TensorSpec spec = tensor_spec_of(object);
        if (job_find_tensor(dataset->graph, name) == tensor && tensor_spec_source(&spec))
            return true;
    }
    return false;
}

/* Generated data in one input would make the figures those of noise. */
static bool check_all_fed(const Dataset *dataset, Error *error)
{
    const Graph *graph = dataset->graph;
    for (const int *input = graph->inputs; input < graph->inputs + graph->input_count; input++)
        if (takes_samples(graph, *input) && !is_fed(dataset, *input) &&
            !is_given_by_job(dataset, *input))
            return fail(error, ERROR_INVALID,
                        "it has no samples for the input \"%.200s\"; give an .npz with an array "
                        "for each input, or fix that one in tensors",
                        graph->tensors[*input].name);
    return true;
}

bool dataset_open(const Job *job, const json_t *files, const json_t *names, Graph *graph,
                  Dataset **ret, Error *error)
{
    CLEANUP(dataset_free) Dataset *dataset = must_calloc(1, sizeof *dataset);
    *dataset = (Dataset){job, files, names, graph, .repeats_samples = true};
    if (!open_source(dataset, error) || !check_all_fed(dataset, error))
        return fail_in_samples(dataset, 0, error);
    *ret = TAKE(dataset);
    return true;
}

static bool load_row(const Dataset *dataset, const Feed *feed, Error *error)
{
    Tensor *input = &dataset->graph->tensors[feed->tensor];
    Tensor part = {.dtype = input->dtype, .shape = feed->filled};
    NpyArray row;
    tensor_drop_data(input);
    bool loaded = npy_rows_next(feed->rows, &row, error) &&
                  tensor_fill_from_npy(
                      &part, job_tensor_layout(dataset->job, dataset->graph, input), &row, error) &&
                  tensor_allocate(input, error);
    for (uint64_t at = 0; loaded && at < tensor_bytes(input); at += tensor_bytes(&part))
        memcpy((char *)input->data + at, part.data, (size_t)tensor_bytes(&part));
    tensor_done(&part);
    return loaded ||
           fail_within(error, "sample %d of the input \"%.200s\"", dataset->next, input->name);
}

static bool load_image(const Dataset *dataset, Error *error)
{
    Tensor *input = &dataset->graph->tensors[dataset->feeds[0].tensor];
    CLEANUP_MAPPED MappedFile file = {0};
    tensor_drop_data(input);
    return mapped_file_open(dataset->files, name_at(dataset->names, dataset->next), &file, error) &&
           tensor_fill_from_image(input, file.bytes, file.size, &dataset->preprocess, error);
}

bool dataset_next(Dataset *dataset, Error *error)
{
    if (dataset->has_images && !load_image(dataset, error))
        return fail_in_samples(dataset, dataset->next, error);
    for (int i = 0; !dataset->has_images && i < dataset->feed_count; i++)
        if (!load_row(dataset, &dataset->feeds[i], error))
            return fail_in_samples(dataset, 0, error);
    mapped_file_release_pages(&dataset->file);
    dataset->next++;
    return true;
}
