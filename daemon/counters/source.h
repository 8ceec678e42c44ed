/* Where a GPU's counters come from: Arm's kernel driver, or Panfrost's and Panthor's fdinfo. */
#pragma once

#include "base/memory.h"

/* The cycles of a shader core and of its units are the mean over the cores. */
typedef enum {
    BUSY_CYCLES,
    BUSY_MS,
    CORE_CYCLES,
    ARITHMETIC_CYCLES,
    LOAD_STORE_CYCLES,
    TEXTURE_CYCLES,
    READ_BYTES,
    WRITE_BYTES,
    COUNT_KINDS,
} CountKind;

typedef struct {
    double of[COUNT_KINDS]; /* NAN for what the driver does not count */
} Counts;

/* Each kind of source embeds this as its first member. */
typedef struct CounterSource CounterSource;
struct CounterSource {
    const char *name;
    const char *if_silent; /* the likely cause, when work was done and nothing was counted */
    /* What was counted since the last call. */
    bool (*read)(CounterSource *source, Counts *ret, Error *error);
    void (*free)(CounterSource *source);
};

static inline void counter_source_free(CounterSource *source)
{
    source->free(source);
}
DEFINE_CLEANUP(CounterSource, counter_source_free)

/* Counts the whole GPU's work, whoever gave it. */
bool kbase_source_open(const char *node_path, CounterSource **ret, Error *error);

/* Counts this process's work. NULL unless it has a device of Panfrost or Panthor open. */
CounterSource *fdinfo_source_open(void);
