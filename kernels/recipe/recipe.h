/* A recipe says how one step is carried out: its kernel launches, and the buffers that they need
 * beside the tensors. It is plain data, made without a driver. */
#pragma once

#include "kernels/recipe/site.h"

/* What identifies a compiled program: a kernel in a file of kernels/cl/, its -D options, and its
 * prelude, the generated code that goes before the file (see prelude.h). */
typedef struct {
    const char *file, *kernel;
    char options[480];
    char *prelude; /* owned; NULL for none */
} KernelSource;

/* A list of sources without duplicates. It owns copies of their preludes. */
typedef struct {
    KernelSource *items;
    int count;
} KernelSources;

/* Gives the source's index in the list, where it is added if it is new. */
int sources_add(KernelSources *sources, const KernelSource *source);
void sources_done(KernelSources *sources);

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
    int index; /* the home tensor, the scratch slot, or a constant's setting */
    uint64_t bytes;
    ConstantFill *fill; /* with `index`, it identifies a constant among a step's variants */
    void *data;         /* of a table or a value; the recipe owns it */

    /* Set for a constant that is made of this node's weights alone. All steps that have the same
     * weights share it, and `fill` gets a site with that node. */
    const Node *weights_of;

    Image2d image; /* the shape of a tensor or constant that is stored as an image */
    bool written;
    bool splits_texels; /* the kernel takes an image's elements one by one */
} Argument;

Argument argument_constant(ConstantFill *fill, int setting, uint64_t bytes);
Argument argument_table(const void *table, size_t bytes);
Argument argument_scratch(int slot, uint64_t bytes);
Argument argument_local(uint64_t bytes);
Argument argument_value(const void *value, size_t bytes);
Argument argument_int(int32_t value);
Argument argument_float(float value);
#define argument_struct(value) argument_value(&(value), sizeof(value))

typedef struct {
    KernelSource source;
    Argument *arguments;
    int argument_count;

    /* `items` is rounded up to whole work-groups, so kernels check their bounds. A long launch is
     * split by global offsets, so they place themselves by get_global_id, never get_group_id. */
    size_t items[3];
    size_t group[3]; /* all 0 if the kernel takes any size, which the plan or the tuner picks */
    /* For a free-sized group: its width in the first dimension, or 0 for no limit. */
    int preferred_width;
    uint64_t local_bytes; /* that the kernel declares itself */
    double work;          /* in multiply-accumulates or the like; at least one per item */
} Launch;

typedef struct {
    Launch *launches;
    int launch_count;
    const char *arithmetic; /* where a variant has a choice: "half", "arm_dot" */
    Summation summation;
} Recipe;

/* Adds a launch, compiled for `dtype`. The pointer is good until the next one is added. */
Launch *recipe_launch(Recipe *recipe, const char *file, const char *kernel, DType dtype);
void recipe_done(Recipe *recipe);

/* The bytes that a recipe needs: for all its constants, for each scratch slot, and for its largest
 * single buffer. */
typedef struct {
    uint64_t constants, scratch[SCRATCH_SLOTS], largest;
} RecipeMemory;
RecipeMemory recipe_memory(const Recipe *recipe);

/* Whether an image argument is used in a way that OpenCL 1.2 or the device forbids: both read and
 * written, written in parts of a texel, or beyond the limit on image arguments. */
bool image_is_misused(const Traits *device, const Launch *launch, int argument);
bool recipe_suits_images(const Traits *device, const Recipe *recipe);

/* Each distinct set of defines is another program to compile, so sizes go in arguments. */
void launch_define(Launch *launch, const char *name, int value);
void launch_items(Launch *launch, int64_t x, int64_t y, int64_t z);
void launch_group(Launch *launch, int x, int y, int z);
void launch_add_arguments(Launch *launch, const Argument *arguments, size_t count);
#define launch_arguments(launch, ...)                                                              \
    launch_add_arguments(launch, (Argument[]){__VA_ARGS__},                                        \
                         sizeof((Argument[]){__VA_ARGS__}) / sizeof(Argument))
