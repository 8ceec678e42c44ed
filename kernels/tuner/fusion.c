#include "kernels/tuner/fusion.h"

#include <string.h>

#include "kernels/families/chain/chain.h"

void fusion_done(Fusion *fusion)
{
    free(fusion->chains);
    *fusion = (Fusion){0};
}

bool fusion_equal(const Fusion *a, const Fusion *b)
{
    bool equal = a->count == b->count;
    for (int i = 0; i < a->count && equal; i++)
        equal = a->chains[i].site.node == b->chains[i].site.node &&
                a->chains[i].site.lead == b->chains[i].site.lead;
    return equal;
}

const FusedChain *fusion_chain_of(const Fusion *fusion, const Node *node)
{
    for (int i = 0; i < fusion->count; i++) {
        const Site *site = &fusion->chains[i].site;
        if (node <= site->node && node >= site->node - site->lead)
            return &fusion->chains[i];
    }
    return NULL;
}

Site chain_site(const NodeChoice *choices, int first, int last)
{
    Site site = choices[last].site;
    site.lead = last - first;
    return site;
}

static bool can_chain(const NodeChoice *choices, int first, int last)
{
    Site site = chain_site(choices, first, last);
    return chain_is_possible(&site);
}

int *chain_horizons(const NodeChoice *choices, int count)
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

Placement fusion_placement(const Fusion *fusion, const Graph *graph)
{
    CLEANUP(free) int *horizons = must_calloc(graph->node_count, sizeof(int));
    for (int i = 0; i < graph->node_count; i++) {
        const FusedChain *chain = fusion_chain_of(fusion, &graph->nodes[i]);
        horizons[i] = chain ? (int)(chain->site.node - graph->nodes) : i;
    }
    return placement_holding(graph, horizons);
}

char *fusion_key(const NodeChoice *choices, int count, const int *horizons)
{
    CLEANUP(json_decref) json_t *nodes = json_array();
    for (int i = 0; i < count; i++)
        json_array_append_new(nodes, json_pack("[s,i]", choices[i].key, horizons[i]));
    CLEANUP(free) char *text = json_dumps(nodes, JSON_COMPACT);
    const Tensor *input = choices[0].site.input;
    return must_format("chains %s %s %.16s", dtype_name(input->dtype),
                       shape_text(&input->shape).text, digest_of(text, strlen(text)).hex);
}

json_t *fusion_record(const Fusion *fusion, const Traits *device, TuneMode tune, double ms)
{
    json_t *chains = json_array();
    for (int i = 0; i < fusion->count; i++) {
        const FusedChain *chain = &fusion->chains[i];
        int last = (int)(chain->site.node - chain->site.graph->nodes);
        json_array_append_new(chains,
                              json_pack("{s:i,s:i,s:s}", "first", last - chain->site.lead, "last",
                                        last, "variant", variant_name(&chain->variant).text));
    }
    json_t *record = record_new("chain", (GroupShape){0}, device, tune, ms);
    json_object_set_new(record, "chains", chains);
    return record;
}

static bool find_variant(const char *name, FusedChain *chain)
{
    Variants variants = variants_for(&chain->site);
    int found = variants_find(&variants, name);
    if (found >= 0)
        chain->variant = variants.items[found];
    free(variants.items);
    return found >= 0;
}

bool fusion_follow(const NodeChoice *choices, int count, const json_t *record, TuneMode tune,
                   Fusion *ret)
{
    const json_t *chains = json_object_get(record, "chains");
    if (!json_is_array(chains) || !record_applies(record, choices[0].site.device, tune))
        return false;
    Fusion fusion = {0};
    int taken = -1;
    for (size_t i = 0; i < json_array_size(chains); i++) {
        const json_t *entry = json_array_get(chains, i);
        int first = record_number(entry, "first"), last = record_number(entry, "last");
        bool valid = first > taken && last > first && last < count;
        if (valid)
            APPEND(fusion.chains, fusion.count)->site = chain_site(choices, first, last);
        if (!valid || !find_variant(json_get_string(entry, "variant"), &fusion.chains[i])) {
            fusion_done(&fusion);
            return false;
        }
        taken = last;
    }
    *ret = fusion;
    return true;
}
