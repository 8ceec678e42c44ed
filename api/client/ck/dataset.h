/* ck-nntest's dataset folders. In one, .cm/meta.json lists the shapes under "dataset_files" and has
 * a tag such as "tensor-conv". Each shape NAME has its variables in NAME.json. */
#pragma once

#include "api/client/command.h"

/* Appends a `ck` job for each shape, for the program that --program or else the tags name. */
bool ck_dataset_add_jobs(const char *folder, const Invocation *invocation, json_t *jobs,
                         Error *error);

/* A `ck` job. `stem` is the path of its shape, without an extension, or NULL. */
json_t *ck_job(const char *program, json_t *variables, const char *stem);

/* Whether the program's name starts with `name`. */
bool ck_is_program(const char *program, const char *name);

double ck_variable(const json_t *variables, const char *name, double fallback);
