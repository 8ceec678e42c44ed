/* Seeded jobs with awkward shapes and parameters. */
#pragma once

#include "formats/job/job.h"

typedef struct {
    const char *name;
    char *(*make)(uint64_t *random, bool nchw); /* the members that say what to compute */
    enum {
        ANY_SITE,
        GPU_NHWC_8_BIT, /* the family that it is for takes nothing else */
        GPU_NHWC_CHAIN, /* its nodes are to run as one */
    } site;
    bool float_only;
} RandomKind;

extern const RandomKind RANDOM_KINDS[]; /* ends with a NULL name */

int random_between(uint64_t *random, int low, int high);

/* Its graph, after the passes. The caller frees `*ret_text`. */
Graph *random_graph(const RandomKind *kind, DType dtype, Layout layout, uint64_t *random,
                    char **ret_text);
