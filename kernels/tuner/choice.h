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
    Variants variants; /* the default, which is known to fit, comes first; empty for a view */
    Allowance allowance;
    StorageKind weights; /* where its variants keep weights; STORAGE_AUTO if they differ */
    bool fell_back;      /* the requested method cannot run this step */
    bool named;          /* its variants are those that the job's `variant` names */
    char key[160];       /* of its tuning record; equivalent sites share it */

    int chosen;
    GroupShape shape;
    json_t *record; /* the tuning record that `chosen` came from, or NULL */
} StepChoice;

/* Makes one choice for each step, set to its default. `spare_bytes` is the device memory left over
 * after the tensors. */
bool choices_for(const Traits *device, const Program *program, const PlanOptions *options,
                 uint64_t spare_bytes, StepChoice **ret, Error *error);
void choices_free(StepChoice *choices, int count);

static inline const Variant *chosen_variant(const StepChoice *choice)
{
    return &choice->variants.items[choice->chosen];
}

/* Whether a variant is within the device's limits and the allowance. The check builds the variant's
 * recipe, so it is made on demand, and `variants` may hold some that fail it. */
bool choice_allows(const StepChoice *choice, int variant);

json_t *record_new(const char *variant, GroupShape shape, const Traits *device, TuneMode tune,
                   double ms);
/* Clamped, since an imported record may hold anything. */
int record_number(const json_t *record, const char *key);

/* Whether a record can be reused: it was made under the same work-group limit, and tuned at least
 * as thoroughly as `tune` asks. */
bool record_applies(const json_t *record, const Traits *device, TuneMode tune);

/* Sets the choice from a tuning record. False if the record does not apply or its variant is not
 * allowed. */
bool choice_follow(StepChoice *choice, json_t *record, TuneMode tune);

/* may_choose_images: whether the tuner decides between buffers and images. tries_images: whether it
 * then measures images itself, or only follows stored records that name them. */
bool may_choose_images(const Traits *device, const PlanOptions *options);
bool tries_images(const Traits *device, TuneMode tune);

/* Drops the variants whose weights are in images. Call it before a variant is chosen. */
void choice_drop_images(StepChoice *choice);

/* Whether there is anything to measure. */
bool choice_is_tunable(const StepChoice *choice);

/* Makes a tuning record's key: `what`, the input's type and shape, and a digest of `facts`, which
 * it takes over. */
void make_key(const char *what, const Tensor *input, json_t *facts, char ret_key[160]);
