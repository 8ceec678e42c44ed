#include "kernels/tuner/named.h"

#include <string.h>

#include "kernels/tuner/placement.h"

static bool fits(const Variant *variant, const char *pattern)
{
    return variant_pattern_fits(pattern, variant_name(variant).text);
}

/* The index of the first allowed variant that matches, or -1. An exact name has priority, since as
 * a pattern it also matches variants with further knobs set. */
static int find_default(const StepChoice *choice, const char *pattern)
{
    int whole = strchr(pattern, '/') ? variants_find(&choice->variants, pattern) : -1;
    if (whole >= 0 && choice_allows(choice, whole))
        return whole;
    for (int i = 0; i < choice->variants.count; i++)
        if (fits(&choice->variants.items[i], pattern) && choice_allows(choice, i))
            return i;
    return -1;
}

bool choice_keep_named(StepChoice *choice, const char *pattern, bool images)
{
    if (images) {
        CLEANUP(free) char *twin = must_format("%s%si1", pattern, strchr(pattern, '/') ? "" : "/");
        if (choice_keep_named(choice, twin, false))
            return true;
    }
    int found = find_default(choice, pattern);
    if (found < 0)
        return false;
    Variants kept = {0};
    *APPEND(kept.items, kept.count) = choice->variants.items[found];
    for (int i = 0; i < choice->variants.count; i++)
        if (i != found && fits(&choice->variants.items[i], pattern))
            *APPEND(kept.items, kept.count) = choice->variants.items[i];
    free(choice->variants.items);
    choice->variants = kept;
    return choice->named = true;
}

static bool add_chain(Site site, const char *pattern, Cut *cut)
{
    StepChoice chain = {site, variants_for(&site), .allowance = {UINT64_MAX}};
    int found = find_default(&chain, pattern);
    if (found >= 0)
        *APPEND(cut->chains, cut->count) =
            (Chained){site, chain.variants.items[found], .named = true};
    free(chain.variants.items);
    return found >= 0;
}

static Cut longest_chains(const StepChoice *choices, int count, const char *pattern)
{
    Cut cut = {0};
    CLEANUP(free) int *horizons = chain_horizons(choices, count);
    for (int first = 0; horizons && first < count; first++) {
        int last = horizons[first];
        while (last > first && !add_chain(chain_site(choices, first, last), pattern, &cut))
            last--;
        first = last;
    }
    return cut;
}

bool cut_as_named(Program *program, const StepChoice *choices, const PlanOptions *options, Cut *ret,
                  Error *error)
{
    *ret = (Cut){0};
    for (int i = 0; i < program->step_count; i++)
        if (choices[i].named)
            return true;
    *ret = longest_chains(choices, program->step_count, options->variant);
    if (ret->count == 0)
        return fail_at(error, ERROR_UNSUPPORTED, "/variant",
                       "on this device, %s can run no layer of this job; /v1/devices/{id}/kernels "
                       "has a job for each family that it offers",
                       options->variant);
    if (options->storage == STORAGE_IMAGE)
        place_in_images(program, choices, ret, false);
    return true;
}
