/* A result's layers, with their profile and their distance from the device's peaks. */
#include <math.h>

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

/* What a step's own launches do: a chain's last step does all of it, and moves none of the tensors
 * inside it. */
static Work launched_work(const Side *side, int step)
{
    const Graph *graph = side_graph(side);
    Work work = node_work(graph, &graph->nodes[step]);
    for (int i = step - 1; i >= 0 && plan_step_carrier(side->prepared->plan, i) == step; i--) {
        Work inner = node_work(graph, &graph->nodes[i]);
        work.macs += inner.macs;
        work.bytes += inner.bytes - 2 * (int64_t)tensor_bytes(node_output(graph, &graph->nodes[i]));
    }
    return work;
}

static json_t *describe_step(const Worker *worker, const Side *side, int step, const Peaks *peaks,
                             Roofline *total)
{
    const Graph *graph = side_graph(side);
    const Node *node = &graph->nodes[step];
    const Tensor *output = node_output(graph, node);
    json_t *layer = layer_new(side, node->name, node->op->name, output);
    json_object_update_new(layer, plan_describe_step(side->prepared->plan, step));

    Work work = node_work(graph, node);
    json_object_set_new(layer, "macs", json_integer(work.macs));
    json_object_set_new(layer, "bytes", json_integer(work.bytes));
    work = launched_work(side, step);
    double time_ms = side->profile.steps ? side->profile.steps[step].time_ms : NAN;
    if (side->profile.steps) {
        json_set_number(layer, "device_ms", has_device_times(worker, side) ? time_ms : NAN);
        profile_describe_step(&side->profile, step, work, layer);
    }
    if (peaks) {
        int launches = (int)json_get_number(layer, "launches", 1);
        Roofline roofline =
            roofline_of_step(peaks, work, dtype_is_quantized(output->dtype), launches);
        roofline_add(total, roofline);
        if (side->profile.steps)
            roofline_describe(roofline, time_ms, layer);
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
    CLEANUP(json_decref) json_t *steps = json_array();
    Roofline total = {{0}};
    for (int step = 0; step < graph->node_count; step++)
        json_array_append_new(steps, describe_step(worker, side, step, peaks, &total));

    json_t *layers = json_array();
    add_edge_layers(worker, side, "input", graph->inputs, graph->input_count, layers);
    json_array_extend(layers, steps);
    add_edge_layers(worker, side, "output", graph->outputs, graph->output_count, layers);
    json_object_set_new(result, "layers", layers);
    if (peaks)
        json_object_set_new(result, "roofline",
                            job_roofline(side, peaks, total, json_object_get(result, "timing")));
    if (!side->profile.steps)
        return NULL;
    json_object_set_new(result, "profile", profile_json(&side->profile, graph));
    return profile_trace(&side->profile, steps, json_get_string(worker->description, "name"));
}
