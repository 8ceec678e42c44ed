#include "compare/changes.h"

#include <math.h>
#include <string.h>

#include "compare/difference.h"

const char *const WATCHED_FIELDS[] = {
    "result.environment.board",
    "result.environment.kernel",
    "result.environment.device",
    "result.environment.driver",
    "result.environment.fingerprint",
    "result.environment.version",
    "result.environment.kernel_source_hash",
    "result.environment.worker_cpus",
    "result.conditions.before.gpu_governor",
    "result.conditions.before.gpu_limit_mhz",
    "result.conditions.before.cpu_governor",
    "result.conditions.before.cpu_limit_mhz",
    "result.conditions.before.memory_governor",
    "result.conditions.before.memory_limit_mhz",
    /* The memory clock is taken after the job, under load; before it, a governor may have left it
     * at any speed. */
    "result.conditions.after.memory_mhz",
    "result.generator_version",
    "result.runtime.threads",
    "result.runtime.accelerator",
    "result.runtime.options",
    "request.tune",
    "request.conv_method",
    "request.storage",
    "request.variant",
    "request.measure.transfers",
    NULL,
};

static json_t *member_at(const json_t *object, const char *path)
{
    for (;;) {
        size_t length = strcspn(path, ".");
        char key[64] = {0};
        memcpy(key, path, MIN(length, sizeof key - 1));
        json_t *member = json_object_get(object, key);
        if (!member || !path[length])
            return member ? member : json_null();
        object = member;
        path += length + 1;
    }
}

static bool differ_at(const json_t *a, const json_t *b, const char *path)
{
    const json_t *first = member_at(a, path), *second = member_at(b, path);
    /* A job from an older release lacks newer request fields. A missing field counts as "auto". */
    const char *given = json_string_value(json_is_null(first)    ? second
                                          : json_is_null(second) ? first
                                                                 : NULL);
    return !json_equal(first, second) && strcmp(given ?: "", "auto") != 0;
}

json_t *job_changes(const json_t *from, const json_t *to)
{
    json_t *changes = json_array();
    for (size_t i = 0; WATCHED_FIELDS[i]; i++) {
        const char *path = WATCHED_FIELDS[i];
        const char *name = strncmp(path, "result.", 7) == 0 ? path + 7 : path;
        if (differ_at(from, to, path))
            json_array_append_new(changes,
                                  json_pack("{s:s, s:O, s:O}", "field", name, "from",
                                            member_at(from, path), "to", member_at(to, path)));
    }
    const char *file;
    json_t *hash;
    json_object_foreach (json_object_get(to, "files"), file, hash) {
        json_t *earlier = json_object_get(json_object_get(from, "files"), file);
        if (earlier && !json_equal(earlier, hash))
            json_array_append_new(changes, json_pack("{s:s+, s:O, s:O}", "field", "files.", file,
                                                     "from", earlier, "to", hash));
    }
    return changes;
}

bool jobs_ran_alike(const json_t *a, const json_t *b)
{
    for (size_t i = 0; WATCHED_FIELDS[i]; i++)
        if (differ_at(a, b, WATCHED_FIELDS[i]))
            return false;
    return !differ_at(a, b, "device") && !differ_at(a, b, "result.workload");
}

bool job_has_timing(const json_t *job)
{
    return strcmp(json_get_string(job, "state"), "done") == 0 &&
           !isnan(job_time(job, "wall_ms").value);
}

bool job_has_plain_timing(const json_t *job)
{
    return job_has_timing(job) && json_is_null(member_at(job, "result.versus")) &&
           json_is_null(member_at(job, "result.sustained"));
}

json_t *jobs_with_timing(const json_t *jobs)
{
    json_t *timed = json_array(), *job;
    size_t index;
    json_array_foreach (jobs, index, job)
        if (job_has_timing(job))
            json_array_append(timed, job);
    return timed;
}

json_t *job_ids(const json_t *jobs)
{
    json_t *ids = json_array(), *job;
    size_t index;
    json_array_foreach (jobs, index, job)
        json_array_append(ids, json_object_get(job, "id") ?: json_null());
    return ids;
}
