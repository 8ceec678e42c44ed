/* The samples of an accuracy job. They are read one at a time into the inputs of its f32 graph. */
#pragma once

#include "formats/job/job.h"

typedef struct Dataset Dataset;

/* `names` is the job's accuracy.inputs or accuracy.calibration. Everything is borrowed. */
bool dataset_open(const Job *job, const json_t *files, const json_t *names, Graph *graph,
                  Dataset **ret, Error *error);
void dataset_free(Dataset *dataset);
DEFINE_CLEANUP(Dataset, dataset_free)

int32_t dataset_count(const Dataset *dataset);
bool dataset_has_images(const Dataset *dataset);

/* Whether a sample is one item, which is repeated throughout a larger batch. */
bool dataset_repeats_samples(const Dataset *dataset);

/* Replaces the data of the graph's inputs with the next sample. */
bool dataset_next(Dataset *dataset, Error *error);
