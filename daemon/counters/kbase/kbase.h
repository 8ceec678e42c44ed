/* What the parts of the reader of Arm's driver share. */
#pragma once

#include "daemon/counters/kbase/abi.h"
#include "daemon/counters/source.h"

typedef struct {
    uint64_t id, core_mask;
    unsigned architecture; /* Arm's number: 6 and 7 are Bifrost, 9 to 11 Valhall; 0 for Midgard */
    unsigned l2_slices, bus_bytes;
} Gpu;

/* Each counter, added up over the blocks of its kind. */
typedef struct {
    double of[BLOCK_KINDS][MAX_BLOCK_COUNTERS];
} RawCounts;

/* The descriptor that a set-up gives, and the samples that it maps. */
typedef struct {
    int descriptor;
    const uint8_t *memory;
    size_t size;
    size_t stride;          /* of vinstr's buffers, or of kinstr_prfcnt's items */
    unsigned counter_count; /* in a block */
} Reader;

typedef struct {
    const char *name;
    /* Even after a failure the reader is for reader_close. */
    bool (*open)(int device, const Gpu *gpu, Reader *reader, Error *error);
    /* Adds what was counted since the last sample. */
    bool (*sample)(const Reader *reader, const Gpu *gpu, RawCounts *counts, Error *error);
} Interface;

extern const Interface VINSTR, KINSTR_PRFCNT;

bool reader_map(Reader *reader, size_t size, Error *error);
bool reader_wait(const Reader *reader, Error *error);
void reader_close(Reader *reader);

bool gpu_has_known_counters(const Gpu *gpu);
Counts gpu_interpret(const Gpu *gpu, const RawCounts *raw);
