#include "formats/job/suite.h"

#include <string.h>

#include "formats/job/layers_of.h"
#include "formats/job/request.h"

#define MAX_PATH_BYTES 256
#define MAX_NAME_BYTES 200

typedef struct {
    json_t *jobs, *job, *layers_of, *sweep;
    const char *name, *op;
    int32_t repeat;
    bool dry_run;
} Suite;

static json_t *jobs_schema(const Field *field)
{
    return json_pack("{s:s,s:o,s:i,s:i}", "type", "array", "items", any_object_schema(field),
                     "minItems", 1, "maxItems", MAX_SUITE_JOBS);
}

static json_t *sweep_schema(const Field *field)
{
    (void)field;
    return json_pack("{s:s,s:{s:s,s:i}}", "type", "object", "additionalProperties", "type", "array",
                     "minItems", 1);
}

static const Field SUITE_FIELDS[] = {
    {"name", &field_string, offsetof(Suite, name), "What lists and reports call the suite."},
    {"jobs", JSON_WITH_SCHEMA(jobs_schema), offsetof(Suite, jobs),
     "A list of jobs. Give one of jobs, job and layers_of."},
    {"job", JSON_WITH_SCHEMA(any_object_schema), offsetof(Suite, job),
     "One job, to sweep or repeat."},
    {"layers_of", JSON_WITH_SCHEMA(any_object_schema), offsetof(Suite, layers_of),
     "A job for a network, whose distinct layers become operator jobs."},
    {"op", &field_string, offsetof(Suite, op), "With layers_of: only this operator's layers."},
    {"sweep", JSON_WITH_SCHEMA(sweep_schema), offsetof(Suite, sweep),
     "Lists of values by dotted path, such as params.stride. Every combination is run."},
    {"repeat", &field_int, offsetof(Suite, repeat), "Runs the whole list this many times.", "1",
     .min = 1, .max = MAX_SUITE_JOBS},
    {"dry_run", &field_bool, offsetof(Suite, dry_run), "List the jobs, and store nothing.",
     "false"},
    {NULL},
};

json_t *suite_schema(void)
{
    json_t *schema = fields_schema(SUITE_FIELDS);
    json_object_set_new(schema, "oneOf",
                        json_pack("[{s:[s]},{s:[s]},{s:[s]}]", "required", "jobs", "required",
                                  "job", "required", "layers_of"));
    return schema;
}

json_t *suite_file_names(const json_t *suite)
{
    json_t *names = json_object();
    CLEANUP(job_free) Job *network = NULL;
    Error ignored; /* suite_expand reports it */
    if (!job_parse(json_object_get(suite, "layers_of"), &network, &ignored))
        return names;
    CLEANUP(json_decref) json_t *own = job_file_names(network);
    const char *name;
    json_t *pointer;
    json_object_foreach (own, name, pointer)
        json_object_set_new(names, name, json_sprintf("/layers_of%s", json_string_value(pointer)));
    return names;
}

static bool base_jobs(const Suite *suite, const json_t *files, json_t **ret, Error *error)
{
    if (!!suite->jobs + !!suite->job + !!suite->layers_of != 1)
        return fail(error, ERROR_INVALID, "a suite has exactly one of jobs, job and layers_of");
    if (suite->layers_of)
        return layers_of(suite->layers_of, suite->op, files, ret, error);
    if (suite->op)
        return fail_at(error, ERROR_INVALID, "/op", "op picks among layers_of, which is not given");
    if (suite->jobs && !json_array_size(suite->jobs))
        return fail_at(error, ERROR_INVALID, "/jobs", "jobs: expected a list of jobs, got %s",
                       value_text(suite->jobs).text);
    *ret = suite->jobs ? json_incref(suite->jobs) : json_pack("[O]", suite->job);
    return true;
}

static json_t *origin_of(const Suite *suite, size_t index)
{
    if (suite->jobs)
        return json_sprintf("/jobs/%zu", index);
    return json_string(suite->job ? "/job" : "/layers_of");
}

/* A tensor's name may have dots, so the longest key that `parent` has is taken whole. */
static size_t first_key_length(const json_t *parent, const char *path)
{
    for (size_t length = strlen(path); length > 0; length--)
        if ((!path[length] || path[length] == '.') && json_object_getn(parent, path, length))
            return length;
    return strcspn(path, ".");
}

/* A copy of `parent` with `value` at a dotted path. All that lies off the path is shared. */
static bool with_value(json_t *parent, const char *path, json_t *value, json_t **ret, Error *error)
{
    size_t length = first_key_length(parent, path);
    CLEANUP(free) char *key = must_format("%.*s", (int)length, path);
    bool is_list = json_is_array(parent);
    if (!length)
        return fail(error, ERROR_INVALID, "the path has an empty part");
    if (parent && !json_is_null(parent) && !is_list && !json_is_object(parent))
        return fail(error, ERROR_INVALID, "%s has no member \"%s\"", value_text(parent).text, key);
    size_t index = strtoul(key, NULL, 10);
    if (is_list && (strspn(key, "0123456789") != length || index >= json_array_size(parent)))
        return fail(error, ERROR_INVALID, "%s has no element \"%s\"", value_text(parent).text, key);

    json_t *child = is_list ? json_array_get(parent, index) : json_object_get(parent, key);
    if (!path[length])
        child = json_incref(value);
    else if (!with_value(child, path + length + 1, value, &child, error))
        return false;
    *ret = is_list || json_is_object(parent) ? json_copy(parent) : json_object();
    if (is_list)
        json_array_set_new(*ret, index, child);
    else
        json_object_set_new(*ret, key, child);
    return true;
}

static bool fail_in_sweep(const char *path, Error *error)
{
    error_prefix(error, "sweep of %.100s", path);
    error_nest_key(error, path);
    return fail_under(error, "/sweep");
}

static bool count_points(json_t *sweep, double *ret, Error *error)
{
    if (sweep && !json_is_object(sweep))
        return fail_at(error, ERROR_INVALID, "/sweep", "sweep: expected an object of lists, got %s",
                       value_text(sweep).text);
    if (json_object_size(sweep) > MAX_SWEEP_PATHS)
        return fail_at(error, ERROR_INVALID, "/sweep", "%zu paths are more than the limit of %d",
                       json_object_size(sweep), MAX_SWEEP_PATHS);
    *ret = 1;
    const char *path;
    json_t *values;
    json_object_foreach (sweep, path, values) {
        *ret *= (double)json_array_size(values);
        if (!json_array_size(values))
            error_set(error, ERROR_INVALID, "", "expected a list of one or more values, got %s",
                      value_text(values).text);
        else if (strlen(path) > MAX_PATH_BYTES)
            error_set(error, ERROR_INVALID, "", "the path is over %d bytes long", MAX_PATH_BYTES);
        else
            continue;
        return fail_in_sweep(path, error);
    }
    return true;
}

/* Point `point` of `count`; the first path changes slowest. */
static size_t value_index(const json_t *values, size_t *point, size_t *count)
{
    *count /= json_array_size(values);
    size_t index = *point / *count;
    *point %= *count;
    return index;
}

static bool swept_job(const Suite *suite, json_t *base, size_t point, size_t count, json_t **ret,
                      Error *error)
{
    CLEANUP(json_decref) json_t *job = json_copy(base);
    const char *path;
    json_t *values;
    json_object_foreach (suite->sweep, path, values) {
        json_t *value = json_array_get(values, value_index(values, &point, &count)), *changed;
        if (suite->layers_of && strcmp(path, "layout") == 0)
            layer_job_change_layout(job, value);
        if (!with_value(job, path, value, &changed, error))
            return fail_in_sweep(path, error);
        json_decref(job);
        job = changed;
    }
    *ret = TAKE(job);
    return true;
}

static bool path_leads_to(const char *path, const char *pointer)
{
    for (; (*pointer == '/' || *pointer == '.') && *path; path += *path == '.') {
        size_t length = strcspn(path, ".");
        if (strncmp(pointer + 1, path, length) != 0)
            return false;
        pointer += length + 1;
        path += length;
    }
    return !*path && (!*pointer || *pointer == '/');
}

/* A bad value is blamed on the sweep here; later it would be blamed on a field of the job that
 * the user never wrote. */
static bool check_swept_values(const Suite *suite, const json_t *body, size_t point, size_t count,
                               Error *error)
{
    CLEANUP(job_free) Job *job = NULL;
    if (!json_object_size(suite->sweep) || job_parse(body, &job, error))
        return true;
    const char *path;
    json_t *values;
    json_object_foreach (suite->sweep, path, values) {
        size_t index = value_index(values, &point, &count);
        if (path_leads_to(path, error->pointer)) {
            error->pointer[0] = '\0';
            error_nest(error, "/%zu", index);
            return fail_in_sweep(path, error);
        }
    }
    return true;
}

static int count_bytes(const char *text, size_t size, void *total)
{
    (void)text;
    *(double *)total += (double)size;
    return 0;
}

static bool expand_round(const Suite *suite, json_t *bases, size_t points, json_t *jobs,
                         Error *error)
{
    double bytes = 0;
    size_t index;
    json_t *base;
    json_array_foreach (bases, index, base) {
        CLEANUP(json_decref) json_t *origin = origin_of(suite, index);
        if (!json_is_object(base))
            return fail_at(error, ERROR_INVALID, json_string_value(origin),
                           "a job is a JSON object, got %s", value_text(base).text);
        for (size_t point = 0; point < points; point++) {
            json_t *job = NULL;
            if (!swept_job(suite, base, point, points, &job, error))
                return false;
            json_array_append_new(jobs, json_pack("{s:o,s:O}", "job", job, "pointer", origin));
            json_dump_callback(job, count_bytes, &bytes, JSON_COMPACT);
            if (bytes * suite->repeat > MAX_SUITE_BYTES)
                return fail(error, ERROR_TOO_LARGE,
                            "the suite's jobs come to more than the limit of %d bytes; upload "
                            "their values as files",
                            MAX_SUITE_BYTES);
            if (index == 0 && !check_swept_values(suite, job, point, points, error))
                return false;
        }
    }
    return true;
}

bool suite_expand(const json_t *suite, const json_t *files, json_t **ret_jobs, bool *ret_dry_run,
                  Error *error)
{
    if (!json_is_object(suite))
        return fail(error, ERROR_INVALID, "a suite is a JSON object, got %s",
                    value_text(suite).text);
    Suite read = {0};
    double points;
    CLEANUP(json_decref) json_t *bases = NULL;
    if (!fields_read(SUITE_FIELDS, suite, &read, error) ||
        !count_points(read.sweep, &points, error) || !base_jobs(&read, files, &bases, error))
        return false;
    if (read.name && strlen(read.name) > MAX_NAME_BYTES)
        return fail_at(error, ERROR_INVALID, "/name", "name: %zu bytes are over the limit of %d",
                       strlen(read.name), MAX_NAME_BYTES);
    double total = points * (double)json_array_size(bases) * read.repeat;
    if (total > MAX_SUITE_JOBS)
        return fail(error, ERROR_TOO_LARGE, "the suite has %.15g jobs, and the limit is %d", total,
                    MAX_SUITE_JOBS);

    CLEANUP(json_decref) json_t *round = json_array();
    if (!expand_round(&read, bases, (size_t)points, round, error))
        return false;
    *ret_jobs = json_array();
    for (int32_t i = 0; i < read.repeat; i++)
        json_array_extend(*ret_jobs, round);
    *ret_dry_run = read.dry_run;
    return true;
}
