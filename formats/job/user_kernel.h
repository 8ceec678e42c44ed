/* A job's `kernel`: a user's own OpenCL source, and the candidates that its lists sweep. */
#pragma once

#include "formats/job/job.h"
#include "kernels/user/candidate.h"

#define MAX_KERNEL_SOURCE_BYTES (256u << 10)
#define MAX_KERNEL_CANDIDATES 64

/* Fails, naming the config's key, if either side of the job has a kernel and none is allowed. */
bool user_kernel_check_allowed(const Job *job, bool allowed, Error *error);

/* Likewise if it has one, and the device with this id is not OpenCL's. */
bool user_kernel_check_device(const Job *job, const char *device, Error *error);

/* Reads the source, and lists the candidates for the job's graph. It opens `files`. Call
 * user_kernel_done even after a failure. */
bool user_kernel_read(const Job *job, const json_t *files, const Graph *graph, UserKernel *ret,
                      Error *error);
void user_kernel_done(UserKernel *kernel);

static inline void user_kernel_done_at_exit(UserKernel *kernel)
{
    user_kernel_done(kernel);
}

json_t *user_kernel_schema(const Field *field);
