/* The options that stand for fields of a job. The daemon checks their values. */
#pragma once

#include "api/client/command.h"

/* What to compute, its parameters, and how to run it. */
extern const OptionGroup WORKLOAD_OPTIONS, PARAMETER_OPTIONS, KERNEL_OPTIONS, MEASURE_OPTIONS;

#define JOB_OPTION_GROUPS &WORKLOAD_OPTIONS, &PARAMETER_OPTIONS, &KERNEL_OPTIONS, &MEASURE_OPTIONS

/* Sets the fields of all that were given, over what the job has. */
bool job_apply_options(json_t *job, const Invocation *invocation, Error *error);

/* Reads a value as people type it: JSON, numbers as in 1,2 or 1x2, or else text. */
bool value_from_text(const char *text, json_t **ret, Error *error);

/* Splits NAME=VALUE. The caller frees the name. */
bool split_assignment(const Argument *argument, char **ret_name, const char **ret_value,
                      Error *error);
