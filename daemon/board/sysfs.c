#include "daemon/board/sysfs.h"

#include <fcntl.h>
#include <glob.h>
#include <libgen.h>
#include <math.h>
#include <string.h>

Line sysfs_line(const char *folder, const char *name)
{
    Line line = {{0}};
    CLEANUP(free) char *path = name ? must_format("%s/%s", folder, name) : must_strdup(folder);
    CLEANUP(close) int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file >= 0 && read(file, line.text, sizeof line.text - 1) > 0)
        line.text[strcspn(line.text, "\r\n")] = '\0';
    return line;
}

json_t *sysfs_text(const char *folder, const char *name)
{
    Line line = sysfs_line(folder, name);
    return json_text(line.text[0] ? line.text : NULL);
}

double sysfs_number(const char *folder, const char *name)
{
    Line line = sysfs_line(folder, name);
    char *end;
    double number = strtod(line.text, &end);
    return end > line.text && isfinite(number) ? number : NAN;
}

char *device_node_path(const char *sysfs_root, const char *name)
{
    CLEANUP(free) char *copy = must_strdup(sysfs_root);
    const char *parent = dirname(copy);
    return must_format("%s/dev/%s", strcmp(parent, "/") ? parent : "", name);
}

static char *glob_escape(const char *text)
{
    char *escaped = must_calloc(2 * strlen(text) + 1, 1), *next = escaped;
    for (; *text; text++) {
        if (strchr("*?[\\", *text))
            *next++ = '\\';
        *next++ = *text;
    }
    return escaped;
}

static int compare_paths(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

Paths sysfs_find(const char *root, const char *pattern)
{
    CLEANUP(free) char *escaped_root = glob_escape(root);
    CLEANUP(free) char *whole = must_format("%s/%s", escaped_root, pattern);
    Paths found = {0};
    glob_t matches = {0};
    if (glob(whole, GLOB_NOSORT, NULL, &matches) == 0)
        for (size_t i = 0; i < matches.gl_pathc; i++)
            *APPEND(found.paths, found.count) = must_strdup(matches.gl_pathv[i]);
    globfree(&matches);
    if (found.count > 1)
        qsort(found.paths, found.count, sizeof *found.paths, compare_paths);
    return found;
}

void paths_done(Paths *paths)
{
    for (size_t i = 0; i < paths->count; i++)
        free(paths->paths[i]);
    free(paths->paths);
    *paths = (Paths){0};
}
