/* Which variants may run each node of a graph, and in what order of preference. This needs no
 * driver and no data. */
#pragma once

#include "base/sha256.h"
#include "kernels/family.h"
#include "kernels/plan/geometry.h"
#include "kernels/plan/placement.h"

typedef struct {
    TuneMode tune;
    ConvMethod conv_method;
    bool method_required;
    uint64_t spare_bytes; /* of device memory, once the tensors have theirs */
} Constraints;

typedef struct {
    Site site;
    Variants variants; /* the default first; none for an absorbed node */
    bool fell_back;    /* the requested method cannot run this node */
    char key[160];     /* of its tuning record */

    int chosen;
    GroupShape shape;
    json_t *record; /* that `chosen` came from, or NULL */
} NodeChoice;

bool choices_for(const Traits *device, const Graph *graph, const Placement *placement,
                 const Constraints *constraints, NodeChoice **ret, Error *error);
void choices_free(NodeChoice *choices, int count);

json_t *record_new(const char *variant, GroupShape shape, const Traits *device, TuneMode tune,
                   double ms);
int record_number(const json_t *record, const char *key); /* small, whatever was imported */

/* The device's limit is the same, and it was tuned at least as thoroughly as `tune` asks. */
bool record_applies(const json_t *record, const Traits *device, TuneMode tune);

/* Follows a record if it applies and its variant is eligible. */
bool choice_follow(NodeChoice *choice, json_t *record, TuneMode tune);
json_t *choice_record(const NodeChoice *choice, TuneMode tune, double ms);

/* Whether there is anything to measure. */
bool choice_is_tunable(const NodeChoice *choice);
