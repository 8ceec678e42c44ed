/* A test OpenCL driver: PoCL, with whatever faults a test asks for. It has only the unversioned
 * symbols of OpenCL 1.2, as many a libmali does, and also loads as an ICD.
 * tests/support/mock_driver.py describes the settings. Calls must come from one thread. */
#pragma once

#include <CL/cl_icd.h>
#include <jansson.h>
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

extern cl_icd_dispatch pocl; /* PoCL's own functions */

/* Each replaces some of the functions in `table`. */
void override_device_calls(cl_icd_dispatch *table);
void override_buffer_calls(cl_icd_dispatch *table);
void override_program_calls(cl_icd_dispatch *table);
void override_queue_calls(cl_icd_dispatch *table);

/* Borrowed until the next call; NULL if the test has not set it. */
const json_t *setting(const char *name);
int64_t setting_integer(const char *name); /* or 0 */
bool setting_is(const char *name, const char *value);

typedef struct {
    cl_int error; /* what the call must return without doing its work, or CL_SUCCESS */
    bool skip, corrupt, overrun;
} Fault;

/* Applies the first of `faults` that is due for this call; a crash or a hang does not return.
 * `subject` is what its "match" is looked for in, and may be NULL. */
Fault fault_for(const char *call, const char *subject);

/* Shared with the test through a file, in this order. */
typedef struct {
    int64_t launches, builds, live_events, most_live_events, deepest_queue, faults;
    int64_t buffer_bytes, most_buffer_bytes, overruns;
} Counters;
Counters *counters(void);

/* Answers a query the way that every clGet*Info does. */
cl_int answer(const void *value, size_t size, size_t capacity, void *ret, size_t *ret_size);

/* Fails a call that returns an object. */
void *refuse(cl_int error, cl_int *ret_error);

/* A kernel's name and its program's build options; borrowed until the next call. */
const char *kernel_label(cl_kernel kernel);

/* The buffer that a kernel writes, or NULL. */
cl_mem kernel_output(cl_kernel kernel);

/* Writes the first byte past the end of a watched buffer. */
void overrun_buffer(cl_command_queue queue, cl_mem buffer);

/* The smallest of the limits that the test has set on a work-group, or SIZE_MAX. */
size_t work_group_limit(void);

bool path_in_folder(const char *name, char ret[PATH_MAX]);
