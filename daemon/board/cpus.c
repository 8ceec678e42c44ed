#include "daemon/board/cpus.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

/* Cores of one design are binned a few percent apart. */
#define ALIKE_SPEED_RATIO 0.85

bool cpu_list_parse(const char *text, cpu_set_t *ret)
{
    CPU_ZERO(ret);
    while (*(text += strspn(text, ", "))) {
        if (!isdigit((unsigned char)*text))
            return false;
        char *end;
        long first = strtol(text, &end, 10), last = first;
        if (*end == '-')
            last = strtol(end + 1, &end, 10);
        if (last < first || last >= CPU_SETSIZE)
            return false;
        for (long cpu = first; cpu <= last; cpu++)
            CPU_SET(cpu, ret);
        text = end;
    }
    return CPU_COUNT(ret) > 0;
}

char *cpu_list_text(const cpu_set_t *cpus)
{
    size_t size = (size_t)CPU_COUNT(cpus) * sizeof "1023," + 1, used = 0;
    char *text = must_calloc(size, 1);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (!CPU_ISSET(cpu, cpus))
            continue;
        int first = cpu;
        while (cpu + 1 < CPU_SETSIZE && CPU_ISSET(cpu + 1, cpus))
            cpu++;
        used += snprintf(text + used, size - used, "%s%d", used ? "," : "", first);
        if (cpu > first)
            used += snprintf(text + used, size - used, "-%d", cpu);
    }
    return text;
}

cpu_set_t cpus_allowed(void)
{
    cpu_set_t cpus;
    if (sched_getaffinity(0, sizeof cpus, &cpus) < 0)
        memset(&cpus, 0xff, sizeof cpus);
    return cpus;
}

void cpus_allow(const cpu_set_t *cpus)
{
    /* Where it is refused, `environment` shows the cores that the worker has instead. */
    (void)sched_setaffinity(0, sizeof *cpus, cpus);
}

static double core_speed(const char *sysfs_root, int cpu)
{
    CLEANUP(free) char *folder = must_format("%s/devices/system/cpu/cpu%d", sysfs_root, cpu);
    double capacity = sysfs_number(folder, "cpu_capacity");
    return isnan(capacity) ? sysfs_number(folder, "cpufreq/cpuinfo_max_freq") : capacity;
}

static cpu_set_t cores_of_size(const char *sysfs_root, const cpu_set_t *allowed, bool big)
{
    double speeds[CPU_SETSIZE], slowest = NAN, fastest = NAN;
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        speeds[cpu] = CPU_ISSET(cpu, allowed) ? core_speed(sysfs_root, cpu) : NAN;
        slowest = fmin(slowest, speeds[cpu]);
        fastest = fmax(fastest, speeds[cpu]);
    }
    if (isnan(fastest) || slowest >= ALIKE_SPEED_RATIO * fastest)
        return *allowed;

    cpu_set_t chosen;
    CPU_ZERO(&chosen);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (!isnan(speeds[cpu]) && (speeds[cpu] > (slowest + fastest) / 2) == big)
            CPU_SET(cpu, &chosen);
    return chosen;
}

bool cpus_choose(const char *sysfs_root, const char *choice, const cpu_set_t *allowed,
                 cpu_set_t *ret, Error *error)
{
    cpu_set_t chosen = *allowed;
    bool big = strcmp(choice, "big") == 0;
    if (big || strcmp(choice, "little") == 0)
        chosen = cores_of_size(sysfs_root, allowed, big);
    else if (strcmp(choice, "all") != 0 && !cpu_list_parse(choice, &chosen))
        return fail(error, ERROR_INVALID,
                    "worker_cpus is \"%s\", but must be big, little, all or a list such as 4-7",
                    choice);
    CPU_AND(&chosen, &chosen, allowed);
    if (CPU_COUNT(&chosen) == 0) {
        CLEANUP(free) char *available = cpu_list_text(allowed);
        return fail(error, ERROR_INVALID, "worker_cpus is %s, but the daemon may only use cores %s",
                    choice, available);
    }
    *ret = chosen;
    return true;
}

Paths cpu_frequency_policies(const char *sysfs_root)
{
    Paths policies = sysfs_find(sysfs_root, "devices/system/cpu/cpufreq/policy*");
    return policies.count > 0 ? policies
                              : sysfs_find(sysfs_root, "devices/system/cpu/cpu[0-9]*/cpufreq");
}
