#include "tests/unit/job/job_support.h"

#include <string.h>

json_t *quoted_json(const char *text)
{
    CLEANUP(free) char *copy = must_strdup(text);
    for (char *quote = copy; (quote = strchr(quote, '\''));)
        *quote = '"';
    json_error_t problem;
    json_t *value = json_loads(copy, JSON_DECODE_ANY, &problem);
    if (!value)
        print_error("%s: %s\n", text, problem.text);
    assert_non_null(value);
    return value;
}

Job *job_built_from(const json_t *body, BuildDepth depth, Graph **ret_graph)
{
    Job *job = NULL;
    CLEANUP(graph_free) Graph *graph = NULL;
    Error error;
    bool built = job_parse(body, &job, &error) && job_build(job, NULL, depth, NULL, &graph, &error);
    if (!built)
        print_error("%s\n%s: %s\n", json_dumps(body, JSON_COMPACT), error.pointer, error.detail);
    assert_true(built);
    if (ret_graph)
        *ret_graph = TAKE(graph);
    return job;
}

Job *job_built(const char *text, BuildDepth depth, Graph **ret_graph)
{
    CLEANUP(json_decref) json_t *body = quoted_json(text);
    return job_built_from(body, depth, ret_graph);
}

void assert_json_is(const json_t *actual, const char *expected)
{
    const int flags = JSON_COMPACT | JSON_SORT_KEYS | JSON_ENCODE_ANY;
    CLEANUP(json_decref) json_t *wanted = quoted_json(expected);
    CLEANUP(free) char *actual_text = json_dumps(actual, flags);
    CLEANUP(free) char *wanted_text = json_dumps(wanted, flags);
    assert_string_equal(actual_text ? actual_text : "absent", wanted_text);
}

void assert_error_is(const Refusal *expected, bool accepted, const Error *error)
{
    bool right = !accepted && strcmp(error->pointer, expected->pointer) == 0 &&
                 strstr(error->detail, expected->cause);
    if (!right)
        print_error("%s\nexpected %s: ...%s...\ngot %s: %s\n", expected->body, expected->pointer,
                    expected->cause, accepted ? "" : error->pointer,
                    accepted ? "no error" : error->detail);
    assert_true(right);
}

void assert_jobs_refused(const Refusal *refusals, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        CLEANUP(json_decref) json_t *body = quoted_json(refusals[i].body);
        CLEANUP(job_free) Job *job = NULL;
        CLEANUP(graph_free) Graph *graph = NULL;
        Error error;
        bool accepted = job_parse(body, &job, &error) &&
                        job_build(job, NULL, BUILD_SHAPES, NULL, &graph, &error);
        assert_error_is(&refusals[i], accepted, &error);
    }
}
