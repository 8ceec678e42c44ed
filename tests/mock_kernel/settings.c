#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/mock_kernel/mock_kernel.h"

static json_t *settings;

static FILE *open_in_folder(const char *name)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", getenv("NNBENCH_MOCK_FOLDER") ?: ".", name);
    FILE *file = fopen(path, "re");
    if (!file)
        abort();
    return file;
}

void settings_load(void)
{
    FILE *file = open_in_folder("kernel.json");
    json_decref(settings);
    settings = json_loadf(file, 0, NULL);
    fclose(file);
}

json_t *setting(const char *name)
{
    return json_object_get(settings, name);
}

uint64_t number_setting(const char *name)
{
    const char *text = json_string_value(setting(name));
    return text ? strtoull(text, NULL, 0) : (uint64_t)json_integer_value(setting(name));
}

bool text_setting_is(const char *name, const char *text)
{
    return strcmp(json_string_value(setting(name)) ?: "", text) == 0;
}

/* The first of the mock OpenCL driver's counters. */
uint64_t launches_so_far(void)
{
    FILE *file = open_in_folder("counters");
    uint64_t launches;
    if (fread(&launches, sizeof launches, 1, file) != 1)
        abort();
    fclose(file);
    return launches;
}
