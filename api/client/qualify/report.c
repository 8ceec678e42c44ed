#include "api/client/qualify/report.h"

#include <string.h>
#include <time.h>

#include "api/client/output/table.h"
#include "api/client/output/text.h"
#include "api/client/qualify/checks.h"
#include "base/file.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "base/version.h"

#define MOST_FAILURES_SHOWN 20
#define SHOWN_DETAIL_BYTES 300

static const char *const PARTS[] = {"device", "clocks", "kernels", "checksums", "mobilenet"};

json_t *qualification_new(const json_t *daemon, const json_t *devices, const json_t *device,
                          json_t *narrowed_to, json_t *checks)
{
    json_t *described = json_deep_copy(device);
    json_object_del(described, "lease");
    json_object_del(described, "running");
    return json_pack("{s:n,s:n,s:o,s:O,s:O?,s:{s:s,s:O?},s:o,s:n,s:O?,s:O}", "verdict", "counts",
                     "started_at", timestamp_json((int64_t)time(NULL) * 1000), "narrowed_to",
                     narrowed_to, "board", json_at(daemon, "board"), "versions", "nnbench",
                     NNBENCHD_VERSION, "nnbenchd", json_at(daemon, "version"), "device", described,
                     "environment", "warnings", json_at(devices, "warnings"), "checks", checks);
}

void qualification_trim(json_t *check)
{
    if (strcmp(string_at(check, "part"), "mobilenet") == 0)
        return;
    size_t index;
    json_t *job;
    json_array_foreach (json_at(check, "jobs"), index, job) {
        const char *key;
        json_t *member;
        void *next;
        json_object_foreach_safe (json_at(job, "result"), next, key, member)
            if (!text_has_word("verify setup_ms warnings", key))
                json_object_del(json_at(job, "result"), key);
    }
}

/* With a NULL `part`, of all. */
static int count_checks(const json_t *report, const char *part, const char *status)
{
    int count = 0;
    size_t index;
    json_t *check;
    json_array_foreach (json_at(report, "checks"), index, check)
        count += (!part || strcmp(string_at(check, "part"), part) == 0) &&
                 check_has_status(check, status);
    return count;
}

bool qualification_save(json_t *report, const char *path, Error *error)
{
    int failed = count_checks(report, NULL, "failed"), left = count_checks(report, NULL, "not_run");
    json_object_set_new(report, "verdict",
                        json_string(failed ? "failed"
                                    : left ? "incomplete"
                                           : "passed"));
    json_object_set_new(report, "counts",
                        json_pack("{s:i,s:i,s:i}", "passed", count_checks(report, NULL, "passed"),
                                  "failed", failed, "not_run", left));
    CLEANUP(free) char *text = json_dumps(report, JSON_INDENT(1) | JSON_REAL_PRECISION(9));
    return file_replace(path, text, strlen(text), error);
}

static void add_counts(const json_t *report, Buffer *text)
{
    CLEANUP(table_done) Table table = {0};
    table_header(&table, "Checks|>Passed|>Failed|>Not run");
    for (size_t i = 0; i < COUNT_OF(PARTS); i++) {
        int counts[] = {count_checks(report, PARTS[i], "passed"),
                        count_checks(report, PARTS[i], "failed"),
                        count_checks(report, PARTS[i], "not_run")};
        if (counts[0] + counts[1] + counts[2] == 0)
            continue;
        table_text(&table, PARTS[i]);
        for (size_t j = 0; j < COUNT_OF(counts); j++)
            table_cell(&table, "%d", counts[j]);
    }
    table_render(&table, false, text);
}

static void add_details(const json_t *report, const char *status, Buffer *text)
{
    CLEANUP(table_done) Table table = {0};
    bool failures = strcmp(status, "failed") == 0;
    int count = 0;
    size_t index;
    json_t *check;
    json_array_foreach (json_at(report, "checks"), index, check) {
        if (!check_has_status(check, status) || !json_at(check, "detail") ||
            ++count > MOST_FAILURES_SHOWN)
            continue;
        const char *detail = string_at(check, "detail");
        size_t shown = MIN(strcspn(detail, "\n"), SHOWN_DETAIL_BYTES);
        CLEANUP(free)
        char *name = must_format("%s%s", failures ? "FAILED " : "", string_at(check, "name"));
        table_fact(&table, name, "%.*s%s", (int)shown, detail, detail[shown] ? "..." : "");
    }
    if (count > MOST_FAILURES_SHOWN)
        table_fact(&table, "FAILED", "%d more", count - MOST_FAILURES_SHOWN);
    table_render(&table, false, text);
}

static char *verdict_of(const json_t *report)
{
    double passed = number_at(report, "counts/passed"), failed = number_at(report, "counts/failed");
    double left = number_at(report, "counts/not_run"), all = passed + failed + left;
    Buffer text = {0};
    if (failed > 0)
        buffer_format(&text, "FAILED: %.0f of %.0f checks failed. ", failed, all);
    if (left > 0)
        buffer_format(&text, "INCOMPLETE: %.0f of %.0f checks did not run: %s. ", left, all,
                      string_at(report, "stopped_because"));
    if (passed == all)
        buffer_format(&text, "PASSED: all %.0f checks%s. ", all,
                      json_object_size(json_at(report, "narrowed_to"))
                          ? " that were asked for, which are only a part"
                          : "");
    return buffer_take(&text);
}

void qualification_summarize(const json_t *report, const char *path, Buffer *text)
{
    CLEANUP(table_done) Table facts = {0};
    table_fact(&facts, "Board", "%s", string_at(report, "board"));
    table_fact(&facts, "Device", "%s, %s", string_at(report, "device/id"),
               string_at(report, "device/name"));
    table_fact(&facts, "Driver", "%s", string_at(report, "device/driver"));
    table_render(&facts, false, text);
    add_counts(report, text);
    add_details(report, "passed", text);
    add_details(report, "failed", text);

    CLEANUP(free) char *verdict = verdict_of(report);
    CLEANUP(free) char *line = must_format("\n%sThe report is in %s\n", verdict, path);
    add_printable(text, line, "\n");
}
