/* A family is one way to run some operators; its knobs make the variants. The tuner, the tests and
 * the benchmark all walk the variants that kernels/families/list.h gives. */
#pragma once

#include "kernels/options.h"
#include "kernels/recipe/recipe.h"

/* A knob that a family does not use stays 0. Their letters spell a variant's name. */
typedef struct {
    int tile;    /* t: Winograd's output tile */
    int height;  /* h: rows of pixels per work-item */
    int width;   /* w: columns of pixels, likewise; a chain's are per work-group */
    int rows;    /* m: pixels, or matrix rows, per work-item */
    int columns; /* n: channels per work-item */
    int vector;  /* v: elements per load */
    int across;  /* x: work-items along the columns, where the kernel fixes its work-group */
    int down;    /* y: likewise along the rows */
    int split;   /* s: work-items that share one sum; a chain's slices of the channels */
    int stage;   /* k: words of the sum staged in local memory at a time */
    int half;    /* f: products in half precision */
    int rounded; /* q: the input is rounded to 8 bits, for dot products */
    int image;   /* i: the weights are in an image */
} Knobs;

typedef struct Family Family;

typedef struct {
    const Family *family;
    Knobs knobs;
    double cost; /* a guess, comparable among a step's variants: the lowest is the default */
} Variant;

typedef struct {
    Variant *items;
    int count;
} Variants;

struct Family {
    const char *name;
    const Operator *const *ops;       /* the roots that it runs; ends with NULL */
    ConvMethod method;                /* for conv2d */
    bool (*runs)(const Operator *op); /* in place of `ops`, for all that have some property */

    /* The baseline and the last resort: it runs every step that it proposes a variant for, with no
     * tiles, no local memory and no repacking. */
    bool plain;

    /* For a family that runs the sites that have a lead, and no others: the same launch, stopped
     * after one link and storing that one's output. It is how a chain is verified. */
    void (*build_until)(const Site *site, const Knobs *knobs, int link, Recipe *recipe);

    /* Adds the variants that can run the site. NULL means one, with no knobs. */
    void (*propose)(const Site *site, Variants *variants);
    void (*build)(const Site *site, const Knobs *knobs, Recipe *recipe);

    /* For a family whose `build` heeds the knob `image`: the image that a variant's weights would
     * take, if they can have one. */
    Image2d (*weight_image)(const Site *site, const Knobs *knobs);
};

#define FAMILY(name) extern const Family family_##name;
#include "kernels/families/list.h"
#undef FAMILY

#define FOR_OPERATORS(...) ((const Operator *const[]){__VA_ARGS__, NULL})

void variants_add(Variants *variants, Knobs knobs, double cost);

/* Every variant for the site, cheapest first and the plain ones last. The caller frees `items`. */
Variants variants_for(const Site *site);

/* Adds a twin of each variant whose weights can be an image, at `factor` times its cost. */
void variants_add_image_twins(Variants *variants, const Site *site, double factor);

typedef struct {
    char text[96];
} VariantName;

/* Such as "conv_direct/m4n8v4". Results and tuning records keep these names. */
VariantName variant_name(const Variant *variant);

/* Its index, or -1. */
int variants_find(const Variants *variants, const char *name);

/* The caller ends both with recipe_done. */
Recipe variant_recipe(const Variant *variant, const Site *site);
Recipe variant_recipe_until(const Variant *variant, const Site *site, int link);

/* Adds the sources of its launches. */
void variant_sources(const Variant *variant, const Site *site, KernelSources *sources);
