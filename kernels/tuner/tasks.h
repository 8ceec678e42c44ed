/* Shares out time among the distinct sites of a program, single steps and chains alike.
 *
 * Compiling costs far more than measuring, and one program serves many sites. So the programs that
 * promise most for the slowest sites are compiled first, and each site then tries whatever was
 * built. */
#pragma once

#include "kernels/tuner/contest.h"

/* Sites with the same key are tuned once. */
typedef struct {
    StepChoice *choice;
    double weight;     /* the time that all of them take without this tuning */
    double default_ms; /* of one; infinite if it does not run */
    double best_ms;
    int repeats;
} Task;

typedef struct {
    Task *items;
    int count;
    json_t *by_key; /* their indexes */
} Tasks;

/* Gives the index of the choice's task, which is new if its key is. */
int tasks_add(Tasks *tasks, StepChoice *choice);
void tasks_done(Tasks *tasks);

/* Compiles, side by side, until all are built or the time has come. */
bool build_until(const Workshop *workshop, const KernelSources *sources, double until_ms,
                 Error *error);
bool compile_promising(const Workshop *workshop, const Tasks *tasks, double until_ms, Error *error);

/* Holds the contests of the tasks that have a weight, the heaviest first, and gives each a share of
 * the time by that weight. A task is given up when it is over `patience` times its default. */
bool hold_contests(const Workshop *workshop, Tasks *tasks, double allowed_ms, double patience,
                   Error *error);
