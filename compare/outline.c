/* The parts of a job that a comparison of many reads. */
#include <string.h>

#include "compare/changes.h"
#include "compare/compare.h"
#include "compare/groups.h"

/* Dotted paths to keep. A path applies to every element of an array on its way. One that ends in a
 * dot keeps the object but none of its members. */
static const char *const MEASURED_FIELDS[] = {
    "id",
    "state",
    "board",
    "device",
    "workload",
    "files",
    "request.budget_ms",
    "result.workload",
    "result.versus.",
    "result.sustained.",
    "result.environment.device_type",
    "result.timing.runs",
    "result.timing.wall_ms.median",
    "result.timing.wall_ms.ci95",
    "result.timing.wall_ms.p90",
    "result.llm.prefill.tokens_per_s",
    "result.llm.prefill.ci95",
    "result.llm.prefill.runs",
    "result.llm.decode.tokens_per_s",
    "result.llm.decode.ci95",
    "result.llm.decode.runs",
    "result.verify.status",
    "result.verify.method",
    "result.verify.max_abs_error",
    "result.outputs.name",
    "result.outputs.dtype",
    "result.outputs.scale",
    "result.outputs.zero_point",
    "result.outputs.slices",
    "result.outputs.shape",
    "result.outputs.canonical_sha256",
    "result.outputs.stats",
    NULL,
};

static const char *const HISTORY_FIELDS[] = {
    "finished_at",
    "result.timing.device_ms.median",
    NULL,
};

static void copy_path(const json_t *from, json_t *to, const char *path)
{
    for (size_t i = 0; i < json_array_size(from); i++) {
        if (i == json_array_size(to))
            json_array_append_new(to, json_object());
        copy_path(json_array_get(from, i), json_array_get(to, i), path);
    }
    size_t length = strcspn(path, ".");
    json_t *member = json_object_getn(from, path, length);
    if (member && !path[length]) {
        json_object_set(to, path, member);
    } else if (json_is_object(member) || json_is_array(member)) {
        if (!json_object_getn(to, path, length))
            json_object_setn_new(to, path, length,
                                 json_is_array(member) ? json_array() : json_object());
        copy_path(member, json_object_getn(to, path, length), path + length + 1);
    }
}

static void copy_paths(const json_t *from, json_t *to, const char *const *paths)
{
    for (; *paths; paths++)
        copy_path(from, to, *paths);
}

json_t *compare_outline(const json_t *job, bool for_history)
{
    json_t *outline = json_object();
    copy_paths(job, outline, MEASURED_FIELDS);
    copy_paths(job, outline, WATCHED_FIELDS);
    if (for_history)
        copy_paths(job, outline, HISTORY_FIELDS);
    CLEANUP(free) char *name_key = job_name_key(job);
    json_object_set_new(outline, "name_key", json_string(name_key));
    return outline;
}
