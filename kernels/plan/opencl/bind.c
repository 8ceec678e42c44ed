/* Makes a plan: binds each step to what the tuner selected, or to the next best, and describes it.
 */
#include <math.h>
#include <stdio.h>

#include "kernels/plan/opencl/opencl_plan.h"
#include "kernels/tuner/tuner.h"

/* If the driver refuses the chosen variant, only this many from the top of the list are tried
 * before the plain kernel, because each try may compile a program. */
#define MAX_REFUSALS 4

static void describe_storage(const Site *site, const Variant *variant, const Recipe *recipe,
                             StepReport *report)
{
    report->inputs = report->output = STORAGE_BUFFER;
    for (int slot = 0; slot < site->node->input_count; slot++) {
        const Tensor *input = node_input(site->graph, site->node, slot);
        if (input && input->role == ROLE_WEIGHTS)
            report->weights = STORAGE_BUFFER;
    }
    if (variant->knobs.image)
        report->weights = STORAGE_IMAGE;
    for (int i = 0; i < recipe->launch_count; i++) {
        const Launch *launch = &recipe->launches[i];
        for (const Argument *each = launch->arguments;
             each < launch->arguments + launch->argument_count; each++)
            if (each->kind == ARGUMENT_TENSOR && is_image(each->image))
                *(each->written ? &report->output : &report->inputs) = STORAGE_IMAGE;
    }
}

static StepReport describe(const Site *site, const Variant *variant, const Recipe *recipe,
                           const BoundRecipe *step)
{
    int main = 0;
    for (int i = 1; i < recipe->launch_count; i++)
        if (recipe->launches[i].work > recipe->launches[main].work)
            main = i;
    const size_t *group = step->launches[main].geometry.group;
    StepReport report = {
        .arithmetic = recipe->arithmetic,
        .work_group = {(int)group[0], (int)group[1], (int)group[2]},
        .launches = bound_enqueue_count(step),
        .carrier = (int)(site->step - site->program->steps),
        .summation = recipe->summation,
    };
    snprintf(report.kernel, sizeof report.kernel, "%s_%s_%s", variant->family->name,
             dtype_name(site->input->dtype), choice_name(LAYOUT_CHOICES, site->graph->layout));
    snprintf(report.variant, sizeof report.variant, "%s", variant_name(variant).text);
    if (site->node->op == &op_conv2d)
        report.method = choice_name(CONV_METHOD_CHOICES, variant->family->method);
    describe_storage(site, variant, recipe, &report);
    return report;
}

static bool bind_variant(OpenClPlan *plan, const StepChoice *choice, int index, GroupShape shape,
                         BoundRecipe *step, Error *error)
{
    const Variant *variant = &choice->variants.items[index];
    Recipe recipe = variant_recipe(variant, &choice->site);
    bool bound = recipe_bind(&plan->storage, &choice->site, &recipe, shape, step, error) &&
                 bound_try(step, error);
    if (bound) {
        StepReport report = describe(&choice->site, variant, &recipe, step);
        report.tuned = choice->record && index == choice->chosen;
        report.note = choice->fell_back ? "the requested conv_method cannot run this layer" : NULL;
        plan->base.steps[report.carrier] = report;
    } else {
        bound_done(step);
    }
    recipe_done(&recipe);
    return bound;
}

/* Binds a step's chosen variant. If the driver refuses it, as it may for its register use or
 * work-group size, this falls back to the next variant and adds a warning. */
static bool bind_step(OpenClPlan *plan, const StepChoice *choice, BoundRecipe *step, Error *error)
{
    if (choice->variants.count == 0) {
        int index = (int)(step - plan->steps);
        plan->base.steps[index] = (StepReport){"none", "in_place", .carrier = index};
        return true;
    }
    if (bind_variant(plan, choice, choice->chosen, choice->shape, step, error))
        return true;
    Error later;
    int last = choice->variants.count - 1;
    for (int i = 0; i <= last && error->kind != ERROR_NO_MEMORY; i++) {
        if (device_is_lost(plan->storage.device))
            break;
        if (i == choice->chosen || (i >= MAX_REFUSALS && i < last) || !choice_allows(choice, i) ||
            !bind_variant(plan, choice, i, (GroupShape){0}, step, &later))
            continue;
        warning_add(plan->base.warnings, "variant_refused", "layer %s runs %s instead of %s: %s",
                    choice->site.node->name, variant_name(&choice->variants.items[i]).text,
                    variant_name(chosen_variant(choice)).text, error->detail);
        return true;
    }
    return fail_within(error, "layer %s", choice->site.node->name);
}

static void describe_chain(OpenClPlan *plan, const Chained *chain, int first)
{
    const Site *site = &chain->site;
    int last = first + site->lead;
    Recipe recipe = variant_recipe(&chain->variant, site);
    for (int i = first; i <= last; i++) {
        Site link = site_link(site, i - first);
        StepReport *report = &plan->base.steps[i];
        *report = describe(&link, &chain->variant, &recipe, &plan->steps[last]);
        report->tuned = !chain->named;
        report->carrier = last;
        if (i < last) {
            report->launches = 0;
            report->note = "timed with the last layer of its chain";
        }
    }
    recipe_done(&recipe);
}

/* Binds a chain of steps as one launch. Returns false, with a warning, if the driver refuses it;
 * the caller then binds each step on its own. */
static bool bind_chain(OpenClPlan *plan, const Chained *chain, int first)
{
    const Site *site = &chain->site;
    BoundRecipe *step = &plan->steps[first + site->lead];
    Error error;
    bool bound = variant_bind(&plan->storage, site, &chain->variant, site->lead, (GroupShape){0},
                              step, &error) &&
                 bound_try(step, &error);
    for (int link = 0; link < site->lead && bound; link++)
        bound = variant_bind(&plan->storage, site, &chain->variant, link, (GroupShape){0},
                             &plan->probes[first + link], &error);
    if (bound) {
        describe_chain(plan, chain, first);
        return true;
    }
    bound_done(step);
    warning_add(plan->base.warnings, "variant_refused",
                "the layers up to %s run apart instead of as %s: %s", site->node->name,
                variant_name(&chain->variant).text, error.detail);
    return false;
}

/* Allocates one scratch buffer for each slot, of the largest size that any step asks for. */
static bool reserve_scratch(OpenClPlan *plan, const StepChoice *choices, Error *error)
{
    uint64_t largest[SCRATCH_SLOTS] = {0};
    for (int i = 0; i < plan->base.program.step_count; i++) {
        if (choices[i].variants.count == 0)
            continue;
        Recipe recipe = variant_recipe(chosen_variant(&choices[i]), &choices[i].site);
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

static bool bind_steps(OpenClPlan *plan, const Selection *selection, const PlanOptions *options,
                       Error *error)
{
    const StepChoice *choices = selection->choices;
    if (!reserve_scratch(plan, choices, error))
        return false;
    for (int i = 0; i < selection->count; i++) {
        const Step *step = choices[i].site.step;
        const Chained *chain = cut_chain_of(&selection->cut, step);
        if (!cancellation_check(&options->cancellation, error))
            return false;
        if (chain && chain->site.step - chain->site.lead == step && bind_chain(plan, chain, i))
            i += chain->site.lead;
        else if (!bind_step(plan, &choices[i], &plan->steps[i], error))
            return false;
    }
    int fallbacks = 0;
    for (int i = 0; i < selection->count; i++)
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
    OpenClPlan *plan = plan_new(&OPENCL_BACKEND, sizeof *plan, graph, program_lower(graph));
    CLEANUP(plan_free) Plan *base = &plan->base;
    plan->storage = storage_for(device, graph, &base->program);
    plan->steps = must_calloc(base->program.step_count, sizeof(BoundRecipe));
    plan->probes = must_calloc(base->program.step_count, sizeof(BoundRecipe));
    plan->staged = must_calloc(graph->tensor_count, sizeof(void *));
    plan->shortest_ms = INFINITY;
    programs_tidy(device);

    double compiled_ms = device->compile_ms;
    Selection selection;
    bool prepared = select_variants(&(Workshop){&plan->storage, options, base->warnings},
                                    device_bytes_needed(device, graph), &selection, error) &&
                    bind_steps(plan, &selection, options, error);
    programs_warn_of_forbidden(device, base->warnings);
    plan->records = json_incref(selection.records);
    *ret_times =
        (SetupTimes){device->compile_ms - compiled_ms, selection.tune_ms, plan->storage.upload_ms};
    selection_done(&selection);
    if (prepared)
        *ret = TAKE(base);
    return prepared;
}
