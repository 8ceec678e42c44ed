/* How one node is carried out: launches, and the buffers that they need beside the tensors.
 * A recipe is plain data, made without a driver. */
#pragma once

#include "kernels/traits.h"
#include "ops/operator.h"

/* One kernel of one file in kernels/cl/, under one set of -D options. */
typedef struct {
    const char *file, *kernel;
    char options[480];
} ProgramSource;

bool program_source_equal(const ProgramSource *a, const ProgramSource *b);

/* A node where it is to run. Each tensor is stored densely, in tensor_layout()'s order. */
typedef struct {
    const Traits *device;
    const Graph *graph;
    const Node *node;
    const Tensor *input, *output; /* the node's first input, and its output */
    Layout layout;                /* of `input` */

    /* A conv2d that feeds a concat writes straight into the concat's channels. */
    int32_t first_channel, total_channels;
    uint32_t inputs_in_place; /* of a concat, a bit for each input that is written so */

    int lead; /* of a chain: how many nodes before this one run in the same launch */
} Site;

/* One node of a chain, as a site of its own. The first is link 0, and the last is `lead`. */
Site site_link(const Site *site, int link);

/* Writes a constant's contents over zeroed memory. */
typedef void ConstantFill(const Site *site, int setting, void *data);

typedef enum {
    ARGUMENT_NULL,
    ARGUMENT_TENSOR,
    ARGUMENT_CONSTANT, /* made once: repacked weights, a table */
    ARGUMENT_TABLE,    /* a small constant that depends on the knobs */
    ARGUMENT_SCRATCH,  /* shared by all steps, so it holds nothing between them */
    ARGUMENT_LOCAL,
    ARGUMENT_VALUE,
} ArgumentKind;

#define SCRATCH_SLOTS 2

typedef struct {
    ArgumentKind kind;
    int index; /* the tensor, the scratch slot, or a constant's setting */
    uint64_t bytes;
    ConstantFill *fill; /* with `index`, it identifies a constant among a node's variants */
    void *table;        /* the recipe owns it */
    uint32_t value[28];
} Argument;

Argument argument_input(const Site *site, int slot); /* a null pointer if the node has none */
Argument argument_output(const Site *site);
Argument argument_constant(ConstantFill *fill, int setting, uint64_t bytes);
Argument argument_table(const void *table, size_t bytes);
Argument argument_scratch(int slot, uint64_t bytes);
Argument argument_local(uint64_t bytes);
Argument argument_value(const void *value, size_t bytes);
Argument argument_int(int32_t value);
Argument argument_float(float value);
#define argument_struct(value) argument_value(&(value), sizeof(value))

typedef struct {
    ProgramSource program;
    Argument *arguments;
    int argument_count;

    /* `items` is rounded up to whole work-groups, so kernels check their bounds. A long launch is
     * split by global offsets, so they place themselves by get_global_id, never get_group_id. */
    size_t items[3];
    size_t group[3];     /* all 0 if the kernel takes any size, which the plan or the tuner picks */
    int preferred_width; /* of a group of any size, along the first dimension; 0 for all of it */
    uint64_t local_bytes; /* that the kernel declares itself */
    double work;          /* in multiply-accumulates or the like; at least one per item */
} Launch;

typedef struct {
    Launch *launches;
    int launch_count;
    const char *arithmetic; /* where a variant has a choice: "half", "arm_dot" */
} Recipe;

/* Adds a launch, compiled for `dtype`. The pointer is good until the next one is added. */
Launch *recipe_launch(Recipe *recipe, const char *file, const char *kernel, DType dtype);
void recipe_done(Recipe *recipe);

/* What a recipe's constants take, and the size of each scratch slot. */
typedef struct {
    uint64_t constants, scratch[SCRATCH_SLOTS], largest;
} RecipeMemory;
RecipeMemory recipe_memory(const Recipe *recipe);

/* Each distinct set of defines is another program to compile, so sizes go in arguments. */
void launch_define(Launch *launch, const char *name, int value);
void launch_items(Launch *launch, int64_t x, int64_t y, int64_t z);
void launch_group(Launch *launch, int x, int y, int z);
void launch_add_arguments(Launch *launch, const Argument *arguments, size_t count);
#define launch_arguments(launch, ...)                                                              \
    launch_add_arguments(launch, (Argument[]){__VA_ARGS__},                                        \
                         sizeof((Argument[]){__VA_ARGS__}) / sizeof(Argument))
