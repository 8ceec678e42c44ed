/* One line on standard error that is redrawn in place. Only a terminal gets it. */
#pragma once

#include "base/memory.h"

typedef struct {
    bool enabled, drawn;
    double started_ms, drawn_ms;
} Progress;

Progress progress_start(bool quiet);

/* A `total` of 0 is not known, and gives a bar that only shows that time passes. */
PRINTF_LIKE(4)
void progress_show(Progress *progress, double done, double total, const char *format, ...);

/* Wipes the line. It comes back with the next progress_show. */
void progress_clear(Progress *progress);

static inline void progress_clear_at_exit(Progress *progress)
{
    progress_clear(progress);
}
