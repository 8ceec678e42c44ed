#include "kernels/recipe/family.h"

#include <stdio.h>
#include <string.h>

static const Family *const FAMILIES[] = {
#define FAMILY(name) &family_##name,
#include "kernels/families/list.h"
#undef FAMILY
};

void variants_add(Variants *variants, Knobs knobs, double cost)
{
    *APPEND(variants->items, variants->count) = (Variant){NULL, knobs, cost};
}

static bool runs_operator(const Family *family, const Operator *op)
{
    for (const Operator *const *listed = family->ops; listed && *listed; listed++)
        if (*listed == op)
            return true;
    return family->runs && family->runs(op);
}

static int cheapest_first(const void *left, const void *right)
{
    const Variant *a = left, *b = right;
    if (a->family->plain != b->family->plain)
        return a->family->plain ? 1 : -1;
    if (a->cost != b->cost)
        return a->cost < b->cost ? -1 : 1;
    return strcmp(variant_name(a).text, variant_name(b).text);
}

Variants variants_for(const Site *site)
{
    Variants variants = {0};
    for (size_t i = 0; i < COUNT_OF(FAMILIES); i++) {
        const Family *family = FAMILIES[i];
        if (!runs_operator(family, site->node->op) || !family->build_until != !site->lead)
            continue;
        int first = variants.count;
        if (family->propose)
            family->propose(site, &variants);
        else
            variants_add(&variants, (Knobs){0}, 0);
        for (int j = first; j < variants.count; j++)
            variants.items[j].family = family;
    }
    if (variants.count)
        qsort(variants.items, variants.count, sizeof(Variant), cheapest_first);
    return variants;
}

void variants_add_image_twins(Variants *variants, const Site *site, double factor)
{
    int count = variants->count;
    for (int i = 0; i < count; i++) {
        Variant twin = variants->items[i];
        if (!twin.family->weight_image || !is_image(twin.family->weight_image(site, &twin.knobs)))
            continue;
        twin.knobs.image = 1;
        /* Half arithmetic costs 10% more here: Mesa reads a texel as four floats, which take
         * conversions and extra registers. */
        twin.cost *= factor * (twin.knobs.half ? 1.1 : 1);
        *APPEND(variants->items, variants->count) = twin;
    }
    if (variants->count > count)
        qsort(variants->items, variants->count, sizeof(Variant), cheapest_first);
}

VariantName variant_name(const Variant *variant)
{
    const Knobs *knobs = &variant->knobs;
    const struct {
        char letter;
        int value;
    } PARTS[] = {
        {'t', knobs->tile},     {'h', knobs->height}, {'w', knobs->width},  {'m', knobs->rows},
        {'n', knobs->columns},  {'v', knobs->vector}, {'x', knobs->across}, {'y', knobs->down},
        {'s', knobs->split},    {'k', knobs->stage},  {'f', knobs->half},   {'q', knobs->rounded},
        {'p', knobs->prepares}, {'i', knobs->image},
    };
    VariantName name;
    int used = snprintf(name.text, sizeof name.text, "%s", variant->family->name);
    const char *separator = "/";
    for (size_t i = 0; i < COUNT_OF(PARTS); i++) {
        if (PARTS[i].value == 0)
            continue;
        used += snprintf(name.text + used, sizeof name.text - used, "%s%c%d", separator,
                         PARTS[i].letter, PARTS[i].value);
        separator = "";
    }
    return name;
}

int variants_find(const Variants *variants, const char *name)
{
    for (int i = 0; i < variants->count; i++)
        if (strcmp(variant_name(&variants->items[i]).text, name) == 0)
            return i;
    return -1;
}

Recipe variant_recipe_until(const Variant *variant, const Site *site, int link)
{
    Recipe recipe = {0};
    if (site->lead)
        variant->family->build_until(site, &variant->knobs, link, &recipe);
    else
        variant->family->build(site, &variant->knobs, &recipe);
    return recipe;
}

Recipe variant_recipe(const Variant *variant, const Site *site)
{
    return variant_recipe_until(variant, site, site->lead);
}

void variant_sources(const Variant *variant, const Site *site, KernelSources *sources)
{
    Recipe recipe = variant_recipe(variant, site);
    for (int i = 0; i < recipe.launch_count; i++)
        sources_add(sources, &recipe.launches[i].source);
    recipe_done(&recipe);
}
