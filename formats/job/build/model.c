/* A model job: a built-in network or an uploaded file. */
#include <string.h>

#include "base/buffer.h"
#include "formats/codecs/onnx_outline.h"
#include "formats/job/build/build.h"
#include "formats/job/build/language_model.h"
#include "formats/job/data_files.h"
#include "formats/job/input_shapes.h"
#include "ops/import/gguf/reader.h"
#include "ops/import/import.h"

#define MAX_OPEN_INPUTS_TEXT 1500

bool build_network(const Build *build, Graph **ret, Error *error)
{
    const Job *job = build->job;
    const Network *network = job_network(job);
    NetworkParams params;
    if (!network_read_params(network, job->params, &params, error))
        return fail_under(error, "/params");

    Shape logical = {4,
                     {job->input.dims[0], params.resolution, params.resolution, network->channels}};
    Shape wanted = shape_in_layout(&logical, job->layout);
    if (job->input.rank && !shape_equal(&job->input, &wanted))
        return fail_at(error, ERROR_INVALID, "/input", "the input of %s is %s, not %s",
                       network->name, shape_text(&wanted).text, shape_text(&job->input).text);
    return network_build(network, &params, job->batch, build->dtype, job->layout, ret, error) ||
           fail_instead_at(error, "/batch");
}

static bool is_tflite(const MappedFile *file)
{
    return file->size >= 8 && memcmp((const char *)file->bytes + 4, "TFL3", 4) == 0;
}

static bool add_permute(Graph *graph, int from, AxisList perm, int *ret, Error *error)
{
    CLEANUP(free) char *name = must_format("%s/channels_first", graph->tensors[from].name);
    Node node = {name, &op_permute, operator_defaults(&op_permute), {from}, 1};
    node.params.view.perm = perm;
    return graph_add_node(graph, &node, ret, error);
}

static bool make_input_logical(Graph *graph, int input, Error *error)
{
    int permuted;
    graph->tensors[input].shape = shape_from_layout(&graph->tensors[input].shape, LAYOUT_NCHW);
    if (!add_permute(graph, input, (AxisList){4, {0, 3, 1, 2}}, &permuted, error))
        return false;
    for (Node *node = graph->nodes; node < graph->nodes + graph->node_count - 1; node++)
        for (int slot = 0; slot < node->input_count; slot++)
            node->inputs[slot] = node->inputs[slot] == input ? permuted : node->inputs[slot];
    for (int i = 0; i < graph->output_count; i++)
        graph->outputs[i] = graph->outputs[i] == input ? permuted : graph->outputs[i];
    graph_move_last_node(graph, 0);
    return true;
}

static bool make_output_logical(Graph *graph, int *output, Error *error)
{
    int logical;
    if (!add_permute(graph, *output, (AxisList){4, {0, 2, 3, 1}}, &logical, error))
        return false;
    char *own_name = graph->tensors[*output].name;
    graph->tensors[*output].name = graph->tensors[logical].name;
    graph->tensors[logical].name = own_name;
    *output = logical;
    graph_reindex(graph);
    return true;
}

static bool is_image(const Graph *graph, int index)
{
    return graph->tensors[index].shape.rank == 4 && graph->tensors[index].role == ROLE_ACTIVATION;
}

/* An ONNX model's inputs and outputs are N,C,H,W. A job that names a layout needs them logical;
 * the passes then cancel these permutes against the importer's. */
static bool make_boundaries_logical(Graph *graph, Error *error)
{
    for (int i = 0; i < graph->input_count; i++)
        if (is_image(graph, graph->inputs[i]) &&
            !make_input_logical(graph, graph->inputs[i], error))
            return false;
    for (int i = 0; i < graph->output_count; i++)
        if (is_image(graph, graph->outputs[i]) &&
            !make_output_logical(graph, &graph->outputs[i], error))
            return false;
    return true;
}

json_t *job_open_inputs(const Job *job, const json_t *files)
{
    CLEANUP_MAPPED MappedFile file = {0};
    Error ignored;
    return job_is_upload(job) && mapped_file_open(files, job->model, &file, &ignored)
               ? onnx_open_inputs(file.bytes, file.size)
               : json_object();
}

/* Whoever got a shape wrong needs to know what the model leaves open. */
static bool fail_in_shapes(const Build *build, Error *error)
{
    const Job *job = build->job;
    CLEANUP(json_decref) json_t *open = job_open_inputs(job, build->files);
    CLEANUP(buffer_done) Buffer list = {0};
    size_t unlisted = json_object_size(open);
    const char *name;
    json_t *shape;
    json_object_foreach (open, name, shape) {
        if (list.size > MAX_OPEN_INPUTS_TEXT)
            break;
        CLEANUP(free) char *text = json_dumps(shape, JSON_COMPACT);
        buffer_format(&list, "%s\"%.200s\" %.300s", list.size ? ", " : ". Its open inputs are ",
                      name, text ?: "of any shape");
        unlisted--;
    }
    if (unlisted)
        buffer_format(&list, " and %zu more", unlisted);
    bool blames_input = strcmp(error->pointer, "/input") == 0 && (job->input.rank || !job->inputs);
    return fail_at(error, error->kind, blames_input ? "/input" : "/inputs", "\"%.200s\": %.1500s%s",
                   job->model, error->detail, list.bytes ?: "");
}

static bool import_upload(const Build *build, const MappedFile *file, Layout own_order, Graph **ret,
                          Error *error)
{
    const Job *job = build->job;
    Layout written_order = job->keeps_own_axes ? own_order : job->layout;
    Shape logical = shape_from_layout(&job->input, written_order);
    CLEANUP(json_decref)
    json_t *inputs = input_shapes_reordered(job->inputs, written_order, own_order);
    CLEANUP(open_data_files_done) OpenDataFiles data = {build->files, job->data_files};
    /* It would make floats of a file's 8-bit weights, which an accuracy job would take for the
     * originals. */
    bool for_8_bits =
        member_given(job->body, "dtype") && dtype_is_quantized(job->dtype) && !job->accuracy.inputs;
    ImportOptions options = {.batch = job->batch,
                             .input = shape_in_layout(&logical, own_order),
                             .inputs = inputs,
                             .open_data_file = data_file_open,
                             .context = &data,
                             .warnings = build->warnings,
                             .for_8_bits = for_8_bits,
                             .shapes_only = build->depth == BUILD_SHAPES};
    if (import_model(file->bytes, file->size, &options, ret, error))
        return true;
    if (strcmp(error->pointer, "/input") == 0 || strcmp(error->pointer, "/inputs") == 0)
        return fail_in_shapes(build, error);
    return fail_in_file(job->model, strcmp(error->pointer, "/batch") ? "/model" : "/batch", error);
}

static bool settle_data_files(const Build *build, Error *error)
{
    Job *job = build->job;
    json_t *found;
    if (!job->data_files) {
        if (!data_files_find(build->files, job->model, &found, error))
            return false;
        job->data_files = job_keep(job, found);
    }
    return data_files_check(build->files, job->model, job->data_files, build->depth == BUILD_DATA,
                            build->warnings, error);
}

bool build_upload(Build *build, Graph **ret, Error *error)
{
    Job *job = build->job;
    CLEANUP_MAPPED MappedFile file = {0};
    if (!mapped_file_open(build->files, job->model, &file, error))
        return fail_in_file(job->model, "/model", error);
    if (job_is_llm(job) || gguf_has_magic(file.bytes, file.size))
        return build_language_model(build, &file, ret, error);
    if (!settle_data_files(build, error))
        return fail_in_file(job->model, "/model", error);

    bool channels_first = !is_tflite(&file);
    job->keeps_own_axes = channels_first && !member_given(job->body, "layout");
    CLEANUP(graph_free) Graph *graph = NULL;
    if (!import_upload(build, &file, channels_first ? LAYOUT_NCHW : LAYOUT_NHWC, &graph, error))
        return false;
    if (channels_first && !job->keeps_own_axes && !make_boundaries_logical(graph, error))
        return fail_in_file(job->model, "/layout", error);
    graph->layout = job->layout;
    if (!settle_model_dtype(build, graph, error))
        return false;
    *ret = TAKE(graph);
    return true;
}
