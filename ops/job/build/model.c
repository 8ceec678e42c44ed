/* A model job: a built-in network or an uploaded file. */
#include <string.h>

#include "ops/import/import.h"
#include "ops/job/build/build.h"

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

static bool is_tflite(const Upload *file)
{
    return file->size >= 8 && memcmp((const char *)file->bytes + 4, "TFL3", 4) == 0;
}

/* The type that a model computes in, whatever wraps its inputs and outputs. */
static DType own_dtype(const Graph *graph)
{
    for (int i = 0; i < graph->node_count; i++) {
        const Tensor *weights = node_input(graph, &graph->nodes[i], INPUT_WEIGHTS);
        if (weights && weights->role == ROLE_WEIGHTS)
            return node_output(graph, &graph->nodes[i])->dtype;
    }
    for (int i = 0; i < graph->input_count; i++)
        if (choice_name(DTYPE_CHOICES, (int)graph->tensors[graph->inputs[i]].dtype))
            return graph->tensors[graph->inputs[i]].dtype;
    return DTYPE_F32;
}

static bool settle_dtype(Build *build, const Graph *graph, Error *error)
{
    Job *job = build->job;
    DType own = own_dtype(graph);
    bool names_its_wrapper = dtype_is_quantized(own) && dtype_is_quantized(job->dtype) &&
                             graph->input_count &&
                             graph->tensors[graph->inputs[0]].dtype == job->dtype;
    if (!member_given(job->body, "dtype"))
        job->dtype = own;
    job->converted = job->dtype != own && !names_its_wrapper;
    build->dtype = own;
    if (job->converted && own != DTYPE_F32)
        return fail_at(error, ERROR_INVALID, "/dtype",
                       "\"%s\" is a %s model, and only an f32 model can be converted to %s",
                       job->model, dtype_name(own), dtype_name(job->dtype));
    if (job->weights && !dtype_is_float(own))
        return fail_at(error, ERROR_INVALID, "/weights",
                       "\"%s\" is a %s model, whose scales belong to its own weights", job->model,
                       dtype_name(own));
    return true;
}

bool build_upload(Build *build, Graph **ret, Error *error)
{
    Job *job = build->job;
    CLEANUP_UPLOAD Upload file = {0};
    if (!upload_open(build->files, job->model, &file, error))
        return fail_in_file(job->model, "/model", error);

    bool channels_first = !is_tflite(&file);
    job->keeps_own_axes = channels_first && !member_given(job->body, "layout");
    ImportOptions options = {.batch = job->batch, .input = job->input};
    if (!job->keeps_own_axes) {
        Shape logical = shape_from_layout(&job->input, job->layout);
        options.input = shape_in_layout(&logical, channels_first ? LAYOUT_NCHW : LAYOUT_NHWC);
        options.channels_last = true;
    }
    CLEANUP(graph_free) Graph *graph = NULL;
    if (!import_model(file.bytes, file.size, &options, &graph, error)) {
        bool about_options = !strcmp(error->pointer, "/input") || !strcmp(error->pointer, "/batch");
        return fail_in_file(job->model, about_options ? error->pointer : "/model", error);
    }
    graph->layout = job->layout;
    if (!settle_dtype(build, graph, error))
        return false;
    *ret = TAKE(graph);
    return true;
}
