#include "base/system.h"

#include <string.h>
#include <sys/resource.h>

#include "base/file.h"
#include "base/memory.h"

#define MAX_PROC_FILE_BYTES 65536

/* The least memory.max of the process's control group and those above it, which is how systemd's
 * MemoryMax= and containers limit it. */
static uint64_t control_group_limit(void)
{
    uint64_t least = UINT64_MAX;
    CLEANUP(free) char *groups = NULL;
    Error ignored;
    if (!file_read("/proc/self/cgroup", MAX_PROC_FILE_BYTES, &groups, NULL, &ignored))
        return least;
    char *group = strstr(groups, "0::/");
    if (!group)
        return least;
    group += strlen("0::");
    for (char *end = group + strcspn(group, "\n"); end; end = strrchr(group, '/')) {
        *end = '\0';
        CLEANUP(free) char *path = must_format("/sys/fs/cgroup%s/memory.max", group);
        CLEANUP(free) char *limit = NULL;
        if (file_read(path, MAX_PROC_FILE_BYTES, &limit, NULL, &ignored))
            least = MIN(least, strtoull(limit, NULL, 10) ?: UINT64_MAX);
    }
    return least;
}

static uint64_t resource_limit(int resource)
{
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 ? limit.rlim_cur : UINT64_MAX;
}

uint64_t usable_memory_bytes(void)
{
    uint64_t ram = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    uint64_t caps[] = {control_group_limit(), resource_limit(RLIMIT_AS),
                       resource_limit(RLIMIT_DATA)};
    for (size_t i = 0; i < COUNT_OF(caps); i++)
        ram = MIN(ram, caps[i]);
    return MIN(ram / 4 * 3, (uint64_t)(SIZE_MAX / 2));
}
