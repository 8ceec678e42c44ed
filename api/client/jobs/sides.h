/* The two sides of a comparison. Each is a job or suite of the daemon's, or a file that
 * "nnbench show" wrote. */
#pragma once

#include "api/client/jobs/follow.h"

typedef struct {
    const char *path; /* NULL if it is the daemon's */
    json_t *document;
    json_t *jobs; /* oldest first; for a job, only itself */
} ComparedSide;

/* Start from {0}. */
typedef struct {
    Kind kind;
    ComparedSide a, b;
} Sides;

/* Reads the first two operands, and waits for what has not ended. A file settles the kind. */
bool sides_load(Client *client, const Invocation *invocation, Sides *sides, Error *error);

/* Gives what GET /v1/compare does. Fails with ERROR_CONFLICT if a side has no timing. */
bool sides_compare(Client *client, const Sides *sides, json_t **ret, Error *error);

void sides_done(Sides *sides);

static inline void sides_done_at_exit(Sides *sides)
{
    sides_done(sides);
}
