/* What test_variants must reach, as sets of keys: every family in every type and arithmetic, and
 * every operator of a tuned family in one type of each sort. */
#pragma once

#include <jansson.h>

#include "kernels/recipe/family.h"

/* What one run covers. The caller owns the set. */
json_t *coverage_of(const Variant *variant, const Site *site);

/* Adds a type's keys, for a list of families, or all if that is NULL. */
void coverage_add_wanted(json_t *keys, DType dtype, const char *families, bool images);

/* One of `wanted` that `covered` lacks, or NULL. */
const char *coverage_lacks(const json_t *covered, json_t *wanted);
