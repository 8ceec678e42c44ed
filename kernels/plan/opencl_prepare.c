/* Chooses, compiles, tunes and binds each step. */
#include <math.h>

#include "base/clock.h"
#include "kernels/plan/opencl_plan.h"
#include "kernels/tuner/fuser.h"
#include "kernels/tuner/tuner.h"

/* Each try may compile a program. After these, only the plain kernel is left. */
#define MAX_REFUSALS 4

static json_t *describe(const Site *site, const Variant *variant, const Recipe *recipe,
                        const Step *step, bool tuned)
{
    int main = 0;
    for (int i = 1; i < recipe->launch_count; i++)
        if (recipe->launches[i].work > recipe->launches[main].work)
            main = i;
    const size_t *group = step->launches[main].geometry.group;
    json_t *description =
        json_pack("{s:o,s:s,s:[i,i,i],s:i,s:b}", "kernel",
                  json_sprintf("%s_%s_%s", variant->family->name, dtype_name(site->input->dtype),
                               choice_name(LAYOUT_CHOICES, site->graph->layout)),
                  "variant", variant_name(variant).text, "work_group", (int)group[0], (int)group[1],
                  (int)group[2], "launches", step_enqueue_count(step), "tuned", tuned);
    if (site->node->op == &op_conv2d)
        json_object_set_new(description, "method",
                            json_string(choice_name(CONV_METHOD_CHOICES, variant->family->method)));
    if (recipe->arithmetic)
        json_object_set_new(description, "arithmetic", json_string(recipe->arithmetic));
    return description;
}

static bool bind_variant(OpenClPlan *plan, const NodeChoice *choice, int index, GroupShape shape,
                         Step *step, Error *error)
{
    const Variant *variant = &choice->variants.items[index];
    Recipe recipe = variant_recipe(variant, &choice->site);
    bool bound = step_bind(&plan->storage, &choice->site, &recipe, shape, step, error) &&
                 step_try(step, error);
    if (bound) {
        json_t *description = describe(&choice->site, variant, &recipe, step,
                                       choice->record && index == choice->chosen);
        if (choice->fell_back)
            json_object_set_new(description, "note",
                                json_string("the requested conv_method cannot run this layer"));
        json_array_append_new(plan->base.steps, description);
    } else {
        step_done(step);
    }
    recipe_done(&recipe);
    return bound;
}

/* A variant that the driver refuses, for its registers or its work-group, falls to the next. */
static bool bind_step(OpenClPlan *plan, const NodeChoice *choice, Step *step, Error *error)
{
    if (choice->variants.count == 0) {
        json_array_append_new(plan->base.steps, json_pack("{s:s,s:s,s:i}", "kernel", "none",
                                                          "variant", "in_place", "launches", 0));
        return true;
    }
    if (bind_variant(plan, choice, choice->chosen, choice->shape, step, error))
        return true;
    Error later;
    int last = choice->variants.count - 1;
    for (int i = 0; i <= last && error->kind != ERROR_NO_MEMORY; i++) {
        if (device_is_lost(plan->storage.device))
            break;
        if (i == choice->chosen || (i >= MAX_REFUSALS && i < last) ||
            !bind_variant(plan, choice, i, (GroupShape){0}, step, &later))
            continue;
        warning_add(plan->base.warnings, "variant_refused", "layer %s runs %s instead of %s: %s",
                    choice->site.node->name, variant_name(&choice->variants.items[i]).text,
                    variant_name(&choice->variants.items[choice->chosen]).text, error->detail);
        return true;
    }
    return fail_within(error, "layer %s", choice->site.node->name);
}

static void describe_chain(OpenClPlan *plan, const FusedChain *chain, int first)
{
    const Site *site = &chain->site;
    int last = first + site->lead;
    Recipe recipe = variant_recipe(&chain->variant, site);
    for (int i = first; i <= last; i++) {
        Site link = site_link(site, i - first);
        json_t *description = describe(&link, &chain->variant, &recipe, &plan->steps[last], true);
        if (i < last)
            json_object_update_new(description,
                                   json_pack("{s:i,s:o,s:s}", "launches", 0, "fused_into",
                                             json_text(site->node->name), "note",
                                             "timed with the last layer of its chain"));
        json_array_append_new(plan->base.steps, description);
        plan->base.carriers[i] = last;
    }
    recipe_done(&recipe);
}

/* If the driver refuses it, its layers are left to their own kernels. */
static void bind_chain(OpenClPlan *plan, const FusedChain *chain, int first)
{
    const Site *site = &chain->site;
    Step *step = &plan->steps[first + site->lead];
    Error error;
    bool bound =
        variant_bind(&plan->storage, site, &chain->variant, (GroupShape){0}, step, &error) &&
        step_try(step, &error);
    for (int link = 0; link < site->lead && bound; link++)
        bound = variant_bind_link(&plan->storage, site, &chain->variant, link,
                                  &plan->probes[first + link], &error);
    if (bound) {
        describe_chain(plan, chain, first);
        return;
    }
    step_done(step);
    warning_add(plan->base.warnings, "variant_refused",
                "the layers up to %s run apart instead of as %s: %s", site->node->name,
                variant_name(&chain->variant).text, error.detail);
}

static bool bind_steps(OpenClPlan *plan, const NodeChoice *choices, const Fusion *fusion,
                       const PlanOptions *options, Error *error)
{
    for (int i = 0; i < plan->base.graph->node_count; i++) {
        const FusedChain *chain = fusion_chain_of(fusion, choices[i].site.node);
        if (chain && chain->site.node - chain->site.lead == choices[i].site.node)
            bind_chain(plan, chain, i);
        bool is_bound = json_array_size(plan->base.steps) > (size_t)i;
        if (!cancellation_check(&options->cancellation, error) ||
            !(is_bound || bind_step(plan, &choices[i], &plan->steps[i], error)))
            return false;
    }
    return true;
}

/* One buffer for each slot, of the largest size that any step asks for. */
static bool reserve_scratch(OpenClPlan *plan, const NodeChoice *choices, Error *error)
{
    uint64_t largest[SCRATCH_SLOTS] = {0};
    for (int i = 0; i < plan->base.graph->node_count; i++) {
        if (choices[i].variants.count == 0)
            continue;
        Recipe recipe =
            variant_recipe(&choices[i].variants.items[choices[i].chosen], &choices[i].site);
        RecipeMemory memory = recipe_memory(&recipe);
        recipe_done(&recipe);
        for (int slot = 0; slot < SCRATCH_SLOTS; slot++)
            largest[slot] = MAX(largest[slot], memory.scratch[slot]);
    }
    for (int slot = 0; slot < SCRATCH_SLOTS; slot++) {
        cl_mem buffer;
        if (largest[slot] && !storage_scratch(&plan->storage, slot, largest[slot], &buffer, error))
            return false;
    }
    return true;
}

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
        storage_replace(storage, placement_holding(storage->graph, horizons));
        if (!tune_fusion(storage, choices, horizons, key, options, plan->base.warnings, error))
            return false;
        fusion_follow(choices, count, json_object_get(records, key), options->tune, ret);
        *tuned = true;
    }
    json_object_set(plan->records, key, json_object_get(records, key));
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
                 reserve_scratch(plan, choices, error) &&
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
