/* A worker's life: its start, its jobs, its end, and the next one's start. */
#pragma once

#include "daemon/supervisor/state.h"

/* Makes a slot for each device of the inventory. */
void slots_open(Supervisor *supervisor);

/* For a device that was added to the inventory, within `slot_capacity`. */
void slot_add(Supervisor *supervisor, json_t *device);

bool any_job_runs(const Supervisor *supervisor);

/* Asks every worker to exit, and waits. A job that is cut short gets a Run that requeues it. */
void slots_stop(Supervisor *supervisor);

void slots_free(Supervisor *supervisor);

Slot *slot_find(const Supervisor *supervisor, const char *device); /* or NULL */

/* Acts on its deadline, if that has passed. */
void slot_advance(Slot *slot);
double slot_deadline_ms(const Slot *slot);

/* Hands an idle worker a job that the store has just marked as running. Takes over `order`. */
void slot_begin_job(Slot *slot, int64_t job, char *order, double timeout_s);

/* Tells the worker that its job is no longer wanted. It is killed if it does not stop soon. */
void slot_cancel_job(Slot *slot);

void run_done(Run *run);
