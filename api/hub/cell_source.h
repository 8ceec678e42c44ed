/* What the fleet view keeps of a job. */
#pragma once

#include "base/sha256.h"
#include "store/hub/cells.h"

/* The cell borrows from the job, and from the rest of this struct. */
typedef struct {
    Cell cell;
    char *hardware, *settings, *request;
    Digest checksum;
} CellSource;

/* False for a job that has no place in the view. `finished_ms` is left for the caller to set. */
bool cell_from_job(const json_t *job, CellSource *ret);

static inline void cell_source_done_at_exit(CellSource *source)
{
    free(source->hardware);
    free(source->settings);
    free(source->request);
}
