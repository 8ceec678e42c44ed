#include "daemon/worker/plan_cache.h"

#include <malloc.h>
#include <string.h>

/* Even a tiny plan holds driver objects, which no byte count shows. */
#define MAX_PLANS 64
#define TRIM_BYTES (8 << 20)

static Prepared *take_out(PlanCache *cache, size_t index)
{
    Prepared *entry = cache->entries[index];
    memmove(&cache->entries[index], &cache->entries[index + 1],
            (--cache->count - index) * sizeof(Prepared *));
    return entry;
}

static void drop(PlanCache *cache, size_t index)
{
    Prepared *entry = take_out(cache, index);
    bool large = plan_bytes(entry->plan) >= TRIM_BYTES;
    plan_free(entry->plan);
    json_decref(entry->build_warnings);
    json_decref(entry->proof);
    free(entry);
    /* glibc would keep the pages, and the next plan's peak would come on top of them. */
    if (large)
        malloc_trim(0);
}

Prepared *plan_cache_find(PlanCache *cache, const Digest *key)
{
    for (size_t i = 0; i < cache->count; i++) {
        Prepared *entry = cache->entries[i];
        if (strcmp(entry->key.hex, key->hex) != 0)
            continue;
        if (!entry->in_use && !plan_is_current(entry->plan)) {
            drop(cache, i);
            return NULL;
        }
        take_out(cache, i);
        cache->entries[cache->count++] = entry;
        entry->in_use = true;
        return entry;
    }
    return NULL;
}

Prepared *plan_cache_add(PlanCache *cache, const Digest *key, Plan *plan)
{
    Prepared *entry = must_calloc(1, sizeof *entry);
    *entry = (Prepared){.key = *key, .plan = plan, .in_use = true};
    cache->entries = must_realloc(cache->entries, cache->count + 1, sizeof(Prepared *));
    cache->entries[cache->count++] = entry;
    return entry;
}

static bool has_room(const PlanCache *cache, uint64_t bytes)
{
    for (size_t i = 0; i < cache->count && bytes <= cache->budget; i++)
        bytes += plan_bytes(cache->entries[i]->plan);
    return bytes <= cache->budget && cache->count <= MAX_PLANS;
}

static void drop_until_room(PlanCache *cache, uint64_t bytes, const Prepared *staying)
{
    for (size_t i = 0; i < cache->count && !has_room(cache, bytes);) {
        if (cache->entries[i]->in_use || cache->entries[i] == staying)
            i++;
        else
            drop(cache, i);
    }
}

void plan_cache_make_room(PlanCache *cache, uint64_t bytes)
{
    drop_until_room(cache, bytes, NULL);
}

void plan_cache_release(PlanCache *cache, bool discard)
{
    for (size_t i = cache->count; i-- > 0;) {
        if (discard && cache->entries[i]->in_use)
            drop(cache, i);
        else
            cache->entries[i]->in_use = false;
    }
    /* Few language models fit the budget, and loading one takes long. So the latest stays until
     * another plan needs its room. */
    bool stays = cache->count && cache->budget &&
                 plan_graph(cache->entries[cache->count - 1]->plan)->stage_count;
    drop_until_room(cache, 0, stays ? cache->entries[cache->count - 1] : NULL);
}

void plan_cache_done(PlanCache *cache)
{
    while (cache->count > 0)
        drop(cache, cache->count - 1);
    free(cache->entries);
    cache->entries = NULL;
}
