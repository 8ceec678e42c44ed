/* A per-step profile of where a run's time goes. It comes from separate runs, because timing each
 * step disturbs the total. */
#pragma once

#include "kernels/plan.h"

typedef struct {
    double time_ms;
    double gap_ms;    /* idle, between the step before and this one */
    double margin_ms; /* half the width of time_ms's 95% interval */
    StepTime typical; /* in the median run */
} StepProfile;

typedef struct {
    StepProfile *steps;
    int step_count;
    int runs;
    bool event_clock;
    double total_ms; /* from the first step's start to the last one's end */
    double wall_ms;
} Profile;

bool profile_take(Plan *plan, double max_seconds, const Cancellation *cancellation, Profile *ret,
                  Error *error);
void profile_done(Profile *profile);

/* {"runs", "clock", "wall_ms", "device_ms", "total_ms", "layers_ms", "gaps_ms"} */
json_t *profile_json(const Profile *profile);

/* Adds a step's time, share and rates to its layer. */
void profile_describe_step(const Profile *profile, const StepProfile *times, Work work,
                           json_t *layer);

/* The median run as a Chrome trace, which Perfetto opens. `layers` has one entry for each node. */
json_t *profile_trace(const Profile *profile, const Program *program, const json_t *layers,
                      const char *device_name);
