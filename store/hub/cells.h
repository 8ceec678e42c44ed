/* Keeps the fleet's summary: a cell is one device's latest result for one workload. */
#pragma once

#include "store/store.h"

typedef struct {
    const char *board, *device;
    const char *hardware, *driver; /* NULL for a job without a result. Twins share `hardware` */
    const char *workload, *settings;
    const char *name, *request; /* to find and to show the workload by; `request` is JSON text */
    int64_t seq, finished_ms;   /* as its board counts them */
    double median_ms;           /* NAN unless the job is done */
    double bar_ms;              /* it is slower than its twins if their median is below this */
    const char *checksum;       /* NULL unless every device must give the same */
    bool verified, wrong, failed;
} Cell;

/* Only inside a transaction. A result that is older than the cell's changes nothing. */
bool store_put_cell(Store *store, const Cell *cell, int64_t job, Error *error);

/* Takes a board out of the summary, until its next result. Its results stay. */
bool store_forget_board(Store *store, const char *board, Error *error);
