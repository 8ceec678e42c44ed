/* Chooses, compiles and tunes a plan's kernels. */
#include <math.h>

#include "base/clock.h"
#include "kernels/plan/opencl/opencl_plan.h"
#include "kernels/tuner/fuser.h"
#include "kernels/tuner/tuner.h"

static void follow_records(OpenClPlan *plan, NodeChoice *choices, TuneMode tune)
{
    for (int i = 0; i < plan->base.graph->node_count; i++) {
        if (!choice_is_tunable(&choices[i]))
            continue;
        json_t *record = json_object_get(plan->storage.device->tuning, choices[i].key);
        choice_follow(&choices[i], record, tune);
        json_object_set(plan->records, choices[i].key, record ? record : json_null());
    }
}

/* Chains keep more tensors alive at once, and racing them takes a few copies of the weights. */
static bool has_room_for_chains(const Storage *storage, const int *horizons)
{
    Placement held = placement_holding(storage->graph, horizons);
    uint64_t needed =
        placement_bytes(&held) + 3 * device_bytes_needed(storage->device, storage->graph);
    placement_done(&held);
    return needed <= storage->device->memory_budget;
}

static bool choose_chains(OpenClPlan *plan, const NodeChoice *choices, const PlanOptions *options,
                          Fusion *ret, bool *tuned, Error *error)
{
    Storage *storage = &plan->storage;
    int count = storage->graph->node_count;
    CLEANUP(free) int *horizons = chain_horizons(choices, count);
    if (options->conv_method != CONV_AUTO || !horizons || !has_room_for_chains(storage, horizons))
        return true;
    CLEANUP(free) char *key = fusion_key(choices, count, horizons);
    json_t *records = storage->device->tuning;
    if (!fusion_follow(choices, count, json_object_get(records, key), options->tune, ret)) {
        /* Their kernel takes Mesa's Mali compiler as long as about eight tiles do. */
        if (is_mali(&storage->device->traits) && options->tune != TUNE_FULL) {
            json_object_set(plan->records, key, json_object_get(records, key) ?: json_null());
            return true;
        }
        storage_replace(storage, placement_holding(storage->graph, horizons));
        if (!tune_fusion(storage, choices, horizons, key, options, plan->base.warnings, error))
            return false;
        fusion_follow(choices, count, json_object_get(records, key), options->tune, ret);
        *tuned = true;
    }
    json_t *record = json_object_get(records, key);
    json_object_set(plan->records, key, record);
    if (json_object_get(record, "failure"))
        warning_add(plan->base.warnings, "chains_failed",
                    "Every layer runs apart, because chains of them failed: %s. \"tune\": "
                    "\"full\" tries them again.",
                    json_get_string(record, "failure"));
    storage_replace(storage, fusion_placement(ret, storage->graph));
    return true;
}

static bool tune(OpenClPlan *plan, NodeChoice *choices, const PlanOptions *options,
                 Fusion *ret_fusion, SetupTimes *times, Error *error)
{
    Device *device = plan->storage.device;
    double start_ms = monotonic_ms(), compiled_ms = device->compile_ms;
    bool tuned;
    if (!tune_choices(&plan->storage, choices, options, plan->base.warnings, &tuned, error))
        return false;
    if (tuned)
        follow_records(plan, choices, options->tune);
    if (!choose_chains(plan, choices, options, ret_fusion, &tuned, error))
        return false;
    if (tuned) {
        times->tune_ms = monotonic_ms() - start_ms - (device->compile_ms - compiled_ms);
        plan->storage.upload_ms = 0;
    }
    return true;
}

static bool prepare(OpenClPlan *plan, NodeChoice *choices, const PlanOptions *options,
                    SetupTimes *times, Error *error)
{
    int count = plan->base.graph->node_count, fallbacks = 0;
    bool tunes = options->tune == TUNE_QUICK || options->tune == TUNE_FULL;
    if (tunes)
        follow_records(plan, choices, options->tune);
    Fusion fusion = {0};
    bool bound = build_chosen_programs(plan->storage.device, choices, count, options, error) &&
                 (!tunes || tune(plan, choices, options, &fusion, times, error)) &&
                 bind_steps(plan, choices, &fusion, options, error);
    fusion_done(&fusion);
    if (!bound)
        return false;
    for (int i = 0; i < count; i++)
        fallbacks += choices[i].fell_back;
    if (fallbacks)
        warning_add(plan->base.warnings, "conv_method_fallback",
                    "conv_method %s cannot run %d of the convolutions; each layer names its method",
                    choice_name(CONV_METHOD_CHOICES, options->conv_method), fallbacks);
    return true;
}

bool opencl_plan_create(Device *device, Graph *graph, const PlanOptions *options, Plan **ret,
                        SetupTimes *ret_times, Error *error)
{
    OpenClPlan *plan = plan_new(&OPENCL_BACKEND, sizeof *plan, graph);
    CLEANUP(plan_free) Plan *base = &plan->base;
    plan->storage = storage_for(device, graph);
    plan->steps = must_calloc(graph->node_count, sizeof(Step));
    plan->probes = must_calloc(graph->node_count, sizeof(Step));
    plan->staged = must_calloc(graph->tensor_count, sizeof(void *));
    plan->records = json_object();
    plan->shortest_ms = INFINITY;
    programs_tidy(device);

    ConvMethod method = options->conv_method == CONV_LAYERWISE ? CONV_AUTO : options->conv_method;
    Constraints constraints = {options->tune, method, options->method_required,
                               device->memory_budget - device_bytes_needed(device, graph)};
    NodeChoice *choices;
    if (!choices_for(&device->traits, graph, &plan->storage.placement, &constraints, &choices,
                     error))
        return false;
    double compiled_ms = device->compile_ms;
    bool prepared = prepare(plan, choices, options, ret_times, error);
    choices_free(choices, graph->node_count);
    ret_times->compile_ms = device->compile_ms - compiled_ms;
    ret_times->upload_ms = plan->storage.upload_ms;
    if (prepared)
        *ret = TAKE(base);
    return prepared;
}
