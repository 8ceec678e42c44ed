#include "kernels/recipe.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>

bool program_source_equal(const ProgramSource *a, const ProgramSource *b)
{
    return strcmp(a->options, b->options) == 0 && strcmp(a->kernel, b->kernel) == 0 &&
           strcmp(a->file, b->file) == 0;
}

Site site_link(const Site *site, int link)
{
    Site own = *site;
    own.lead = 0;
    if (link == site->lead)
        return own;
    own.node = site->node - site->lead + link;
    own.input = node_input(site->graph, own.node, 0);
    own.output = node_output(site->graph, own.node);
    own.layout = tensor_layout(site->graph, own.input);
    own.first_channel = 0;
    own.total_channels = own.output->shape.dims[MAX(own.output->shape.rank - 1, 0)];
    return own;
}

Argument argument_input(const Site *site, int slot)
{
    if (!node_input(site->graph, site->node, slot))
        return (Argument){ARGUMENT_NULL};
    return (Argument){ARGUMENT_TENSOR, site->node->inputs[slot]};
}

Argument argument_output(const Site *site)
{
    return (Argument){ARGUMENT_TENSOR, site->node->output};
}

Argument argument_constant(ConstantFill *fill, int setting, uint64_t bytes)
{
    return (Argument){ARGUMENT_CONSTANT, setting, bytes, fill};
}

Argument argument_table(const void *table, size_t bytes)
{
    return (Argument){ARGUMENT_TABLE, .bytes = bytes,
                      .table = memcpy(must_calloc(bytes, 1), table, bytes)};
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
    Argument argument = {ARGUMENT_VALUE, .bytes = bytes};
    assert(bytes <= sizeof argument.value);
    memcpy(argument.value, value, bytes);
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
    static const char *const DTYPE_DEFINES[] = {"F32", "F16", "U8", "I8", "I32", "I64"};
    Launch *launch = APPEND(recipe->launches, recipe->launch_count);
    launch->program = (ProgramSource){file, kernel};
    launch_define(launch, DTYPE_DEFINES[dtype], 1);
    return launch;
}

void recipe_done(Recipe *recipe)
{
    for (int i = 0; i < recipe->launch_count; i++) {
        for (int j = 0; j < recipe->launches[i].argument_count; j++)
            free(recipe->launches[i].arguments[j].table);
        free(recipe->launches[i].arguments);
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

void launch_define(Launch *launch, const char *name, int value)
{
    char *options = launch->program.options;
    size_t used = strlen(options), room = sizeof launch->program.options - used;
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
}
