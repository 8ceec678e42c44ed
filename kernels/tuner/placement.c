#include "kernels/tuner/placement.h"

#include <inttypes.h>
#include <string.h>

#include "kernels/program/buffers.h"

void place_in_buffers(Program *program)
{
    memset(program->images, 0, program->graph->tensor_count * sizeof(Image2d));
}

static void take_out_misfits(Program *program, const Site *site, const Variant *variant,
                             bool whole_texels)
{
    for (int link = 0; link <= site->lead; link++) {
        Recipe recipe = variant_recipe_until(variant, site, link);
        for (Launch *launch = recipe.launches; launch < recipe.launches + recipe.launch_count;
             launch++) {
            for (int i = 0; i < launch->argument_count; i++) {
                const Argument *argument = &launch->arguments[i];
                if (argument->kind == ARGUMENT_TENSOR &&
                    (image_is_misused(site->device, launch, i) ||
                     (whole_texels && argument->splits_texels)))
                    program->images[argument->index] = (Image2d){0};
            }
        }
        recipe_done(&recipe);
    }
}

bool place_in_images(Program *program, const StepChoice *choices, const Cut *cut, bool whole_texels)
{
    const Graph *graph = program->graph;
    for (int i = 0; i < graph->tensor_count && program->step_count; i++) {
        const Stored *stored = &program->stored[i];
        if (stored->home == i && graph->tensors[i].kind != TENSOR_CONSTANT &&
            !graph->tensors[i].is_state && view_is_dense(&stored->view))
            program->images[i] = image2d_of_tensor(choices->site.device, &graph->tensors[i]);
    }
    /* A chain's steps count too, since they run apart if the driver refuses it. */
    for (const StepChoice *each = choices; each < choices + program->step_count; each++)
        if (each->variants.count)
            take_out_misfits(program, &each->site, chosen_variant(each), whole_texels);
    for (const Chained *chain = cut->chains; chain && chain < cut->chains + cut->count; chain++)
        take_out_misfits(program, &chain->site, &chain->variant, whole_texels);
    for (int i = 0; i < graph->tensor_count; i++)
        if (is_image(program->images[i]))
            return true;
    return false;
}

static uint64_t computed_bytes(const Program *program)
{
    Buffers buffers = buffers_of(program, NULL);
    uint64_t bytes = buffers_bytes(&buffers);
    buffers_done(&buffers);
    return bytes;
}

bool choices_in_images(const Traits *device, Program *program, const PlanOptions *options,
                       uint64_t spare_bytes, StepChoice **ret, Error *error)
{
    StepChoice *in_buffers;
    if (!choices_for(device, program, options, spare_bytes, &in_buffers, error))
        return false;
    uint64_t before = computed_bytes(program);
    place_in_images(program, in_buffers, &(Cut){0}, false);
    choices_free(in_buffers, program->step_count);
    uint64_t growth = MAX(computed_bytes(program), before) - before;
    if (growth > spare_bytes)
        return fail_at(error, ERROR_TOO_LARGE, "/storage",
                       "images need %" PRIu64 " bytes more than buffers, and the memory budget "
                       "leaves %" PRIu64,
                       growth, spare_bytes);
    return choices_for(device, program, options, spare_bytes - growth, ret, error);
}
