#include "api/client/output/ci_formats.h"

#include <string.h>

#include "api/client/output/names.h"
#include "api/client/output/text.h"

#define NANOSECONDS_PER_MS 1e6

typedef enum { PASSED, FAILED, SKIPPED } Outcome;

static Outcome outcome_of(const json_t *job)
{
    const char *state = string_at(job, "state");
    return strcmp(state, "done") == 0 ? PASSED : strcmp(state, "failed") == 0 ? FAILED : SKIPPED;
}

/* NULL unless the job passed: the time of a wrong output must not enter anyone's history. */
static const json_t *trusted_time(const json_t *job, const char *clock)
{
    return outcome_of(job) == PASSED ? json_at(json_at(job, "result/timing"), clock) : NULL;
}

json_t *cases_by_key(const json_t *jobs, bool with_board)
{
    CLEANUP(json_decref) json_t *uses = json_object();
    json_t *cases = json_object();
    size_t count = json_array_size(jobs);
    bool newest_first = number_at(jobs, "0/id") > number_at(jobs, "1/id");
    for (size_t i = 0; i < count; i++) {
        json_t *job = json_array_get(jobs, newest_first ? count - 1 - i : i);
        CLEANUP(free) char *key = job_key(job, with_board);
        int use = (int)json_get_number(uses, key, 0) + 1;
        json_object_set_new(uses, key, json_integer(use));
        CLEANUP(free) char *repeat = must_format("%s-%d", key, use);
        json_object_set(cases, use > 1 ? repeat : key, job);
    }
    return cases;
}

static void add_attribute(Buffer *text, const char *name, const char *value)
{
    CLEANUP(buffer_done) Buffer printable = {0};
    add_printable(&printable, value, "\n");
    buffer_format(text, " %s=\"", name);
    for (const char *at = printable.bytes; *at; at++) {
        if (strchr("<>&\"\n", *at))
            buffer_format(text, "&#%d;", *at);
        else
            buffer_add(text, at, 1);
    }
    buffer_add_text(text, "\"");
}

static void add_property(Buffer *text, const char *name, const char *value)
{
    if (!*value)
        return;
    buffer_format(text, "        <property name=\"%s\"", name);
    add_attribute(text, "value", value);
    buffer_add_text(text, "/>\n");
}

static void add_junit_case(Buffer *text, const char *key, const json_t *job)
{
    const json_t *wall = trusted_time(job, "wall_ms");
    buffer_format(text, "    <testcase classname=\"nnbench\" name=\"%s\" time=\"%.9f\">\n", key,
                  wall ? number_at(wall, "median") / 1000 : 0);
    CLEANUP(free) char *title = job_title(job);
    CLEANUP(free) char *tags = join_words(json_at(job, "request/tags"));
    CLEANUP(free) char *warnings = join_words(json_at(job, "result/warnings"));
    buffer_add_text(text, "      <properties>\n");
    add_property(text, "id", short_integer(number_at(job, "id")).text);
    add_property(text, "job", title);
    add_property(text, "board", string_at(job, "board"));
    add_property(text, "tags", tags);
    add_property(text, "verify", string_at(job, "result/verify/status"));
    add_property(text, "canonical_sha256", string_at(job, "result/outputs/0/canonical_sha256"));
    add_property(text, "warnings", warnings);
    buffer_add_text(text, "      </properties>\n");
    if (outcome_of(job) == FAILED) {
        buffer_add_text(text, "      <failure");
        add_attribute(text, "type", string_at(job, "error/title"));
        add_attribute(text, "message", string_at(job, "error/detail"));
        buffer_add_text(text, "/>\n");
    } else if (outcome_of(job) == SKIPPED) {
        buffer_add_text(text, "      <skipped");
        add_attribute(text, "message", string_at(job, "state"));
        buffer_add_text(text, "/>\n");
    }
    buffer_add_text(text, "    </testcase>\n");
}

void add_junit(Buffer *text, json_t *cases)
{
    size_t counts[SKIPPED + 1] = {0};
    const char *key;
    json_t *job;
    json_object_foreach (cases, key, job)
        counts[outcome_of(job)]++;
    buffer_format(text,
                  "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
                  "  <testsuite name=\"nnbench\" tests=\"%zu\" failures=\"%zu\" errors=\"0\" "
                  "skipped=\"%zu\">\n",
                  json_object_size(cases), counts[FAILED], counts[SKIPPED]);
    json_object_foreach (cases, key, job)
        add_junit_case(text, key, job);
    buffer_add_text(text, "  </testsuite>\n</testsuites>\n");
}

void add_lava(Buffer *text, json_t *cases)
{
    static const char *const RESULTS[] = {[PASSED] = "pass", [FAILED] = "fail", [SKIPPED] = "skip"};
    const char *key;
    json_t *job;
    json_object_foreach (cases, key, job) {
        buffer_format(text, "<LAVA_SIGNAL_TESTCASE TEST_CASE_ID=%s RESULT=%s", key,
                      RESULTS[outcome_of(job)]);
        const json_t *wall = trusted_time(job, "wall_ms");
        if (wall)
            buffer_format(text, " UNITS=ms MEASUREMENT=%.6f", number_at(wall, "median"));
        buffer_add_text(text, ">\n");
    }
}

static json_t *bencher_metric(const json_t *summary)
{
    if (!summary)
        return NULL;
    if (!json_at(summary, "ci95"))
        return json_pack("{s:f}", "value", number_at(summary, "median") * NANOSECONDS_PER_MS);
    return json_pack("{s:f,s:f,s:f}", "value", number_at(summary, "median") * NANOSECONDS_PER_MS,
                     "lower_value", number_at(summary, "ci95/0") * NANOSECONDS_PER_MS,
                     "upper_value", number_at(summary, "ci95/1") * NANOSECONDS_PER_MS);
}

void add_bencher(Buffer *text, json_t *cases)
{
    CLEANUP(json_decref) json_t *benchmarks = json_object();
    const char *key;
    json_t *job;
    json_object_foreach (cases, key, job) {
        json_t *latency = bencher_metric(trusted_time(job, "wall_ms"));
        if (latency)
            json_object_set_new(benchmarks, key,
                                json_pack("{s:o,s:o*}", "latency", latency, "device-latency",
                                          bencher_metric(trusted_time(job, "device_ms"))));
    }
    add_json(text, benchmarks);
}
