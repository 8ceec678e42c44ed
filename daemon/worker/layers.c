/* A result's layers, with their profile and their distance from the device's peaks. */
#include <math.h>

#include "daemon/measure/findings.h"
#include "daemon/measure/roofline.h"
#include "daemon/worker/side.h"

static json_t *layer_new(const Side *side, const char *name, const char *op, const Tensor *tensor)
{
    Shape shape = side_shape(side, tensor);
    return json_pack("{s:o, s:s, s:o, s:s, s:n}", "name", json_text(name), "op", op, "shape",
                     shape_json(&shape), "dtype", dtype_name(tensor->dtype), "kernel");
}

/* On OpenCL, `device_ms` is the event clock's or nothing; the reference has only one clock. */
static bool has_device_times(const Worker *worker, const Side *side)
{
    return side->profile.event_clock || !worker->device;
}

static void add_edge_layers(const Worker *worker, const Side *side, const char *op,
                            const int *tensors, int count, json_t *layers)
{
    for (int i = 0; i < count; i++) {
        const Tensor *tensor = &side_graph(side)->tensors[tensors[i]];
        json_t *layer = layer_new(side, tensor->name, op, tensor);
        /* A conversion is inside the job's timing, but is no step, so a profile leaves it out. */
        const char *conversion = plan_edge_kernel(side->prepared->plan, tensors[i]);
        json_object_set_new(layer, "kernel", json_text(conversion));
        if (side->profile.steps)
            json_set_number(layer, "device_ms",
                            has_device_times(worker, side) && !conversion ? 0 : NAN);
        json_array_append_new(layers, layer);
    }
}

typedef struct {
    const Program *program;
    int first_step; /* of the launch */
    Work work;
} Traffic;

static void add_input(void *context, int tensor)
{
    Traffic *traffic = context;
    const Tensor *input = &traffic->program->graph->tensors[tensor];
    if (input->producer < 0 || traffic->program->step_of[input->producer] < traffic->first_step)
        traffic->work.bytes += (int64_t)tensor_bytes(input);
}

/* What a step's own launches do. They move none of the tensors inside the step or its chain. */
static Work launched_work(const Plan *plan, int step)
{
    const Program *program = plan_program(plan);
    const Graph *graph = program->graph;
    Traffic traffic = {program, step};
    if (plan_step(plan, step)->launches == 0)
        return traffic.work;
    while (traffic.first_step > 0 && plan_step(plan, traffic.first_step - 1)->carrier == step)
        traffic.first_step--;
    for (const Step *each = &program->steps[traffic.first_step]; each <= &program->steps[step];
         each++) {
        const Node *root = &graph->nodes[each->root];
        if (root->op->moved_bytes)
            return node_work(graph, root);
        for (int i = 0; i < each->node_count; i++)
            traffic.work.macs += node_work(graph, &graph->nodes[each->nodes[i]]).macs;
        step_each_input(program, each, add_input, &traffic);
    }
    traffic.work.bytes += (int64_t)tensor_bytes(&graph->tensors[program->steps[step].output]);
    return traffic.work;
}

static const char *storage_name(StorageKind kind)
{
    return kind == STORAGE_AUTO ? NULL : choice_name(STORAGE_CHOICES, kind);
}

json_t *step_json(const StepReport *report)
{
    json_t *json = json_pack("{s:s, s:s, s:s*, s:s*, s:s*}", "kernel", report->kernel, "variant",
                             report->variant, "method", report->method, "arithmetic",
                             report->arithmetic, "note", report->note);
    if (report->launches >= 0)
        json_object_set_new(json, "launches", json_integer(report->launches));
    if (report->output != STORAGE_AUTO)
        json_object_set_new(json, "storage",
                            json_pack("{s:s, s:s*, s:s}", "inputs", storage_name(report->inputs),
                                      "weights", storage_name(report->weights), "output",
                                      storage_name(report->output)));
    if (report->work_group[0])
        json_object_update_new(json, json_pack("{s:[i,i,i], s:b}", "work_group",
                                               report->work_group[0], report->work_group[1],
                                               report->work_group[2], "tuned", report->tuned));
    return json;
}

/* A step's launches and its time go to its root, and those of a chain to its last root. */
static json_t *describe_node(const Worker *worker, const Side *side, int index, const Peaks *peaks,
                             Roofline *total)
{
    const Plan *plan = side->prepared->plan;
    const Program *program = plan_program(plan);
    const Graph *graph = program->graph;
    const Node *node = &graph->nodes[index];
    const Tensor *output = node_output(graph, node);
    int step = program->step_of[index];
    StepReport report = *plan_step(plan, step);
    int carrier = program->steps[report.carrier].root;
    if (index != program->steps[step].root) {
        report.launches = 0;
        report.method = report.arithmetic = report.note = NULL;
        report.output = STORAGE_AUTO;
    }
    json_t *layer = layer_new(side, node->name, node->op->name, output);
    json_object_update_new(layer, step_json(&report));
    if (index != carrier)
        json_object_set_new(layer, "fused_into", json_text(graph->nodes[carrier].name));

    Work work = node_work(graph, node);
    json_object_set_new(layer, "macs", json_integer(work.macs));
    json_object_set_new(layer, "bytes", json_integer(work.bytes));
    work = index == carrier ? launched_work(plan, step) : work;
    StepProfile times = {0};
    if (side->profile.steps) {
        times = index == carrier ? side->profile.steps[step] : times;
        json_set_number(layer, "device_ms", has_device_times(worker, side) ? times.time_ms : NAN);
        profile_describe_step(&side->profile, &times, work, layer);
        if (side->job->measure.counters && index == carrier && report.launches != 0)
            json_object_set_new(layer, "counters", step_counters_json(&side->counters, step));
    }
    if (peaks) {
        bool on_codes = dtype_is_quantized(output->dtype) || rounds_to_codes(report.summation);
        Roofline roofline = roofline_of_step(peaks, work, on_codes, abs(report.launches));
        roofline_add(total, roofline, graph_runs_of(graph, index));
        if (side->profile.steps)
            roofline_describe(roofline, times.time_ms, layer);
    }
    return layer;
}

/* Against the event clock; the wall clock also holds a round trip, which is then allowed for. */
static json_t *job_roofline(const Side *side, const Peaks *peaks, Roofline total,
                            const json_t *timing)
{
    double time_ms = json_get_number(json_object_get(timing, "device_ms"), "median", NAN);
    if (isnan(time_ms)) {
        time_ms = json_get_number(json_object_get(timing, "wall_ms"), "median", NAN);
        total.ms[BOUND_LAUNCH] += MAX(peaks->round_trip_ms - peaks->launch_ms, 0);
    }
    Work work = graph_work(side_graph(side));
    json_t *roofline = json_object();
    roofline_describe(total, time_ms, roofline);
    json_set_number(roofline, "gflops", 2e-6 * (double)work.macs / time_ms);
    json_set_number(roofline, "gbs", 1e-6 * (double)work.bytes / time_ms);
    json_object_set_new(roofline, "peaks", peaks_json(peaks));
    return roofline;
}

json_t *side_describe_layers(const Worker *worker, const Side *side, const Peaks *peaks,
                             json_t *result)
{
    const Graph *graph = side_graph(side);
    CLEANUP(json_decref) json_t *nodes = json_array();
    Roofline total = {{0}}, by_stage[MAX_STAGES] = {{{0}}};
    for (int node = 0; node < graph->node_count && !worker->runtime; node++)
        json_array_append_new(nodes, describe_node(worker, side, node, peaks,
                                                   &by_stage[graph_stage_of(graph, node)]));
    for (int stage = 0; stage < MAX_STAGES; stage++)
        roofline_add(&total, by_stage[stage], 1);
    if (peaks && graph->stage_count)
        generation_describe_rooflines(by_stage, json_object_get(result, "llm"));

    json_t *layers = json_array();
    add_edge_layers(worker, side, "input", graph->inputs, graph->input_count, layers);
    json_array_extend(layers, nodes);
    add_edge_layers(worker, side, "output", graph->outputs, graph->output_count, layers);
    json_object_set_new(result, "layers", layers);
    if (peaks)
        json_object_set_new(result, "roofline",
                            job_roofline(side, peaks, total, json_object_get(result, "timing")));
    if (!side->profile.steps)
        return NULL;
    json_object_set_new(result, "profile", profile_json(&side->profile));
    add_blocks(nodes);
    add_findings(result);
    return profile_trace(&side->profile, plan_program(side->prepared->plan), nodes,
                         json_get_string(worker->description, "name"));
}
