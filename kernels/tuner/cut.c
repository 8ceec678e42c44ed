#include "kernels/tuner/cut.h"

#include "kernels/families/chain/chain.h"

void cut_done(Cut *cut)
{
    free(cut->chains);
    *cut = (Cut){0};
}

bool cut_equal(const Cut *a, const Cut *b)
{
    bool equal = a->count == b->count;
    for (int i = 0; i < a->count && equal; i++)
        equal = a->chains[i].site.step == b->chains[i].site.step &&
                a->chains[i].site.lead == b->chains[i].site.lead;
    return equal;
}

const Chained *cut_chain_of(const Cut *cut, const Step *step)
{
    for (int i = 0; i < cut->count; i++) {
        const Site *site = &cut->chains[i].site;
        if (step <= site->step && step >= site->step - site->lead)
            return &cut->chains[i];
    }
    return NULL;
}

Site chain_site(const StepChoice *choices, int first, int last)
{
    Site site = choices[last].site;
    site.lead = last - first;
    return site;
}

static bool can_chain(const StepChoice *choices, int first, int last)
{
    Site site = chain_site(choices, first, last);
    return chain_is_possible(&site);
}

int *chain_horizons(const StepChoice *choices, int count)
{
    CLEANUP(free) int *horizons = must_calloc(count, sizeof(int));
    bool any = false;
    for (int i = 0; i < count; i++) {
        horizons[i] = i;
        while (horizons[i] + 1 < count && can_chain(choices, i, horizons[i] + 1))
            horizons[i]++;
        any |= horizons[i] > i;
    }
    return any ? TAKE(horizons) : NULL;
}

int *cut_horizons(const Cut *cut, const Program *program)
{
    int *horizons = must_calloc(program->step_count, sizeof(int));
    for (int i = 0; i < program->step_count; i++) {
        const Chained *chain = cut_chain_of(cut, &program->steps[i]);
        horizons[i] = chain ? (int)(chain->site.step - program->steps) : i;
    }
    return horizons;
}

void chain_key(const StepChoice *choices, int count, const int *horizons, char ret_key[160])
{
    json_t *steps = json_array();
    for (int i = 0; i < count; i++)
        json_array_append_new(steps,
                              json_pack("[s,i]", choices[i].key, horizons ? horizons[i] : 0));
    make_key(horizons ? "chains" : "chain", choices[0].site.input, steps, ret_key);
}

json_t *cut_record(const Cut *cut, const Traits *device, TuneMode tune, double ms)
{
    json_t *chains = json_array();
    for (int i = 0; i < cut->count; i++) {
        const Chained *chain = &cut->chains[i];
        int last = (int)(chain->site.step - chain->site.program->steps);
        json_array_append_new(chains,
                              json_pack("{s:i,s:i,s:s}", "first", last - chain->site.lead, "last",
                                        last, "variant", variant_name(&chain->variant).text));
    }
    json_t *record = record_new("chain", (GroupShape){0}, device, tune, ms);
    json_object_set_new(record, "chains", chains);
    return record;
}

static bool find_variant(const char *name, Chained *chain)
{
    Variants variants = variants_for(&chain->site);
    int found = variants_find(&variants, name);
    if (found >= 0)
        chain->variant = variants.items[found];
    free(variants.items);
    return found >= 0;
}

bool cut_follow(const StepChoice *choices, int count, const json_t *record, TuneMode tune, Cut *ret)
{
    const json_t *chains = json_object_get(record, "chains");
    if (!json_is_array(chains) || !record_applies(record, choices[0].site.device, tune))
        return false;
    Cut cut = {0};
    int taken = -1;
    for (size_t i = 0; i < json_array_size(chains); i++) {
        const json_t *entry = json_array_get(chains, i);
        int first = record_number(entry, "first"), last = record_number(entry, "last");
        bool valid = first > taken && last > first && last < count;
        if (valid)
            APPEND(cut.chains, cut.count)->site = chain_site(choices, first, last);
        if (!valid || !find_variant(json_get_string(entry, "variant"), &cut.chains[i])) {
            cut_done(&cut);
            return false;
        }
        taken = last;
    }
    *ret = cut;
    return true;
}
