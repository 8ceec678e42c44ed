/* A recipe made ready to enqueue: its kernels created and their arguments bound, once. */
#pragma once

#include "kernels/recipe/family.h"
#include "kernels/recipe/geometry.h"
#include "kernels/runtime/storage.h"

typedef struct {
    cl_kernel kernel;
    Geometry geometry;
} BoundLaunch;

typedef struct {
    Device *device;
    BoundLaunch *launches;
    int launch_count;
    Summation summation;
} BoundRecipe;

bool recipe_bind(Storage *storage, const Site *site, const Recipe *recipe, GroupShape shape,
                 BoundRecipe *ret, Error *error);

/* Builds and binds a variant's recipe. A chain stops after step `link`; pass the site's `lead` for
 * the whole chain. */
bool variant_bind(Storage *storage, const Site *site, const Variant *variant, int link,
                  GroupShape shape, BoundRecipe *ret, Error *error);
void bound_done(BoundRecipe *bound);

/* Runs one work-group of each launch, to learn early whether the driver refuses it. */
bool bound_try(const BoundRecipe *bound, Error *error);

int bound_enqueue_count(const BoundRecipe *bound);

/* The events at the two ends of some launches. */
typedef struct {
    cl_event first, last;
} Span;

enum { MARK_FIRST = 1, MARK_LAST = 2, MARK_BOTH = 3 };

/* Enqueues the launches, and puts the events that `marks` asks for in `span`. */
bool bound_enqueue(const BoundRecipe *bound, int marks, Span *span, Error *error);

typedef struct {
    cl_ulong start_ns, end_ns; /* both 0 where the clock is missing or makes no sense */
} SpanTime;

/* After device_finish: releases the events, and fails if their commands did. */
bool span_finish(Device *device, Span *span, SpanTime *ret, Error *error);

/* The span's length, or NAN if that is implausibly short or longer than `wall_ms`, the wall time of
 * the same work. */
double span_ms(SpanTime time, double wall_ms);

/* Waits for a run that began at `start_ms`, and gives its time by both clocks. The device's is NAN
 * unless the run was on the profiling queue. */
bool timed_run_finish(Device *device, double start_ms, Span *span, double *ret_wall_ms,
                      double *ret_device_ms, Error *error);

/* Enqueues "ballast", a kernel that only keeps the device busy. `items` is a power of two;
 * `ret_event` may be NULL. */
bool ballast_enqueue(Device *device, size_t items, cl_int rounds, cl_event *ret_event,
                     Error *error);

/* The median of `repeats` runs (at most 16), by the event clock if it can be believed. */
bool bound_time(const BoundRecipe *bound, int repeats, double *ret_ms, Error *error);
