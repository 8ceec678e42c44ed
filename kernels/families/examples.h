/* A small job for each family of kernels, from which a device's offers are listed. */
#pragma once

#include "kernels/recipe/family.h"

typedef enum { USE_COMMON, USE_OCCASIONAL, USE_RARE } FamilyUse;

typedef struct {
    const Family *family;
    FamilyUse use;

    /* Comma-separated JSON jobs without a `dtype`. For each type, the first job that the family can
     * run is used. */
    const char *jobs;
} FamilyExample;

/* In the order of list.h; ends with NULL. */
extern const FamilyExample *const FAMILY_EXAMPLES[];
