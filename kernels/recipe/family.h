/* A kernel family is one algorithm for some operators. Its knobs are tuning parameters, such as
 * tile sizes, and each setting of them is a variant. The tuner, the tests and the benchmark all
 * take their variants from the families in kernels/families/list.h. */
#pragma once

#include "kernels/options.h"
#include "kernels/recipe/recipe.h"

/* A knob that a family does not use stays 0. Their letters spell a variant's name. */
typedef struct {
    int tile;     /* t: Winograd's output tile */
    int height;   /* h: rows of pixels per work-item */
    int width;    /* w: columns of pixels, likewise; a chain's are per work-group */
    int rows;     /* m: pixels, or matrix rows, per work-item */
    int columns;  /* n: channels per work-item */
    int vector;   /* v: elements per load */
    int across;   /* x: work-items along the columns, where the kernel fixes its work-group */
    int down;     /* y: likewise along the rows */
    int split;    /* s: work-items that share one sum; a chain's slices of the channels */
    int stage;    /* k: words of the sum staged in local memory at a time */
    int half;     /* f: products in half precision */
    int rounded;  /* q: the input is rounded to so many bytes, for dot products */
    int prepares; /* p: each work-group normalizes and rounds the input for itself */
    int image;    /* i: the weights are in an image */
} Knobs;

typedef struct Family Family;

typedef struct {
    const Family *family;
    Knobs knobs;
    /* Estimated time, relative to the step's other variants; the lowest is the default. */
    double cost;
} Variant;

typedef struct {
    Variant *items;
    int count;
} Variants;

struct Family {
    const char *name;
    const Operator *const *ops;       /* the roots that it runs; ends with NULL */
    ConvMethod method;                /* for conv2d */
    bool (*runs)(const Operator *op); /* a test to use instead of listing `ops` */

    /* A plain family is the baseline and the last resort: its kernel uses no tiles, local memory or
     * extra copy of the weights, so any variant that it proposes can run. */
    bool plain;

    /* Set only by families that run chains (sites whose `lead` is not 0). It builds the chain's
     * launch, cut short to store the output of step `link`, so that each step can be verified. */
    void (*build_until)(const Site *site, const Knobs *knobs, int link, Recipe *recipe);

    /* Adds the variants that can run the site. NULL means one, with no knobs. */
    void (*propose)(const Site *site, Variants *variants);
    void (*build)(const Site *site, const Knobs *knobs, Recipe *recipe);

    /* For a family that supports the `image` knob: the image that a variant's weights would need,
     * or a zero Image2d if they cannot be in one. */
    Image2d (*weight_image)(const Site *site, const Knobs *knobs);
};

#define FAMILY(name) extern const Family family_##name;
#include "kernels/families/list.h"
#undef FAMILY

#define FOR_OPERATORS(...) ((const Operator *const[]){__VA_ARGS__, NULL})

void variants_add(Variants *variants, Knobs knobs, double cost);

/* Every variant for the site, cheapest first and the plain ones last. The caller frees `items`. */
Variants variants_for(const Site *site);

/* For each variant whose weights can be in an image, adds a copy with the `image` knob set, at
 * `factor` times its cost. */
void variants_add_image_twins(Variants *variants, const Site *site, double factor);

typedef struct {
    char text[96];
} VariantName;

/* Such as "conv_direct/m4n8v4". Results and tuning records keep these names. */
VariantName variant_name(const Variant *variant);

/* The index of the variant with this name, or -1. */
int variants_find(const Variants *variants, const char *name);

/* A variant's recipe, whole or up to one link of a chain. Free either with recipe_done. */
Recipe variant_recipe(const Variant *variant, const Site *site);
Recipe variant_recipe_until(const Variant *variant, const Site *site, int link);

/* Adds the kernel sources of the variant's launches to `sources`. */
void variant_sources(const Variant *variant, const Site *site, KernelSources *sources);
