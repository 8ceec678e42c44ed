#include "compare/changes.h"

#include <math.h>
#include <string.h>

#include "compare/difference.h"

/* Of an output's size: what a whole network's rounding can add up to. */
#define F32_DRIFT 1e-3
#define F16_DRIFT 5e-2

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
    /* Under load, since before the job a governor may have it anywhere. */
    "result.conditions.after.memory_mhz",
    "result.generator_version",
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
    /* A job from before a request had some field ran as that field's "auto" does. */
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
    return changes;
}

bool jobs_ran_alike(const json_t *a, const json_t *b)
{
    for (size_t i = 0; WATCHED_FIELDS[i]; i++)
        if (differ_at(a, b, WATCHED_FIELDS[i]))
            return false;
    return !differ_at(a, b, "device") && !differ_at(a, b, "result.workload");
}

bool job_has_plain_timing(const json_t *job)
{
    return strcmp(json_get_string(job, "state"), "done") == 0 &&
           !isnan(job_time(job, "wall_ms").value) &&
           json_is_null(member_at(job, "result.versus")) &&
           json_is_null(member_at(job, "result.sustained"));
}

static double element_count(const json_t *output)
{
    double count = 1;
    size_t axis;
    json_t *size;
    json_array_foreach (json_object_get(output, "shape"), axis, size)
        count *= json_number_value(size);
    return count;
}

static bool statistics_match(const json_t *a, const json_t *b, double drift, double verified_to)
{
    static const char *const names[] = {"min", "max", "mean", "rms", "signature"};
    double largest = fmax(fabs(json_get_number(a, "min", 0)), fabs(json_get_number(a, "max", 0)));
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        double size = i < 2 ? largest : json_get_number(a, "rms", largest);
        double change = json_get_number(b, names[i], NAN) - json_get_number(a, names[i], NAN);
        if (!(fabs(change) <= drift * size + verified_to))
            return false;
    }
    return true;
}

/* How far the outputs were found to be from the reference's, which matters where they cancel. */
static double verified_error(const json_t *result)
{
    const json_t *verify = json_object_get(result, "verify");
    bool applies = strcmp(json_get_string(verify, "status"), "passed") == 0 &&
                   strcmp(json_get_string(verify, "method"), "outputs") == 0;
    return applies ? json_get_number(verify, "max_abs_error", 0) : 0;
}

static bool output_matches(const json_t *a, const json_t *b, double verified_to)
{
    if (differ_at(a, b, "dtype") || element_count(a) != element_count(b))
        return false;
    if (!differ_at(a, b, "canonical_sha256"))
        return true;
    const char *dtype = json_get_string(a, "dtype");
    bool half = strcmp(dtype, "f16") == 0;
    return (half || strcmp(dtype, "f32") == 0) &&
           statistics_match(json_object_get(a, "stats"), json_object_get(b, "stats"),
                            half ? F16_DRIFT : F32_DRIFT, verified_to);
}

bool results_match(const json_t *a, const json_t *b)
{
    const json_t *outputs_a = json_object_get(a, "outputs");
    const json_t *outputs_b = json_object_get(b, "outputs");
    if (json_array_size(outputs_a) != json_array_size(outputs_b))
        return false;
    for (size_t i = 0; i < json_array_size(outputs_a); i++)
        if (!output_matches(json_array_get(outputs_a, i), json_array_get(outputs_b, i),
                            verified_error(a) + verified_error(b)))
            return false;
    return true;
}
