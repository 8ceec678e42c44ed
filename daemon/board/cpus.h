/* Which cores a thread runs on. A launch costs more from a little core than from a big one, so a
 * worker that wandered between them would time two different things. */
#pragma once

#include <sched.h>

#include "daemon/board/sysfs.h"

/* Reads "4-7", "0,2" or "4 5 6 7". */
bool cpu_list_parse(const char *text, cpu_set_t *ret);

/* As "0,4-7"; the caller frees it. */
char *cpu_list_text(const cpu_set_t *cpus);

/* Of the calling thread; the threads that it starts inherit them. */
cpu_set_t cpus_allowed(void);
void cpus_allow(const cpu_set_t *cpus);

/* The cores of `allowed` that "big", "little", "all" or a list stands for. Where all cores are
 * alike, each of them is both big and little. */
bool cpus_choose(const char *sysfs_root, const char *choice, const cpu_set_t *allowed,
                 cpu_set_t *ret, Error *error);

/* The cpufreq folder of each cluster. */
Paths cpu_frequency_policies(const char *sysfs_root);
