/* Which counter is which on each architecture, and how they make up a unit's cycles, after the
 * specification in Arm's libGPUCounters. */
#include <math.h>

#include "daemon/counters/kbase/kbase.h"

/* Places in a shader core's block. */
enum {
    CORE_ACTIVE = 26,
    FMA_INSTRUCTIONS = 27,
    CVT_INSTRUCTIONS = 28,
    BIFROST_INSTRUCTIONS = 28,
    SFU_INSTRUCTIONS = 29,
    FIRST_LOAD_STORE = 44, /* full and short reads, full and short writes, atomics */
    LAST_LOAD_STORE = 48,
    SECOND_SLOT_INSTRUCTIONS = 118,
};

/* In an L2 slice's. */
enum { READ_BEATS = 32, WRITE_BEATS = 47 };

#define SFU_CYCLES 4 /* of each special function */

static double one_pipe(const double *core)
{
    return core[BIFROST_INSTRUCTIONS];
}

static double parallel_pipes(const double *core)
{
    return fmax(core[FMA_INSTRUCTIONS], core[CVT_INSTRUCTIONS]);
}

static double shared_issue(const double *core)
{
    return core[FMA_INSTRUCTIONS] + core[CVT_INSTRUCTIONS] + core[SFU_INSTRUCTIONS];
}

/* A multiply-add issues beside any other instruction, or beside another. */
static double paired_fma(const double *core)
{
    return fmax(core[CVT_INSTRUCTIONS] + core[SFU_INSTRUCTIONS], shared_issue(core) / 2);
}

static double two_slots(const double *core)
{
    double second = core[SECOND_SLOT_INSTRUCTIONS];
    return fmax(shared_issue(core) - second, second);
}

typedef struct {
    unsigned architecture;
    int gpu_active; /* in the front end's block */
    double (*issue_cycles)(const double *core);
    int texture_stages[10]; /* the busiest counts; a zero ends the list */
} Meanings;

#define FIFTH_GENERATION_TEXTURE 35, 39, 43, 88, 89, 90, 92, 93, 94

static const Meanings MEANINGS[] = {
    {6, 6, one_pipe, {40}},                          /* G71, G72 */
    {7, 6, one_pipe, {43}},                          /* G31, G51, G52, G76 */
    {9, 6, parallel_pipes, {39}},                    /* G57, G68, G77, G78 */
    {10, 4, shared_issue, {39}},                     /* G310, G510, G610, G710 */
    {11, 6, paired_fma, {39}},                       /* G615, G715 */
    {12, 4, paired_fma, {FIFTH_GENERATION_TEXTURE}}, /* G620, G720 */
    {13, 4, two_slots, {FIFTH_GENERATION_TEXTURE}},  /* G625, G725, G925 */
    {14, 4, two_slots, {FIFTH_GENERATION_TEXTURE}},  /* G1 */
};

static const Meanings *meanings_of(const Gpu *gpu)
{
    for (size_t i = 0; i < COUNT_OF(MEANINGS); i++)
        if (MEANINGS[i].architecture == gpu->architecture)
            return &MEANINGS[i];
    return NULL;
}

bool gpu_has_known_counters(const Gpu *gpu)
{
    return meanings_of(gpu);
}

Counts gpu_interpret(const Gpu *gpu, const RawCounts *raw)
{
    const Meanings *meanings = meanings_of(gpu);
    const double *core = raw->of[BLOCK_CORE], *memory = raw->of[BLOCK_MEMORY];
    double arithmetic = meanings->issue_cycles(core), load_store = 0, texture = 0;
    if (meanings->issue_cycles != one_pipe)
        arithmetic = fmax(arithmetic, SFU_CYCLES * core[SFU_INSTRUCTIONS]);
    for (int i = FIRST_LOAD_STORE; i <= LAST_LOAD_STORE; i++)
        load_store += core[i];
    for (const int *stage = meanings->texture_stages; *stage; stage++)
        texture = fmax(texture, core[*stage]);

    int cores = __builtin_popcountll(gpu->core_mask);
    return (Counts){{
        [BUSY_CYCLES] = raw->of[BLOCK_FRONT_END][meanings->gpu_active],
        [BUSY_MS] = NAN,
        [CORE_CYCLES] = core[CORE_ACTIVE] / cores,
        [ARITHMETIC_CYCLES] = arithmetic / cores,
        [LOAD_STORE_CYCLES] = load_store / cores,
        [TEXTURE_CYCLES] = texture / cores,
        [READ_BYTES] = memory[READ_BEATS] * gpu->bus_bytes,
        [WRITE_BYTES] = memory[WRITE_BEATS] * gpu->bus_bytes,
    }};
}
