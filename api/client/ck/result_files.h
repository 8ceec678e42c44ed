/* The files that a ck-nntest program leaves in its working folder, for CK's scripts to read. */
#pragma once

#include "base/buffer.h"
#include "base/json.h"

/* A network's program leaves only its timers. */
bool ck_dumps_output(const char *program);

/* CK ignores a program's exit code, so it would take an earlier run's files for a failed one's. */
bool ck_remove_files(Error *error);

/* `output` is the job's output tensor, if its program dumps one. */
bool ck_write_files(const json_t *job, const Buffer *output, Error *error);
