/* Fills tensors from a job's `weights` and `image`. */
#include <string.h>

#include "formats/codecs/npy.h"
#include "formats/job/build/build.h"

void tensor_drop_data(Tensor *tensor)
{
    if (!tensor->data_borrowed)
        free(tensor->data);
    tensor->data = NULL;
    tensor->data_borrowed = false;
}

static int find_parameter(const Graph *graph, const char *name)
{
    int index = graph_find_tensor(graph, name);
    if (index == NO_TENSOR)
        return NO_TENSOR;
    const Tensor *tensor = &graph->tensors[index];
    bool is_parameter = tensor->kind == TENSOR_CONSTANT ||
                        (tensor->kind == TENSOR_INPUT && tensor->role != ROLE_ACTIVATION);
    return is_parameter ? index : NO_TENSOR;
}

/* An array is named "conv1/weights" or "conv1/bias", or after its layer alone for the weights. */
static int tensor_for_array(const Graph *graph, const char *name)
{
    static const struct {
        const char *suffix;
        int slot;
    } FORMS[] = {{"", INPUT_WEIGHTS},         {"/weights", INPUT_WEIGHTS},
                 {".weights", INPUT_WEIGHTS}, {".weight", INPUT_WEIGHTS},
                 {"/bias", INPUT_BIAS},       {".bias", INPUT_BIAS}};
    int exact = find_parameter(graph, name);
    for (int i = 0; exact == NO_TENSOR && i < graph->node_count; i++) {
        const Node *node = &graph->nodes[i];
        size_t length = strlen(node->name);
        if (strncmp(name, node->name, length) != 0)
            continue;
        for (size_t form = 0; form < COUNT_OF(FORMS); form++) {
            const Tensor *operand = node_input(graph, node, FORMS[form].slot);
            if (operand && strcmp(name + length, FORMS[form].suffix) == 0)
                return find_parameter(graph, operand->name);
        }
    }
    return exact;
}

static bool fail_unknown_array(const Graph *graph, const char *name, Error *error)
{
    CLEANUP(free) const char **names = NULL;
    size_t count = 0;
    for (int i = 0; i < graph->tensor_count; i++)
        if (graph->tensors[i].role != ROLE_ACTIVATION)
            *APPEND(names, count) = graph->tensors[i].name;
    if (!count)
        return fail(error, ERROR_INVALID, "the job has no weights to load");
    return fail(error, ERROR_INVALID, "the array \"%.200s\" matches no layer; did you mean \"%s\"?",
                name, nearest_name(name, names, count));
}

static bool load_array(const Build *build, const Graph *graph, const NpzMember *member,
                       Tensor *tensor, Error *error)
{
    NpyArray array;
    CLEANUP(free) void *storage = NULL;
    tensor_drop_data(tensor);
    if (!npz_read(member, shape_elements(&tensor->shape), &array, &storage, error) ||
        !tensor_fill_from_npy(tensor, tensor_layout(graph, tensor), &array, error))
        return fail_within(error, "array \"%.200s\"", member->name);
    if (build->depth == BUILD_SHAPES)
        tensor_drop_data(tensor);
    return true;
}

/* A generated bias would spoil trained weights that came without one. */
static bool complete_layers(const Build *build, Graph *graph, const bool *loaded, Error *error)
{
    int missing = 0;
    const char *first_missing = NULL;
    for (int i = 0; i < graph->node_count && !job_is_upload(build->job); i++) {
        const Node *node = &graph->nodes[i];
        const Tensor *weights = node_input(graph, node, INPUT_WEIGHTS);
        const Tensor *bias = node_input(graph, node, INPUT_BIAS);
        if (!weights || weights->role != ROLE_WEIGHTS || weights->kind == TENSOR_COMPUTED)
            continue;
        if (!loaded[node->inputs[INPUT_WEIGHTS]]) {
            first_missing = missing++ ? first_missing : node->name;
        } else if (bias && bias->role == ROLE_BIAS && !bias->data && build->depth == BUILD_DATA) {
            if (!tensor_allocate(&graph->tensors[node->inputs[INPUT_BIAS]], error))
                return false;
        }
    }
    if (missing)
        warning_add(build->warnings, "weights_missing",
                    "\"%s\" has no weights for %d of the layers, starting with %s, so those were "
                    "not loaded from it.",
                    build->job->weights, missing, first_missing);
    return true;
}

static bool load_weights(const Build *build, Graph *graph, Error *error)
{
    CLEANUP_MAPPED MappedFile file = {0};
    CLEANUP(npz_free) Npz *archive = NULL;
    if (!mapped_file_open(build->files, build->job->weights, &file, error) ||
        !npz_open(file.bytes, file.size, &archive, error))
        return false;
    CLEANUP(free) bool *loaded = must_calloc((size_t)graph->tensor_count, sizeof *loaded);
    for (int i = 0; i < archive->count; i++) {
        const NpzMember *member = &archive->members[i];
        int index = tensor_for_array(graph, member->name);
        if (index == NO_TENSOR)
            return fail_unknown_array(graph, member->name, error);
        if (loaded[index])
            return fail(error, ERROR_INVALID, "it has two arrays for \"%s\"",
                        graph->tensors[index].name);
        if (!load_array(build, graph, member, &graph->tensors[index], error))
            return false;
        loaded[index] = true;
    }
    return complete_layers(build, graph, loaded, error);
}

bool apply_weights(const Build *build, Graph *graph, Error *error)
{
    const char *name = build->job->weights;
    return !name || load_weights(build, graph, error) || fail_in_file(name, "/weights", error);
}

static bool load_image(const Build *build, const Preprocess *preprocess, Tensor *input,
                       Error *error)
{
    CLEANUP_MAPPED MappedFile file = {0};
    return mapped_file_open(build->files, build->job->image, &file, error) &&
           tensor_fill_from_image(input, file.bytes, file.size, preprocess, error);
}

void warn_if_not_preprocessed(const Build *build, const Tensor *image_input)
{
    const Job *job = build->job;
    if (job_is_upload(job) && !job->preprocess && dtype_is_float(image_input->dtype))
        warning_add(build->warnings, "no_preprocess",
                    "The job has no preprocess, so the model got R, G and B from 0 to 255.");
}

bool apply_image(const Build *build, Graph *graph, Error *error)
{
    const Job *job = build->job;
    if (!job->image)
        return true;
    int index = job_find_tensor(graph, "input");
    if (index == NO_TENSOR || graph->tensors[index].kind != TENSOR_INPUT)
        return fail_at(error, ERROR_INVALID, "/image", "the model has no input for an image");
    Tensor *input = &graph->tensors[index];
    const json_t *given = json_object_get(job->tensors, "input");
    TensorSpec spec = tensor_spec_of(given ? given : json_object_get(job->tensors, input->name));
    if (input->data || tensor_spec_source(&spec))
        return fail_at(error, ERROR_INVALID, "/image",
                       "the job gives both an image and data for the tensor \"%s\"", input->name);

    Preprocess preprocess;
    if (!job_preprocess(job, &preprocess, error))
        return false;
    warn_if_not_preprocessed(build, input);
    return load_image(build, &preprocess, input, error) ||
           fail_in_file(job->image, "/image", error);
}
