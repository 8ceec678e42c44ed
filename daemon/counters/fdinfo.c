/* The totals that Panfrost and Panthor keep for each client, in /proc/self/fdinfo. */
#include <fcntl.h>
#include <math.h>
#include <string.h>

#include "daemon/board/sysfs.h"
#include "daemon/counters/source.h"

#define PROFILING_OFF(driver, value)                                                               \
    driver " counts nothing until root writes " value " to /sys/bus/platform/drivers/" driver      \
           "/*/profiling"

typedef struct {
    const char *name, *if_silent;
} Driver;

static const Driver DRIVERS[] = {
    {"panfrost", PROFILING_OFF("panfrost", "1")},
    {"panthor", PROFILING_OFF("panthor", "3")},
};

typedef struct {
    const Driver *driver; /* NULL for any other descriptor */
    double id;
    double cycles, busy_ns; /* over all engines; NAN where there is no such line */
} Client;

typedef struct {
    CounterSource base;
    Paths files;            /* one for each client */
    double cycles, busy_ns; /* at the last reading */
} FdinfoSource;

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static void add_number(double *total, const char *text)
{
    *total = (isnan(*total) ? 0 : *total) + strtod(text, NULL);
}

static void read_member(Client *client, const char *key, const char *value)
{
    if (strcmp(key, "drm-client-id") == 0)
        add_number(&client->id, value);
    else if (starts_with(key, "drm-cycles-"))
        add_number(&client->cycles, value);
    else if (starts_with(key, "drm-engine-") && !starts_with(key, "drm-engine-capacity-"))
        add_number(&client->busy_ns, value);
    for (size_t i = 0; i < COUNT_OF(DRIVERS); i++)
        if (strcmp(key, "drm-driver") == 0 && strcmp(value, DRIVERS[i].name) == 0)
            client->driver = &DRIVERS[i];
}

static Client read_client(const char *path)
{
    Client client = {NULL, NAN, NAN, NAN};
    char text[4096] = "";
    CLEANUP(close) int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0 || read(file, text, sizeof text - 1) < 0)
        return client;
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        const char *key = strsep(&line, ":");
        if (line)
            read_member(&client, key, line + strspn(line, " \t"));
    }
    return client;
}

static bool read_counts(CounterSource *base, Counts *ret, Error *error)
{
    FdinfoSource *source = (FdinfoSource *)base;
    double cycles = 0, busy_ns = 0;
    for (size_t i = 0; i < source->files.count; i++) {
        Client client = read_client(source->files.paths[i]);
        if (!client.driver)
            return fail(error, ERROR_DEVICE, "the OpenCL driver closed the GPU's device node");
        cycles += client.cycles;
        busy_ns += client.busy_ns;
    }
    for (int kind = 0; kind < COUNT_KINDS; kind++)
        ret->of[kind] = NAN;
    ret->of[BUSY_CYCLES] = cycles - source->cycles;
    ret->of[BUSY_MS] = (busy_ns - source->busy_ns) / 1e6;
    source->cycles = cycles;
    source->busy_ns = busy_ns;
    return true;
}

static void free_source(CounterSource *base)
{
    paths_done(&((FdinfoSource *)base)->files);
    free(base);
}

CounterSource *fdinfo_source_open(void)
{
    FdinfoSource *source = must_calloc(1, sizeof *source);
    source->base = (CounterSource){"fdinfo", NULL, read_counts, free_source};
    Paths all = sysfs_find("/proc/self/fdinfo", "*");
    CLEANUP(free) double *ids = must_calloc(all.count + 1, sizeof *ids);
    for (size_t i = 0; i < all.count; i++) {
        /* A duplicated descriptor shows the same client's totals again. */
        Client client = read_client(all.paths[i]);
        bool is_known = false;
        for (size_t known = 0; known < source->files.count; known++)
            is_known |= ids[known] == client.id;
        if (!client.driver || is_known)
            continue;
        source->base.if_silent = client.driver->if_silent;
        ids[source->files.count] = client.id;
        *APPEND(source->files.paths, source->files.count) = TAKE(all.paths[i]);
    }
    paths_done(&all);
    if (source->files.count > 0)
        return &source->base;
    free_source(&source->base);
    return NULL;
}
