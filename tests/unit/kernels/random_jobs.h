/* Seeded jobs with awkward shapes and parameters. */
#pragma once

#include "formats/job/job.h"

/* What a job is drawn for. */
typedef struct {
    uint64_t *random;
    DType dtype;
    Layout layout;
    int turn; /* counts a kind's jobs, for one that has a list to go through */
} Draw;

/* Sets of types, with a bit for each DType. */
enum {
    FLOAT_TYPES = 1 << DTYPE_F32 | 1 << DTYPE_F16,
    CODE_TYPES = 1 << DTYPE_QASYMM8 | 1 << DTYPE_QASYMM8_SIGNED,
    INTEGER_TYPES = 1 << DTYPE_I32 | 1 << DTYPE_I64,
    JOB_TYPES = FLOAT_TYPES | CODE_TYPES,
    ALL_TYPES = JOB_TYPES | INTEGER_TYPES | 1 << DTYPE_BOOL,
};

typedef struct {
    const char *name;
    char *(*make)(const Draw *draw); /* the members that say what to compute */
    unsigned types;
    enum {
        ANY_SITE,
        GPU_NHWC,       /* the family that it is for takes nothing else */
        GPU_NHWC_CHAIN, /* its nodes are to run as one */
    } site;
    void (*amend)(Graph *graph); /* adds what only an imported model can have */
} RandomKind;

extern const RandomKind RANDOM_KINDS[]; /* ends with a NULL name */

int random_between(uint64_t *random, int low, int high);

/* Its graph, after the passes. The caller frees `*ret_text`. */
Graph *random_graph(const RandomKind *kind, const Draw *draw, char **ret_text);
