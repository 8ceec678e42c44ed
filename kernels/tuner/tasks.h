/* Divides the tuning time among a program's distinct sites, single steps and chains alike.
 *
 * Compiling costs far more than measuring, and one compiled program serves many sites. So the
 * programs most likely to speed up the slowest sites are compiled first, and each site then tries
 * whatever was built. */
#pragma once

#include "kernels/tuner/contest.h"

/* One site to tune. Sites with the same key share a task. */
typedef struct {
    StepChoice *choice;
    double weight;     /* its claim on tuning time: the untuned time of all its sites */
    double default_ms; /* one site's untuned time; infinite if the default does not run */
    double best_ms;
    double repeats; /* how often its sites run in one run of the job */
} Task;

typedef struct {
    Task *items;
    int count;
    json_t *by_key; /* {key: index in `items`} */
} Tasks;

/* Gives the index of the choice's task, which is new if its key is. */
int tasks_add(Tasks *tasks, StepChoice *choice);
void tasks_done(Tasks *tasks);

/* Compiles the sources in parallel, until all are built or the monotonic clock reaches
 * `until_ms`. */
bool build_until(const Workshop *workshop, const KernelSources *sources, double until_ms,
                 Error *error);
bool compile_promising(const Workshop *workshop, const Tasks *tasks, double until_ms, Error *error);

/* Tunes each task whose weight is not 0, heaviest first, dividing `allowed_ms` by weight. A task is
 * abandoned if its first candidates all take over `patience` times its default. */
bool hold_contests(const Workshop *workshop, Tasks *tasks, double allowed_ms, double patience,
                   Error *error);
