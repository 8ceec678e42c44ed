/* A recipe made ready to enqueue: its kernels created and their arguments bound, once. */
#pragma once

#include "kernels/family.h"
#include "kernels/plan/geometry.h"
#include "kernels/plan/storage.h"

typedef struct {
    cl_kernel kernel;
    Geometry geometry;
} BoundLaunch;

typedef struct {
    Device *device;
    BoundLaunch *launches;
    int launch_count;
} Step;

bool step_bind(Storage *storage, const Site *site, const Recipe *recipe, GroupShape shape,
               Step *ret, Error *error);
bool variant_bind(Storage *storage, const Site *site, const Variant *variant, GroupShape shape,
                  Step *ret, Error *error);

/* A chain as far as one of its links; see chain_recipe_until. */
bool variant_bind_link(Storage *storage, const Site *site, const Variant *variant, int link,
                       Step *ret, Error *error);
void step_done(Step *step);

/* Runs one work-group of each launch, to learn early whether the driver refuses it. */
bool step_try(const Step *step, Error *error);

int step_enqueue_count(const Step *step);

/* The events at the two ends of some launches. */
typedef struct {
    cl_event first, last;
} Span;

enum { MARK_FIRST = 1, MARK_LAST = 2, MARK_BOTH = 3 };

/* Enqueues the step, and puts the events that `marks` asks for in `span`. */
bool step_enqueue(const Step *step, int marks, Span *span, Error *error);

typedef struct {
    cl_ulong start_ns, end_ns; /* both 0 where the clock is missing or makes no sense */
} SpanTime;

/* After device_finish: releases the events, and fails if their commands did. */
bool span_finish(Device *device, Span *span, SpanTime *ret, Error *error);

/* NAN unless the span is plausible for something that took `wall_ms` from outside. */
double span_ms(SpanTime time, double wall_ms);

/* The median of `repeats` runs (at most 16), by the event clock if it can be believed. */
bool step_time(const Step *step, int repeats, double *ret_ms, Error *error);
