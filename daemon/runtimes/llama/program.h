/* Runs another program, with no shell. It stays in the worker's process group, so the supervisor's
 * time limits end it too. */
#pragma once

#include "base/buffer.h"

typedef struct {
    const char *const *words; /* the program, looked for in PATH, and its arguments; then NULL */

    /* Called several times a second, with its latest line of standard error. Failing kills the
     * program. May be NULL. */
    bool (*watch)(void *context, const char *line, Error *error);
    void *context;
} ProgramCall;

/* Gives its standard output. Unless it exits with 0, the error has the end of its standard error.
 */
bool program_run(const ProgramCall *call, Buffer *ret_output, Error *error);
