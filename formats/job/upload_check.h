/* Holds stored uploads to their SHA-256, which stands for them in a job's workload key. */
#pragma once

#include <math.h>

#include "base/json.h"

/* How long a file counts as checked while the file system sees no change to it. A card can spoil
 * one unseen, so a plan is built only from files that were read a moment ago. */
#define TRUST_FOR_WARM_JOB_MS INFINITY
#define TRUST_FOR_NEW_PLAN_MS 60000

/* Has `beat` called all through a check, which for a file of gigabytes takes a board minutes. */
void uploads_check_set_heartbeat(void (*beat)(void *context), void *context);

/* `files` is {name: {"path", "sha256"}}. What it has checked is remembered for the whole process,
 * so only one thread may call it. */
bool uploads_check(const json_t *files, double trust_ms, Error *error);
