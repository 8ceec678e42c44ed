/* Binds each step to what was chosen for it, or to the next best, and describes it. */
#include "kernels/plan/opencl/opencl_plan.h"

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

bool bind_steps(OpenClPlan *plan, const NodeChoice *choices, const Fusion *fusion,
                const PlanOptions *options, Error *error)
{
    if (!reserve_scratch(plan, choices, error))
        return false;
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
