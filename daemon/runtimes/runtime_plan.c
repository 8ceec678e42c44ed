#include "daemon/runtimes/runtime_plan.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "daemon/runtimes/ports.h"
#include "formats/job/runtime_job.h"
#include "kernels/plan/backend.h"

typedef struct {
    Plan base;
    const Runtime *runtime;
    json_t *settings;
    SessionSpec spec;
    char *scratch_folder, *not_imported;
    json_t *data_files; /* owns the locations in `spec` */
    Session *session;

    int *port_of;  /* by tensor, for the graph's inputs and outputs */
    void **inputs; /* by port, in the model's own order of axes; NULL for an empty one */
    void *output;  /* room for the largest */
} RuntimePlan;

static void free_ports(Port *ports, int count)
{
    for (int i = 0; i < count; i++)
        free(ports[i].name);
    free(ports);
}

static void done(Plan *base)
{
    RuntimePlan *plan = (RuntimePlan *)base;
    Session *session = plan->session;
    plan->runtime->done(session);
    for (int i = 0; plan->inputs && i < session->input_count; i++)
        free(plan->inputs[i]);
    free_ports(session->inputs, session->input_count);
    free_ports(session->outputs, session->output_count);
    json_decref(session->ran_on);
    free(session);

    mapped_file_done(&plan->spec.model);
    for (size_t i = 0; i < plan->spec.data_file_count; i++)
        mapped_file_done(&plan->spec.data_files[i].file);
    free(plan->spec.data_files);
    free(plan->spec.option_names);
    free(plan->spec.option_values);
    json_decref(plan->settings);
    json_decref(plan->data_files);
    free(plan->scratch_folder);
    free(plan->not_imported);
    free(plan->port_of);
    free(plan->inputs);
    free(plan->output);
}

/* No runtime says what it holds. This allows it a packed copy of the weights, and every tensor. */
static uint64_t bytes(const Plan *base)
{
    const SessionSpec *spec = &((const RuntimePlan *)base)->spec;
    uint64_t total = 2 * (uint64_t)spec->model.size;
    for (size_t i = 0; i < spec->data_file_count; i++)
        total += 2 * (uint64_t)spec->data_files[i].file.size;
    for (int i = 0; i < base->graph->tensor_count; i++)
        total += tensor_bytes(&base->graph->tensors[i]);
    return total;
}

static bool write_inputs(RuntimePlan *plan, Error *error)
{
    for (int i = 0; i < plan->session->input_count; i++)
        if (plan->inputs[i] && !plan->runtime->write(plan->session, i, plan->inputs[i], error))
            return false;
    return true;
}

static bool look(RuntimePlan *plan, int output, Error *error)
{
    return !plan->runtime->look || plan->runtime->look(plan->session, output, error);
}

/* Into `plan->output`. */
static bool fetch_output(RuntimePlan *plan, int tensor, Error *error)
{
    int output = plan->port_of[tensor];
    return look(plan, output, error) &&
           port_check(&plan->session->outputs[output], plan->base.graph, tensor, error) &&
           plan->runtime->read(plan->session, output, plan->output, error);
}

static bool run_with_transfers(RuntimePlan *plan, Error *error)
{
    const Graph *graph = plan->base.graph;
    if (!write_inputs(plan, error) || !plan->runtime->run(plan->session, error))
        return false;
    for (int i = 0; i < graph->output_count; i++)
        if (!fetch_output(plan, graph->outputs[i], error))
            return false;
    return true;
}

static bool run(Plan *base, int repeats, bool transfers, RunTime *ret, Error *error)
{
    RuntimePlan *plan = (RuntimePlan *)base;
    Session *session = plan->session;
    bool copies = session->needs_transfers || (transfers && !session->run_has_transfers);
    double start_ms = monotonic_ms();
    for (int i = 0; i < repeats; i++)
        if (!(copies ? run_with_transfers(plan, error) : plan->runtime->run(session, error)))
            return false;
    *ret = (RunTime){monotonic_ms() - start_ms, NAN};
    return true;
}

/* A session's memory is its own, and nothing but its own runs can have left right values there. */
static bool poison(Plan *base, uint8_t byte, Error *error)
{
    (void)base, (void)byte, (void)error;
    return true;
}

static bool read_tensor(Plan *base, int index, void *ret_data, Error *error)
{
    RuntimePlan *plan = (RuntimePlan *)base;
    const Tensor *tensor = &base->graph->tensors[index];
    if (!fetch_output(plan, index, error))
        return false;
    tensor_from_layout(tensor, tensor_layout(base->graph, tensor), plan->output, ret_data);
    return true;
}

static const Backend BACKEND = {
    .done = done, .bytes = bytes, .run = run, .poison = poison, .read = read_tensor};

static bool make_spec(RuntimePlan *plan, const RuntimeOrder *order, Error *error)
{
    SessionSpec *spec = &plan->spec;
    json_t *options = json_object_get(plan->settings, "options"), *value;
    spec->threads = (int)json_get_number(plan->settings, "threads", 1);
    spec->accelerator = json_get_string(plan->settings, "accelerator");
    spec->scratch_folder = plan->scratch_folder;
    spec->option_names = must_calloc(json_object_size(options) + 1, sizeof(char *));
    spec->option_values = must_calloc(json_object_size(options) + 1, sizeof(char *));
    const char *name;
    json_object_foreach (options, name, value) {
        spec->option_names[spec->option_count] = name;
        spec->option_values[spec->option_count++] = json_string_value(value);
    }
    json_object_foreach (plan->data_files, name, value) {
        DataFile *data = APPEND(spec->data_files, spec->data_file_count);
        data->location = json_get_string(value, "location");
        if (!mapped_file_open(order->files, json_get_string(value, "upload"), &data->file, error))
            return false;
    }
    return mapped_file_open(order->files, order->job->model, &spec->model, error);
}

/* An input that the graph lacks is empty or unused, and gets zeros. */
static bool give_inputs(RuntimePlan *plan, Error *error)
{
    const Graph *graph = plan->base.graph;
    Session *session = plan->session;
    plan->inputs = must_calloc((size_t)session->input_count + 1, sizeof(void *));
    for (int i = 0; i < session->input_count; i++) {
        uint64_t size = port_bytes(&session->inputs[i]);
        if (size > 0 && !(plan->inputs[i] = checked_alloc(size, error)))
            return false;
    }
    for (int i = 0; i < graph->input_count; i++) {
        const Tensor *tensor = &graph->tensors[graph->inputs[i]];
        int input = plan->port_of[graph->inputs[i]];
        if (!port_check(&session->inputs[input], graph, graph->inputs[i], error))
            return false;
        tensor_to_layout(tensor, tensor_layout(graph, tensor), tensor->data, plan->inputs[input]);
    }
    return plan->runtime->allocate(session, error) && write_inputs(plan, error) &&
           (!plan->runtime->place || plan->runtime->place(session, error));
}

static bool connect_imported(RuntimePlan *plan, const Job *job, Error *error)
{
    const Graph *graph = plan->base.graph;
    plan->port_of = must_calloc((size_t)graph->tensor_count, sizeof(int));
    return ports_match(plan->session, graph, plan->port_of, error) &&
           ports_settle_inputs(plan->session, job, graph, plan->port_of, error) &&
           give_inputs(plan, error);
}

/* Only a run shows the outputs' shapes, which may depend on the data. */
static bool connect_unimported(RuntimePlan *plan, const RuntimeOrder *order, Error *error)
{
    Graph *graph = plan->base.graph;
    Session *session = plan->session;
    plan->port_of =
        must_calloc((size_t)session->input_count + (size_t)session->output_count + 1, sizeof(int));
    if (!ports_settle_inputs(session, order->job, graph, plan->port_of, error) ||
        !ports_add_inputs(session, graph, plan->port_of, error) ||
        !job_fill_inputs(order->job, order->files, order->cancellation, graph, error) ||
        !give_inputs(plan, error) || !plan->runtime->run(session, error))
        return false;
    for (int i = 0; i < session->output_count; i++)
        if (!look(plan, i, error))
            return false;
    return ports_add_outputs(session, graph, plan->port_of, plan->base.warnings, error);
}

static void warn_of_fallback(RuntimePlan *plan)
{
    const Session *session = plan->session;
    const char *name = plan->runtime->name, *accelerator = plan->spec.accelerator;
    if (spec_is_for_cpu(&plan->spec) || session->cpu_nodes == 0)
        return;
    if (session->accelerated_nodes == 0)
        warning_add(plan->base.warnings, "cpu_fallback",
                    "%s ran the whole model on the CPU: the accelerator \"%s\" took none of it.",
                    name, accelerator);
    else
        warning_add(plan->base.warnings, "cpu_fallback",
                    "%s ran %d of the model's nodes on the CPU, not on the accelerator \"%s\".",
                    name, session->cpu_nodes, accelerator);
}

bool runtime_plan_create(const RuntimeOrder *order, Graph *graph, Plan **ret, SetupTimes *ret_times,
                         Error *error)
{
    RuntimePlan *plan =
        plan_new(&BACKEND, sizeof *plan, graph ?: graph_new(LAYOUT_NHWC), (Program){0});
    CLEANUP(plan_free) Plan *base = &plan->base;
    plan->runtime = order->runtime;
    plan->settings = json_incref(order->settings);
    plan->data_files = json_incref(order->job->data_files);
    plan->not_imported = graph ? NULL : must_strdup(order->not_imported);
    plan->scratch_folder = must_format("%s/%s-scratch", order->state_dir, order->runtime->id);
    plan->session = must_calloc(1, order->runtime->session_size);
    plan->session->ran_on = json_object();

    double start_ms = monotonic_ms();
    if (!make_spec(plan, order, error) || !plan->runtime->load(plan->session, &plan->spec, error))
        return false;
    *ret_times = (SetupTimes){.compile_ms = monotonic_ms() - start_ms};
    if (!(graph ? connect_imported(plan, order->job, error)
                : connect_unimported(plan, order, error)))
        return false;
    uint64_t largest = 0;
    for (int i = 0; i < base->graph->output_count; i++)
        largest = MAX(largest, tensor_bytes(&base->graph->tensors[base->graph->outputs[i]]));
    if (!(plan->output = checked_alloc(largest, error)))
        return false;
    warn_of_fallback(plan);
    *ret = TAKE(base);
    return true;
}

json_t *runtime_plan_json(const Plan *plan, bool transfers)
{
    const RuntimePlan *own = (const RuntimePlan *)plan;
    const Session *session = own->session;
    json_t *json = json_copy(own->settings);
    json_object_set(json, "ran_on", session->ran_on);
    json_object_set_new(
        json, "transfers_timed",
        json_boolean(transfers || session->run_has_transfers || session->needs_transfers));
    return json;
}

const char *runtime_plan_not_imported(const Plan *plan)
{
    return ((const RuntimePlan *)plan)->not_imported;
}

bool runtime_plan_is_accelerated(const Plan *plan)
{
    return ((const RuntimePlan *)plan)->session->accelerated_nodes > 0;
}
