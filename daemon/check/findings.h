/* What the parts of the check share. */
#pragma once

#include <glob.h>

#include "daemon/config.h"
#include "daemon/supervisor/children.h"

typedef enum {
    KERNEL_DRIVER_NONE,
    KERNEL_DRIVER_ARM,  /* kbase, which libmali talks to */
    KERNEL_DRIVER_MESA, /* Panfrost or Panthor, which Rusticl talks to */
} KernelDriver;

typedef struct {
    const Config *config;
    Children *children;
    KernelDriver kernel_driver;
    int problems;
} Check;

PRINTF_LIKE(1) void report_ok(const char *format, ...);
PRINTF_LIKE(1) void report_note(const char *format, ...);
PRINTF_LIKE(3) void report_problem(Check *check, const char *fix, const char *format, ...);

/* The paths under `folder` that match `pattern`, which may hold {a,b}. */
glob_t find_paths(const char *folder, const char *pattern);
static inline void globfree_at_exit(glob_t *paths)
{
    globfree(paths);
}

/* Sends `message`, which it takes over, to a new child, and waits for one answer. */
bool ask_child(const Check *check, const char *role, json_t *message, json_t **ret, Error *error);

/* Sets `kernel_driver`, and checks the device node. */
void check_kernel(Check *check);

/* Looks for the reason why OpenCL does not offer the GPU. */
void check_libraries(Check *check);
