/* A job's `accuracy`: the samples on which its type is compared with f32. */
#pragma once

#include "base/fields.h"

#define MAX_SAMPLE_IMAGES 10000

/* `inputs` and `calibration` are a file's name or a list of images' names, and `classes` is a
 * file's name or a list of numbers. `inputs` is NULL in a job without `accuracy`. */
typedef struct {
    json_t *inputs, *calibration, *classes;
} AccuracyOptions;

extern const FieldType field_accuracy;

/* A name counts as a list of one. */
size_t name_count(const json_t *names);
const char *name_at(const json_t *names, size_t index);

static inline json_t *calibration_samples(const AccuracyOptions *accuracy)
{
    return accuracy->calibration ?: accuracy->inputs;
}
