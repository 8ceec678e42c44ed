/* `ck` jobs: a ck-nntest program and its CK_* variables, run as the native job that they describe
 * on the data that the original draws. */
#pragma once

#include "formats/job/job.h"

/* Completes `job->ck`, makes `job->native`, and gives the job the fields that follow from them. */
bool ck_read(Job *job, Error *error);

/* Replaces the data that the original program draws, unless the job gave its own. */
bool ck_draw_data(const Job *job, Graph *graph, Error *error);

/* What tells the job's data from that of its native job, for the workload's key. */
json_t *ck_data_source(const Job *job);

json_t *ck_schema(const Field *field);
