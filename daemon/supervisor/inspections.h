/* Runs the API's tasks in short-lived children, a few at a time and each with a time limit. */
#pragma once

#include "api/api.h"
#include "daemon/supervisor/children.h"

typedef struct Inspections Inspections;

Inspections *inspections_new(Children *children, double timeout_s);

/* Those that are left fail, as cancelled. */
void inspections_free(Inspections *inspections);

/* Takes over the text of the task. */
void inspections_add(Inspections *inspections, char *task, InspectionDone *done, void *caller);
bool inspections_pending(const Inspections *inspections);

/* Starts and times out what is due, and gives the next deadline. */
double inspections_advance(Inspections *inspections);
