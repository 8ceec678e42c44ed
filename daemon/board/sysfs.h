/* Reading the kernel's one-line files. */
#pragma once

#include "base/json.h"

typedef struct {
    char text[512];
} Line;

/* The first line of `folder`/`name`, or "" if it cannot be read. With no name, `folder` is the
 * file. */
Line sysfs_line(const char *folder, const char *name);

/* The same line as a JSON string, or null. */
json_t *sysfs_text(const char *folder, const char *name);

/* The number that the file starts with, or NAN. */
double sysfs_number(const char *folder, const char *name);

/* The path of a device node, in the folder `dev` beside `sysfs_root`, so that one config key moves
 * both trees. The caller frees it. */
char *device_node_path(const char *sysfs_root, const char *name);

typedef struct {
    char **paths;
    size_t count;
} Paths;

/* What matches `pattern` under `root`, in the order of their numbers: cpu2 before cpu10. */
Paths sysfs_find(const char *root, const char *pattern);
void paths_done(Paths *paths);
