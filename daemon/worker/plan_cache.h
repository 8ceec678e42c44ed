/* The plans of recent jobs, kept within a byte budget so that a repeat prepares nothing. */
#pragma once

#include "base/sha256.h"
#include "kernels/plan.h"

/* A plan, with what its job would otherwise have to work out again. */
typedef struct {
    Digest key;
    Plan *plan;
    Work work;              /* of the network as defined */
    json_t *build_warnings; /* from generating its data */
    Digest proven_outputs;  /* the checksum of outputs that passed verification */
    json_t *proof;          /* that verification's report, or NULL */
    bool in_use;
} Prepared;

typedef struct {
    Prepared **entries; /* the least recently used first */
    size_t count;
    uint64_t budget;
} PlanCache;

/* Marks the plan as in use. One that the tuner has since improved on is dropped, not found. */
Prepared *plan_cache_find(PlanCache *cache, const Digest *key);

/* Takes over the plan, and marks it as in use. */
Prepared *plan_cache_add(PlanCache *cache, const Digest *key, Plan *plan);

/* Drops plans that are not in use until `bytes` more would fit, or none is left. */
void plan_cache_make_room(PlanCache *cache, uint64_t bytes);

/* Ends a job's use of its plans; with `discard` they are dropped. */
void plan_cache_release(PlanCache *cache, bool discard);

void plan_cache_done(PlanCache *cache);
