#include "kernels/recipe/recipe.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>

static bool source_equal(const KernelSource *a, const KernelSource *b)
{
    return strcmp(a->options, b->options) == 0 && strcmp(a->kernel, b->kernel) == 0 &&
           strcmp(a->file, b->file) == 0 && strcmp(a->prelude ?: "", b->prelude ?: "") == 0;
}

int sources_add(KernelSources *sources, const KernelSource *source)
{
    for (int i = 0; i < sources->count; i++)
        if (source_equal(&sources->items[i], source))
            return i;
    KernelSource *added = APPEND(sources->items, sources->count);
    *added = *source;
    added->prelude = source->prelude ? must_strdup(source->prelude) : NULL;
    return sources->count - 1;
}

void sources_done(KernelSources *sources)
{
    for (int i = 0; i < sources->count; i++)
        free(sources->items[i].prelude);
    free(sources->items);
    *sources = (KernelSources){0};
}

Argument argument_constant(ConstantFill *fill, int setting, uint64_t bytes)
{
    return (Argument){ARGUMENT_CONSTANT, setting, bytes, fill};
}

Argument argument_table(const void *table, size_t bytes)
{
    return (Argument){ARGUMENT_TABLE, .bytes = bytes,
                      .data = memcpy(must_calloc(bytes, 1), table, bytes)};
}

Argument argument_scratch(int slot, uint64_t bytes)
{
    assert(slot < SCRATCH_SLOTS);
    return (Argument){ARGUMENT_SCRATCH, slot, bytes};
}

Argument argument_local(uint64_t bytes)
{
    return (Argument){ARGUMENT_LOCAL, .bytes = bytes};
}

Argument argument_value(const void *value, size_t bytes)
{
    Argument argument = argument_table(value, bytes);
    argument.kind = ARGUMENT_VALUE;
    return argument;
}

Argument argument_int(int32_t value)
{
    return argument_value(&value, sizeof value);
}

Argument argument_float(float value)
{
    return argument_value(&value, sizeof value);
}

Launch *recipe_launch(Recipe *recipe, const char *file, const char *kernel, DType dtype)
{
    static const char *const DTYPE_DEFINES[] = {"F32", "F16", "U8", "I8", "I32", "I64", "BOOL"};
    Launch *launch = APPEND(recipe->launches, recipe->launch_count);
    launch->source = (KernelSource){file, kernel};
    launch_define(launch, DTYPE_DEFINES[dtype], 1);
    return launch;
}

void recipe_done(Recipe *recipe)
{
    for (int i = 0; i < recipe->launch_count; i++) {
        for (int j = 0; j < recipe->launches[i].argument_count; j++)
            free(recipe->launches[i].arguments[j].data);
        free(recipe->launches[i].arguments);
        free(recipe->launches[i].source.prelude);
    }
    free(recipe->launches);
    *recipe = (Recipe){0};
}

RecipeMemory recipe_memory(const Recipe *recipe)
{
    RecipeMemory memory = {0};
    for (int i = 0; i < recipe->launch_count; i++) {
        const Launch *launch = &recipe->launches[i];
        for (int j = 0; j < launch->argument_count; j++) {
            const Argument *argument = &launch->arguments[j];
            if (argument->kind == ARGUMENT_CONSTANT)
                memory.constants += argument->bytes;
            else if (argument->kind == ARGUMENT_SCRATCH)
                memory.scratch[argument->index] =
                    MAX(memory.scratch[argument->index], argument->bytes);
            else
                continue;
            memory.largest = MAX(memory.largest, argument->bytes);
        }
    }
    return memory;
}

bool image_is_misused(const Traits *device, const Launch *launch, int argument)
{
    const Argument *own = &launch->arguments[argument];
    if (!is_image(own->image))
        return false;
    int earlier = 0;
    for (const Argument *other = launch->arguments;
         other < launch->arguments + launch->argument_count; other++) {
        if (!is_image(other->image))
            continue;
        if (other->written != own->written && other->kind == own->kind &&
            other->index == own->index)
            return true;
        /* Weights count first towards the limit, since a tensor can still fall back to a buffer. */
        earlier += other->written == own->written &&
                   (other->kind == own->kind ? other < own : other->kind == ARGUMENT_CONSTANT);
    }
    return own->written ? own->splits_texels || earlier >= device->images.writes
                        : earlier >= device->images.reads;
}

bool recipe_suits_images(const Traits *device, const Recipe *recipe)
{
    for (int i = 0; i < recipe->launch_count; i++)
        for (int j = 0; j < recipe->launches[i].argument_count; j++)
            if (image_is_misused(device, &recipe->launches[i], j))
                return false;
    return true;
}

void launch_define(Launch *launch, const char *name, int value)
{
    char *options = launch->source.options;
    size_t used = strlen(options), room = sizeof launch->source.options - used;
    int length = snprintf(options + used, room, " -D%s=%d", name, value);
    assert((size_t)length < room);
    (void)length;
}

void launch_items(Launch *launch, int64_t x, int64_t y, int64_t z)
{
    launch->items[0] = (size_t)x;
    launch->items[1] = (size_t)y;
    launch->items[2] = (size_t)z;
}

void launch_group(Launch *launch, int x, int y, int z)
{
    launch->group[0] = x;
    launch->group[1] = y;
    launch->group[2] = z;
}

void launch_add_arguments(Launch *launch, const Argument *arguments, size_t count)
{
    size_t total = launch->argument_count + count;
    launch->arguments = must_realloc(launch->arguments, total, sizeof *arguments);
    memcpy(launch->arguments + launch->argument_count, arguments, count * sizeof *arguments);
    launch->argument_count = (int)total;
    for (size_t i = 0; i < count; i++)
        if (is_image(arguments[i].image) && !strstr(launch->source.options, " -DIMAGES="))
            launch_define(launch, "IMAGES", 1);
}
