/* A user's source, built with one set of options. */
#pragma once

#include "kernels/runtime/context.h"
#include "kernels/user/candidate.h"

typedef struct {
    char *options;
    cl_program program;
    cl_kernel kernel;
    char *name;
    char *failure; /* NULL if `kernel` can run */
} UserProgram;

/* `arguments` names the `argument_count` buffers that the kernel must take. */
UserProgram user_program_build(Device *device, const UserKernel *kernel, const char *options,
                               int argument_count, const char *arguments);
void user_program_done(Device *device, UserProgram *program);
