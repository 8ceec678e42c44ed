/* Chooses a program's chains by measurement, once each step has its own variant.
 *
 * Each possible chain is first tuned alone, as a step is. That cannot show the launch overhead that
 * a chain saves, since the host and the device work in parallel. So the best cut (see cut.h) is
 * computed for each of several guesses at that overhead, and these cuts are timed as whole
 * programs, against the program with no chains. */
#pragma once

#include "kernels/tuner/contest.h"
#include "kernels/tuner/cut.h"

/* The share of a program's time that chains, or images, must save to be chosen. */
#define WORTHWHILE_GAIN 0.02

/* The median time of the whole program, by the wall clock. */
bool time_program(const Workshop *workshop, const StepChoice *choices, const Cut *cut,
                  double allowed_ms, double *ret_ms, Error *error);

/* Finds the fastest cut and stores its record under `key`. Call storage_hold_until with `horizons`
 * first. Only a lost device or a cancelled job is an error: after any other failure, the record has
 * no chains and a "failure" member. */
bool race_chains(const Workshop *workshop, const StepChoice *choices, const int *horizons,
                 const char *key, Error *error);
