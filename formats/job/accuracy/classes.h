/* The scores in a job's first output, and the true classes that they are held against. */
#pragma once

#include "formats/job/accuracy/dataset.h"

/* How many scores the first output has for each item of the batch; 0 if it is no list of scores. */
int32_t score_count(const Graph *graph);

/* One class for each sample, for the caller to free; NULL if the job gives none. */
bool classes_read(const Job *job, const json_t *files, const Graph *graph, const Dataset *dataset,
                  int32_t **ret, Error *error);
