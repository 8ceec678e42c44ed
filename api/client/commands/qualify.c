/* nnbench qualify. */
#include <string.h>
#include <sys/stat.h>

#include "api/client/commands/list.h"
#include "api/client/output/output.h"
#include "api/client/output/text.h"
#include "api/client/qualify/checks.h"
#include "api/client/qualify/narrowing.h"
#include "api/client/qualify/report.h"
#include "base/clock.h"

#define DEFAULT_PATH "nnbench-qualify.json"
#define LONGEST_S (7 * 24 * 3600)

/* A faulty driver can hang the whole board, and the file should outlive that. */
#define SAVE_EVERY_MS 10e3

static const OptionGroup QUALIFY_OPTIONS = {
    "Options",
    (const Option[]){
        {"device", "ID", "Such as cl1; by default the first GPU"},
        {"time-limit", "SECONDS", "Stop after this long; 600 by default"},
        {"timeout", "SECONDS", "Fail a job that takes longer, as hung; 180 by default"},
        {"output", "FILE", "The report, in JSON; " DEFAULT_PATH " by default; also -o"},
        {"list", NULL, "List the checks, and run none"},
        {0},
    },
};

static bool find_device(const json_t *devices, const char *id, const json_t **ret, Error *error)
{
    size_t index;
    json_t *device;
    json_array_foreach (json_at(devices, "devices"), index, device) {
        *ret = device;
        if (id ? strcasecmp(string_at(device, "id"), id) == 0
               : json_is_true(json_at(device, "default")))
            return true;
    }
    return id ? fail(error, ERROR_INVALID,
                     "there is no device \"%.100s\"; \"nnbench devices\" lists them", id)
              : fail(error, ERROR_INVALID, "this daemon has no device to check");
}

/* Unless a device was named, it is the board's GPU that is meant, and no stand-in will do. */
static bool check_device(const json_t *devices, const json_t *device, bool was_named, Error *error)
{
    size_t index;
    json_t *warning;
    json_array_foreach (json_at(devices, "warnings"), index, warning)
        if (!was_named && strcmp(string_at(warning, "code"), "mali_unusable") == 0)
            return fail(error, ERROR_UNSUPPORTED, "%s", string_at(warning, "detail"));
    if (!was_named && strcmp(string_at(device, "type"), "reference") == 0)
        return fail(error, ERROR_UNSUPPORTED,
                    "the daemon found no OpenCL device; \"nnbenchd --check\" says why");
    if (strcmp(string_at(device, "type"), "runtime") == 0)
        return fail(error, ERROR_UNSUPPORTED, "another runtime has none of the kernels to check");
    if (json_at(device, "lease"))
        return fail(error, ERROR_CONFLICT, "it is leased until %s UTC",
                    short_time(string_at(device, "lease/expires_at")).text);
    return json_is_true(json_at(device, "available")) ||
           fail(error, ERROR_CONFLICT, "it is %s%s%s", string_at(device, "health"),
                json_at(device, "worker/error") ? ": " : "", string_at(device, "worker/error"));
}

static void conclude(Session *session, json_t *check, bool passed, const Error *why_not)
{
    json_object_set_new(check, "status", json_string(passed ? "passed" : "failed"));
    if (passed)
        qualification_trim(check);
    else
        check_set_detail(check, "%s", why_not->detail);
    session->done++;
    session->failed += !passed;
}

/* Fails only for what stops every check. */
static bool run_checks(Session *session, const char *path, Error *error)
{
    double saved_ms = monotonic_ms();
    while (session->done < session->total) {
        json_t *check = json_array_get(json_at(session->report, "checks"), session->done);
        double start_ms = monotonic_ms();
        session->doing = string_at(check, "name");
        bool passed = check_run(session, check, error);
        if (!passed && (error->kind == ERROR_CANCELLED || error->kind == ERROR_DAEMON))
            return false;
        json_set_number(check, "seconds", (monotonic_ms() - start_ms) / 1000);
        conclude(session, check, passed, error);
        if (passed && monotonic_ms() - saved_ms < SAVE_EVERY_MS)
            continue;
        if (!qualification_save(session->report, path, error))
            return false;
        saved_ms = monotonic_ms();
    }
    return true;
}

/* The first check is the device's own, and `unusable` is NULL if that passes. */
static bool run_and_report(Invocation *invocation, Session *session, const Error *unusable,
                           const char *path, Error *error)
{
    json_t *checks = json_at(session->report, "checks");
    json_array_insert_new(checks, 0,
                          json_pack("{s:s,s:s,s:n,s:n,s:[]}", "part", "device", "name", "device",
                                    "status", "detail", "jobs"));
    session->total = json_array_size(checks);
    conclude(session, json_array_get(checks, 0), !unusable, unusable);
    if (!qualification_save(session->report, path, error))
        return false;

    Error stop = {ERROR_CANCELLED, "", "the device cannot be used"};
    bool finished = !unusable && run_checks(session, path, &stop);
    progress_clear(&session->progress);
    /* Other errors name the daemon's address, or a path. */
    if (!finished)
        json_object_set_new(
            session->report, "stopped_because",
            json_text(stop.kind == ERROR_CANCELLED ? stop.detail : "an error stopped the command"));
    if (!qualification_save(session->report, path, error))
        return false;

    CLEANUP(output_done) Output output = {0};
    qualification_summarize(session->report, path, &output.text);
    if (!output_flush(&output, error))
        return false;
    if (!finished && stop.kind != ERROR_CANCELLED) {
        *error = stop;
        return false;
    }
    invocation->exit_code = finished && !session->failed ? EXIT_OK : EXIT_JOB_FAILED;
    return true;
}

static bool list_checks(const json_t *checks, Error *error)
{
    CLEANUP(output_done) Output output = {0};
    CLEANUP(table_done) Table table = {0};
    table_header(&table, "Part|Check|Variant");
    size_t index;
    json_t *check;
    json_array_foreach (checks, index, check) {
        table_text(&table, string_at(check, "part"));
        table_text(&table, string_at(check, "name"));
        table_text(&table, string_at(check, "variant"));
    }
    return output_view(&output, NULL, &table, NULL, error);
}

/* The report is renamed into place, which would replace a device or a link with a file. */
static bool check_path(const char *path, Error *error)
{
    struct stat status;
    return (strcmp(path, "-") != 0 && (lstat(path, &status) != 0 || S_ISREG(status.st_mode))) ||
           fail(error, ERROR_INVALID, "--output: %s is not a plain file", path);
}

static bool choose_checks(const Invocation *invocation, const Session *session,
                          json_t **ret_narrowing, json_t **ret_checks, Error *error)
{
    CLEANUP(json_decref) json_t *offers = NULL;
    if (!client_get(session->client, &offers, error, "/v1/devices/%s/kernels", session->device) ||
        !narrowing_read(invocation, json_at(offers, "families"), ret_narrowing, error))
        return false;
    *ret_checks = checks_for(json_at(offers, "kernels"));
    narrowing_apply(*ret_narrowing, *ret_checks);
    return json_array_size(*ret_checks) ||
           fail(error, ERROR_INVALID,
                "no check of %s fits these options; --list alone shows what it offers",
                session->device);
}

static bool qualify(Invocation *invocation, Error *error)
{
    double start_ms = monotonic_ms();
    int64_t limit_s = 600, timeout_s = 180;
    const char *path = option_value(invocation, "output") ?: DEFAULT_PATH;
    const char *named = option_value(invocation, "device");
    CLEANUP(client_free) Client *client = NULL;
    CLEANUP(json_decref) json_t *daemon = NULL;
    CLEANUP(json_decref) json_t *devices = NULL;
    const json_t *device = NULL;
    if (!option_integer(invocation, "time-limit", 1, LONGEST_S, &limit_s, error) ||
        !option_integer(invocation, "timeout", 1, LONGEST_S, &timeout_s, error) ||
        !check_path(path, error) || !client_open(invocation, NULL, &client, error) ||
        !client_get(client, &daemon, error, "/v1/daemon") ||
        !client_get(client, &devices, error, "/v1/devices") ||
        !find_device(devices, named, &device, error))
        return false;

    Session session = {client, string_at(device, "id"), start_ms + 1000.0 * (double)limit_s,
                       (double)timeout_s, .progress = progress_start(client_is_quiet(client))};
    CLEANUP(json_decref) json_t *narrowing = NULL;
    CLEANUP(json_decref) json_t *checks = NULL;
    if (!choose_checks(invocation, &session, &narrowing, &checks, error))
        return false;
    if (option_value(invocation, "list"))
        return list_checks(checks, error);
    if (json_is_true(json_at(daemon, "read_only")))
        return fail(error, ERROR_DAEMON, "this token may only read, and the checks are jobs");

    CLEANUP(json_decref)
    json_t *report = qualification_new(daemon, devices, device, narrowing, checks);
    session.report = report;
    Error unusable;
    bool usable = check_device(devices, device, named, &unusable);
    return run_and_report(invocation, &session, usable ? NULL : &unusable, path, error);
}

const Command QUALIFY_COMMAND = {
    .name = "qualify",
    .summary = "Check that a board gives right values and times, and write a report",
    .details = "It checks the clocks, runs every family of kernels in every type, arithmetic and\n"
               "storage that the device offers against the reference, compares 8-bit checksums\n"
               "with pinned ones, and times MobileNet. It exits with 0 only if every check ran\n"
               "and passed. Attach the report to a bug report; it holds no token.\n",
    .examples = "nnbench qualify\n"
                "nnbench qualify --url board7 --time-limit 1800 --output board7.json\n"
                "nnbench qualify --family conv_direct,depthwise --dtype f16\n",
    .groups = {&QUALIFY_OPTIONS, &NARROWING_OPTIONS},
    .run = qualify,
};
