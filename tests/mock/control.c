/* The test's settings and the counters, both in the folder that NNBENCH_MOCK_FOLDER names. Without
 * a folder, NNBENCH_MOCK holds the settings themselves. */
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/mock/mock.h"

bool path_in_folder(const char *name, char ret[PATH_MAX])
{
    const char *folder = getenv("NNBENCH_MOCK_FOLDER");
    return folder && snprintf(ret, PATH_MAX, "%s/%s", folder, name) < PATH_MAX;
}

static json_t *settings(void)
{
    static json_t *current;
    static struct stat loaded;
    char path[PATH_MAX];
    struct stat now;
    if (!path_in_folder("settings.json", path) || stat(path, &now) < 0) {
        const char *text = getenv("NNBENCH_MOCK");
        if (!current && text)
            current = json_loads(text, 0, NULL);
    } else if (now.st_ino != loaded.st_ino || now.st_mtime != loaded.st_mtime ||
               now.st_mtim.tv_nsec != loaded.st_mtim.tv_nsec) {
        json_decref(current);
        current = json_load_file(path, 0, NULL);
        loaded = now;
    }
    return current;
}

const json_t *setting(const char *name)
{
    return json_object_get(settings(), name);
}

int64_t setting_integer(const char *name)
{
    return json_integer_value(setting(name));
}

static bool text_is(const json_t *text, const char *value)
{
    return json_is_string(text) && strcmp(json_string_value(text), value) == 0;
}

bool setting_is(const char *name, const char *value)
{
    return text_is(setting(name), value);
}

static int64_t member_or(const json_t *object, const char *name, int64_t fallback)
{
    const json_t *member = json_object_get(object, name);
    return member ? json_integer_value(member) : fallback;
}

/* A rule counts its calls in itself, so new settings start afresh. */
static bool is_due(json_t *rule, const char *call, const char *subject)
{
    const char *match = json_string_value(json_object_get(rule, "match"));
    if (!text_is(json_object_get(rule, "call"), call) ||
        (match && !(subject && strstr(subject, match))))
        return false;
    int64_t seen = member_or(rule, "seen", 0), after = member_or(rule, "after", 0);
    json_object_set_new(rule, "seen", json_integer(seen + 1));
    return seen >= after && seen - after < member_or(rule, "times", INT64_MAX);
}

Fault fault_for(const char *call, const char *subject)
{
    size_t index;
    json_t *rule;
    const json_t *rules = setting("faults");
    json_array_foreach (rules, index, rule) {
        if (!is_due(rule, call, subject))
            continue;
        counters()->faults++;
        const json_t *action = json_object_get(rule, "action");
        if (text_is(action, "crash")) {
            signal(SIGSEGV, SIG_DFL); /* past the sanitizers' and LLVM's handlers */
            raise(SIGSEGV);
        }
        while (text_is(action, "hang"))
            pause();
        Fault fault = {.skip = text_is(action, "skip"),
                       .corrupt = text_is(action, "corrupt"),
                       .overrun = text_is(action, "overrun")};
        if (!fault.skip && !fault.corrupt && !fault.overrun)
            fault.error = (cl_int)member_or(rule, "error", CL_OUT_OF_RESOURCES);
        return fault;
    }
    return (Fault){CL_SUCCESS};
}

Counters *counters(void)
{
    static Counters unshared, *mapped;
    if (mapped)
        return mapped;
    mapped = &unshared;
    char path[PATH_MAX];
    int file = path_in_folder("counters", path) ? open(path, O_RDWR | O_CLOEXEC) : -1;
    if (file >= 0) {
        void *memory = mmap(NULL, sizeof *mapped, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
        mapped = memory == MAP_FAILED ? mapped : memory;
        close(file);
    }
    return mapped;
}

cl_int answer(const void *value, size_t size, size_t capacity, void *ret, size_t *ret_size)
{
    if (ret && capacity < size)
        return CL_INVALID_VALUE;
    if (ret)
        memcpy(ret, value, size);
    if (ret_size)
        *ret_size = size;
    return CL_SUCCESS;
}

void *refuse(cl_int error, cl_int *ret_error)
{
    if (ret_error)
        *ret_error = error;
    return NULL;
}
