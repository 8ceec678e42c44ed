/* Which variants may run a step or a chain, in what order of preference, and which one was chosen.
 * This needs no driver and no data. */
#pragma once

#include "kernels/recipe/family.h"
#include "kernels/recipe/geometry.h"

/* What a variant's own buffers may take, in bytes. */
typedef struct {
    uint64_t constants, scratch;
} Allowance;

typedef struct {
    Site site;
    Variants variants; /* the default first, which fits; none for a view */
    Allowance allowance;
    StorageKind weights; /* where its variants have them; STORAGE_AUTO for both */
    bool fell_back;      /* the requested method cannot run this step */
    bool named;          /* its variants are those that the job's `variant` names */
    char key[160];       /* equal for sites that tune alike */

    int chosen;
    GroupShape shape;
    json_t *record; /* that `chosen` came from, or NULL */
} StepChoice;

/* One for each step. `spare_bytes` of device memory are left once the tensors have theirs. */
bool choices_for(const Traits *device, const Program *program, const PlanOptions *options,
                 uint64_t spare_bytes, StepChoice **ret, Error *error);
void choices_free(StepChoice *choices, int count);

static inline const Variant *chosen_variant(const StepChoice *choice)
{
    return &choice->variants.items[choice->chosen];
}

/* Whether a variant is within the device's limits and the allowance. Finding that out builds its
 * recipe, which is why the list holds others too. */
bool choice_allows(const StepChoice *choice, int variant);

json_t *record_new(const char *variant, GroupShape shape, const Traits *device, TuneMode tune,
                   double ms);
int record_number(const json_t *record, const char *key); /* small, whatever was imported */

/* The device's limit is the same, and it was tuned at least as thoroughly as `tune` asks. */
bool record_applies(const json_t *record, const Traits *device, TuneMode tune);

/* Follows a record if it applies and its variant is eligible. */
bool choice_follow(StepChoice *choice, json_t *record, TuneMode tune);

/* Whether the choice of storage is the tuner's, and whether it then measures images or only follows
 * records that name them. */
bool may_choose_images(const Traits *device, const PlanOptions *options);
bool tries_images(const Traits *device, TuneMode tune);

/* Leaves only the variants whose weights are in buffers; before one is chosen. */
void choice_drop_images(StepChoice *choice);

/* Whether there is anything to measure. */
bool choice_is_tunable(const StepChoice *choice);

/* Names a tuning record: readable up to the digest of `facts`, which it takes over. */
void make_key(const char *what, const Tensor *input, json_t *facts, char ret_key[160]);
