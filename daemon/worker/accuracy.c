/* Runs a job's samples through its plan, and through the reference in f32. The plan follows the
 * reference step by step, so only the tensors in use are held, and of earlier samples only sums. */
#include <string.h>

#include "base/parallel.h"
#include "daemon/worker/deviation.h"
#include "daemon/worker/side.h"
#include "formats/job/accuracy/classes.h"
#include "ops/data/fit/groups.h"

/* About what one rounding to the type leaves. A layer's loss is counted from no higher, or the
 * first one would be blamed for an input that the type happens to hold exactly. */
#define ROUNDED_8_BIT_DB 40.0
#define ROUNDED_F16_DB 70.0
#define ROUNDED_F32_DB 140.0

/* One for each tensor of the plan's graph. */
typedef struct {
    int twin;       /* the f32 graph's tensor, or NO_TENSOR if this one is not compared */
    void *expected; /* the twin's data, from when the reference has it until the plan has too */
    void *own_data; /* of an input: what the job gave it, to be put back */
    Deviation deviation;
} Watched;

typedef struct {
    Worker *worker;
    Plan *plan;
    const Graph *graph;
    Graph *f32;
    Watched *watched;
    int *watchers; /* by tensor of the f32 graph: the plan's, or NO_TENSOR */
    int next_step;

    int32_t scores, true_class;
    int64_t items, agreeing, right, right_in_f32;
} Trial;

static void watch(Trial *trial, int tensor, int twin)
{
    trial->watched[tensor].twin = twin;
    trial->watchers[twin] = tensor;
}

/* Passes renumber tensors, but a name keeps its values, and inputs and outputs their order. */
static void pair_tensors(Trial *trial)
{
    const Graph *graph = trial->graph, *f32 = trial->f32;
    const Program *program = plan_program(trial->plan);
    for (int i = 0; i < graph->tensor_count; i++)
        trial->watched[i].twin = NO_TENSOR;
    for (int i = 0; i < f32->tensor_count; i++)
        trial->watchers[i] = NO_TENSOR;
    for (const Step *step = program->steps; step < program->steps + program->step_count; step++) {
        const Tensor *output = &graph->tensors[step->output];
        int twin = graph_find_tensor(f32, output->name);
        if (twin != NO_TENSOR && dtype_is_float(f32->tensors[twin].dtype) &&
            shape_equal(&f32->tensors[twin].shape, &output->shape))
            watch(trial, step->output, twin);
    }
    for (int i = 0; i < graph->input_count; i++)
        if (graph->tensors[graph->inputs[i]].role == ROLE_ACTIVATION)
            watch(trial, graph->inputs[i], f32->inputs[i]);
    for (int i = 0; i < graph->output_count; i++)
        watch(trial, graph->outputs[i], f32->outputs[i]);
}

/* The first of equal scores wins, as in NumPy. */
static int32_t best_class(Values values, int64_t first, int32_t count)
{
    int32_t best = 0;
    for (int32_t i = 1; i < count; i++)
        if (element_get(values.tensor->dtype, values.data, first + i) >
            element_get(values.tensor->dtype, values.data, first + best))
            best = i;
    return best;
}

static void count_top_classes(Trial *trial, Values in_f32, Values in_type)
{
    for (int64_t at = 0; at < shape_elements(&in_f32.tensor->shape); at += trial->scores) {
        int32_t wanted = best_class(in_f32, at, trial->scores);
        int32_t found = best_class(in_type, at, trial->scores);
        trial->items++;
        trial->agreeing += found == wanted;
        trial->right += found == trial->true_class;
        trial->right_in_f32 += wanted == trial->true_class;
    }
}

static bool compare(Trial *trial, int index, const void *expected, Error *error)
{
    const Graph *graph = trial->graph;
    const Tensor *tensor = &graph->tensors[index];
    Watched *watched = &trial->watched[index];
    CLEANUP(free) void *data = checked_alloc(tensor_bytes(tensor), error);
    if (!data || !plan_read(trial->plan, index, data, error))
        return false;

    /* An 8-bit layer has no codes for the values that the activation after it would cut off. */
    Activation activation = dtype_is_quantized(tensor->dtype) && tensor->producer >= 0
                                ? activation_of_result(graph, &graph->nodes[tensor->producer])
                                : ACTIVATION_NONE;
    Values in_f32 = {&trial->f32->tensors[watched->twin], expected}, in_type = {tensor, data};
    deviation_add(&watched->deviation, in_f32, in_type, activation);
    if (index == graph->outputs[0] && trial->scores)
        count_top_classes(trial, in_f32, in_type);
    return true;
}

/* Runs the steps whose results the reference has ready. */
static bool catch_up(Trial *trial, Error *error)
{
    const Program *program = plan_program(trial->plan);
    for (; trial->next_step < program->step_count; trial->next_step++) {
        int output = program->steps[trial->next_step].output;
        CLEANUP(free) void *expected = TAKE(trial->watched[output].expected);
        if (trial->watched[output].twin != NO_TENSOR && !expected)
            break;
        if (!plan_run_step(trial->plan, trial->next_step, error) ||
            (expected && !compare(trial, output, expected, error)))
            return false;
    }
    return true;
}

static bool copy_data(const Tensor *tensor, const void *data, void **ret, Error *error)
{
    *ret = checked_alloc(tensor_bytes(tensor), error);
    return *ret && memcpy(*ret, data, (size_t)tensor_bytes(tensor));
}

static bool feed_input(Trial *trial, int index, const Tensor *sample, Error *error)
{
    Tensor input = trial->graph->tensors[index];
    Watched *watched = &trial->watched[index];
    if (!watched->own_data && !copy_data(&input, input.data, &watched->own_data, error))
        return false;
    if (input.dtype == sample->dtype)
        return plan_write_input(trial->plan, index, sample->data, error);

    CLEANUP(free) void *converted = input.data = checked_alloc(tensor_bytes(&input), error);
    if (!converted)
        return false;
    int64_t count = shape_elements(&input.shape);
    if (dtype_is_quantized(input.dtype))
        encode_reals(sample->data, &input, input.quant, 0, count, 1);
    else
        for (int64_t i = 0; i < count; i++)
            element_set(input.dtype, converted, i, element_get(sample->dtype, sample->data, i));
    return plan_write_input(trial->plan, index, converted, error);
}

static bool follow_reference(void *context, int twin, const void *data, Error *error)
{
    Trial *trial = context;
    const Tensor *source = &trial->f32->tensors[twin];
    int index = trial->watchers[twin];
    if (index == NO_TENSOR)
        return true;
    TensorKind kind = trial->graph->tensors[index].kind;
    if (kind == TENSOR_COMPUTED)
        return copy_data(source, data, &trial->watched[index].expected, error) &&
               catch_up(trial, error);
    return (kind != TENSOR_INPUT || feed_input(trial, index, source, error)) &&
           compare(trial, index, data, error);
}

static bool run_samples(Trial *trial, Dataset *dataset, const int32_t *classes, Error *error)
{
    Worker *worker = trial->worker;
    for (int32_t i = 0; i < dataset_count(dataset); i++) {
        channel_progress(worker->channel, "accuracy", i, dataset_count(dataset));
        trial->true_class = classes ? classes[i] : -1;
        trial->next_step = 0;
        if (!dataset_next(dataset, error) ||
            !reference_observe_graph(trial->f32, usable_cores(), &worker->cancellation,
                                     &(Observer){follow_reference, trial}, error))
            return false;
        if (trial->next_step < plan_program(trial->plan)->step_count)
            return fail(error, ERROR_INTERNAL, "step %d has no result in f32", trial->next_step);
    }
    return true;
}

/* The plan serves later jobs, so this is due after a cancel or a bad sample too. */
static bool restore_inputs(const Trial *trial, Error *error)
{
    for (int i = 0; i < trial->graph->tensor_count; i++)
        if (trial->watched[i].own_data &&
            !plan_write_input(trial->plan, i, trial->watched[i].own_data, error))
            return false;
    return true;
}

typedef struct {
    const Trial *trial;
    double snr_db;
} Noisiest;

static void include_input(void *context, int tensor)
{
    Noisiest *noisiest = context;
    double snr_db = deviation_snr_db(&noisiest->trial->watched[tensor].deviation);
    noisiest->snr_db = MIN(noisiest->snr_db, snr_db);
}

static double loss_db(const Trial *trial, const Step *step)
{
    DType dtype = trial->graph->tensors[step->output].dtype;
    Noisiest input = {trial, dtype_is_quantized(dtype) ? ROUNDED_8_BIT_DB
                             : dtype == DTYPE_F16      ? ROUNDED_F16_DB
                                                       : ROUNDED_F32_DB};
    step_each_input(plan_program(trial->plan), step, include_input, &input);
    double loss = input.snr_db - deviation_snr_db(&trial->watched[step->output].deviation);
    return MAX(loss, 0);
}

static json_t *layer_json(const Trial *trial, const Step *step)
{
    const Node *nodes = trial->graph->nodes, *last = &nodes[step->nodes[step->node_count - 1]];
    json_t *layer = deviation_json(&trial->watched[step->output].deviation, last->name);
    json_t *includes = json_array();
    for (int i = 0; i < step->node_count - 1; i++)
        json_array_append_new(includes, json_text(nodes[step->nodes[i]].name));
    json_object_set_new(layer, "op", json_string(nodes[step->root].op->name));
    json_object_set_new(layer, "includes", includes);
    json_set_number(layer, "loss_db", loss_db(trial, step));
    return layer;
}

static void add_layers(const Trial *trial, json_t *accuracy)
{
    const Program *program = plan_program(trial->plan);
    json_t *layers = json_array(), *worst = NULL;
    for (const Step *step = program->steps; step < program->steps + program->step_count; step++) {
        if (trial->watched[step->output].twin == NO_TENSOR)
            continue;
        json_t *layer = layer_json(trial, step);
        if (json_get_number(layer, "loss_db", 0) > json_get_number(worst, "loss_db", 0))
            worst = layer;
        json_array_append_new(layers, layer);
    }
    json_object_set(accuracy, "worst_layer", json_object_get(worst, "name") ?: json_null());
    json_object_set_new(accuracy, "layers", layers);
}

static json_t *edges_json(const Trial *trial, const int *tensors, int count)
{
    json_t *list = json_array();
    for (const int *tensor = tensors; tensor < tensors + count; tensor++)
        if (trial->watched[*tensor].twin != NO_TENSOR)
            json_array_append_new(list, deviation_json(&trial->watched[*tensor].deviation,
                                                       trial->graph->tensors[*tensor].name));
    return list;
}

static json_t *share_of_items(const Trial *trial, int64_t count)
{
    return trial->items ? json_real((double)count / (double)trial->items) : json_null();
}

static json_t *accuracy_json(const Trial *trial, int32_t samples, bool has_classes)
{
    const Graph *graph = trial->graph;
    json_t *accuracy = json_pack("{s:i, s:o}", "samples", samples, "top1_agreement",
                                 share_of_items(trial, trial->agreeing));
    if (has_classes) {
        json_object_set_new(accuracy, "top1_accuracy", share_of_items(trial, trial->right));
        json_object_set_new(accuracy, "top1_accuracy_f32",
                            share_of_items(trial, trial->right_in_f32));
    }
    json_object_set_new(accuracy, "inputs", edges_json(trial, graph->inputs, graph->input_count));
    json_object_set_new(accuracy, "outputs",
                        edges_json(trial, graph->outputs, graph->output_count));
    add_layers(trial, accuracy);
    return accuracy;
}

static bool add_accuracy(Worker *worker, const Side *side, json_t *result, Error *error)
{
    Job *job = side->job;
    CLEANUP(graph_free) Graph *f32 = NULL;
    CLEANUP(dataset_free) Dataset *dataset = NULL;
    CLEANUP(free) int32_t *classes = NULL;
    if (!job_build_in_f32(job, side->files, &worker->cancellation, &f32, error) ||
        !dataset_open(job, side->files, job->accuracy.inputs, f32, &dataset, error) ||
        !classes_read(job, side->files, f32, dataset, &classes, error))
        return false;

    const Graph *graph = side_graph(side);
    CLEANUP(free) Watched *watched = must_calloc(graph->tensor_count, sizeof *watched);
    CLEANUP(free) int *watchers = must_calloc(f32->tensor_count, sizeof *watchers);
    Trial trial = {worker,   side->prepared->plan,      graph, f32, watched,
                   watchers, .scores = score_count(f32)};
    pair_tensors(&trial);
    bool ran = run_samples(&trial, dataset, classes, error);
    ran &= restore_inputs(&trial, error);
    if (ran)
        json_object_set_new(result, "accuracy",
                            accuracy_json(&trial, dataset_count(dataset), classes));
    for (int i = 0; i < graph->tensor_count; i++) {
        free(watched[i].expected);
        free(watched[i].own_data);
    }
    return ran;
}

bool side_describe_accuracy(Worker *worker, const Side *side, json_t *result, Error *error)
{
    if (!side->job->accuracy.inputs)
        return true;
    cpus_allow(&worker->all_cpus);
    bool added = add_accuracy(worker, side, result, error);
    cpus_allow(&worker->pinned_cpus);
    return added;
}
