/* What building does with an accuracy job's samples: it checks them, and calibrates on them. */
#include "base/parallel.h"
#include "formats/job/accuracy/classes.h"
#include "formats/job/build/build.h"

/* The first sample shows most mistakes, and the rest are only read when the job runs. */
bool check_samples(const Build *build, Graph *graph, Error *error)
{
    const Job *job = build->job;
    CLEANUP(dataset_free) Dataset *inputs = NULL;
    CLEANUP(dataset_free) Dataset *calibration = NULL;
    CLEANUP(free) int32_t *classes = NULL;
    if (!dataset_open(job, build->files, job->accuracy.inputs, graph, &inputs, error) ||
        !dataset_next(inputs, error) ||
        !dataset_open(job, build->files, calibration_samples(&job->accuracy), graph, &calibration,
                      error) ||
        !dataset_next(calibration, error) ||
        !classes_read(job, build->files, graph, inputs, &classes, error))
        return false;

    bool has_images = dataset_has_images(inputs) || dataset_has_images(calibration);
    if (has_images)
        warn_if_not_preprocessed(build, &graph->tensors[job_find_tensor(graph, "input")]);
    return has_images || job->image || !job->preprocess ||
           fail_at(error, ERROR_INVALID, "/preprocess",
                   "preprocess applies to images; the samples are arrays, which are used as they "
                   "are");
}

typedef struct {
    const Graph *graph;
    Interval *ranges;
} Calibration;

static bool widen_range(void *context, int tensor, const void *data, Error *error)
{
    (void)error;
    const Calibration *calibration = context;
    const Tensor *seen = &calibration->graph->tensors[tensor];
    int64_t count = seen->dtype == DTYPE_F32 ? shape_elements(&seen->shape) : 0;
    for (int64_t i = 0; i < count; i++)
        interval_include(&calibration->ranges[tensor], ((const float *)data)[i]);
    return true;
}

static bool run_samples(const Build *build, Graph *graph, const Cancellation *cancellation,
                        Interval *ranges, Error *error)
{
    const Job *job = build->job;
    CLEANUP(dataset_free) Dataset *dataset = NULL;
    if (!dataset_open(job, build->files, calibration_samples(&job->accuracy), graph, &dataset,
                      error))
        return false;
    Observer observer = {widen_range, &(Calibration){graph, ranges}};
    for (int32_t i = 0; i < dataset_count(dataset); i++)
        if (!dataset_next(dataset, error) ||
            !reference_observe_graph(graph, usable_cores(), cancellation, &observer, error))
            return false;
    return true;
}

bool measure_ranges(const Build *build, const Graph *graph, const Cancellation *cancellation,
                    Interval **ret, Error *error)
{
    /* The samples go into a copy of the tensors, so that the job's own input stays. */
    Graph copy = *graph;
    CLEANUP(free) Tensor *tensors = must_calloc(graph->tensor_count, sizeof *tensors);
    copy.tensors = tensors;
    for (int i = 0; i < graph->tensor_count; i++) {
        tensors[i] = graph->tensors[i];
        tensors[i].data_borrowed = true;
    }
    CLEANUP(free) Interval *ranges = must_calloc(graph->tensor_count, sizeof *ranges);
    bool measured = run_samples(build, &copy, cancellation, ranges, error);
    for (int i = 0; i < graph->tensor_count; i++)
        tensor_drop_data(&tensors[i]);
    if (measured)
        *ret = TAKE(ranges);
    return measured;
}
