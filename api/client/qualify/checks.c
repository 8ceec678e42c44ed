#include "api/client/qualify/checks.h"

#include <stdarg.h>
#include <string.h>

#include "api/client/output/text.h"
#include "api/client/qualify/clocks.h"
#include "api/client/qualify/pins.h"

bool check_has_status(const json_t *check, const char *status)
{
    return strcmp(string_at(check, "status"), status) == 0;
}

void check_set_detail(json_t *check, const char *format, ...)
{
    char detail[sizeof((Error){0}).detail];
    va_list values;
    va_start(values, format);
    vsnprintf(detail, sizeof detail, format, values);
    va_end(values);
    json_object_set_new(check, "detail", json_text(detail));
}

/* Takes over `name` and `members`. */
static void add_check(json_t *checks, const char *part, char *name, json_t *members)
{
    json_t *check = json_pack("{s:s,s:o,s:s,s:n,s:[]}", "part", part, "name", json_text(name),
                              "status", "not_run", "detail", "jobs");
    json_object_update_new(check, members);
    json_array_append_new(checks, check);
    free(name);
}

static void add_kernels(json_t *checks, const json_t *kernels, bool common)
{
    size_t index;
    json_t *offer;
    json_array_foreach (kernels, index, offer) {
        const char *arithmetic = string_at(offer, "arithmetic");
        if (json_is_true(json_at(offer, "common")) == common)
            add_check(checks, "kernels",
                      must_format("%s %s%s%s %s", string_at(offer, "family"),
                                  string_at(offer, "dtype"), *arithmetic ? " " : "", arithmetic,
                                  string_at(offer, "storage")),
                      json_copy(offer));
    }
}

static void add_pins(json_t *checks)
{
    for (const Pin *pin = PINS; pin->name; pin++) {
        json_t *job = json_loads(pin->job, 0, NULL);
        json_object_update_new(job, json_pack("{s:s,s:s}", "dtype", pin->dtype, "tune", "off"));
        add_check(
            checks, "checksums", must_format("checksum of %s %s", pin->name, pin->dtype),
            json_pack("{s:s,s:s,s:o}", "dtype", pin->dtype, "sha256", pin->sha256, "job", job));
    }
}

static void add_mobilenets(json_t *checks)
{
    static const char *const DTYPES[] = {"f32", "f16", "qasymm8"};
    for (size_t i = 0; i < COUNT_OF(DTYPES); i++)
        add_check(checks, "mobilenet", must_format("mobilenet %s", DTYPES[i]),
                  json_pack("{s:s,s:{s:s,s:s}}", "dtype", DTYPES[i], "job", "model", "mobilenet",
                            "dtype", DTYPES[i]));
}

json_t *checks_for(const json_t *kernels)
{
    json_t *checks = json_array();
    add_check(checks, "clocks", must_strdup("clocks"), json_object());
    add_kernels(checks, kernels, true);
    add_pins(checks);
    add_mobilenets(checks);
    add_kernels(checks, kernels, false);
    return checks;
}

static bool run_verified(Session *session, json_t *check, const json_t *job, const json_t **ret,
                         Error *error)
{
    return session_run(session, check, job, ret, error) &&
           (strcmp(string_at(*ret, "verify/status"), "passed") == 0 ||
            fail(error, ERROR_WRONG_OUTPUT, "its output was not compared with the reference's"));
}

static bool run_briefly(Session *session, json_t *check, const json_t **ret, Error *error)
{
    CLEANUP(json_decref)
    json_t *job = json_pack("{s:{s:i,s:i}}", "measure", "runs", 1, "warmup", 0);
    json_object_update(job, json_at(check, "job"));
    return run_verified(session, check, job, ret, error);
}

static bool check_kernel(Session *session, json_t *check, Error *error)
{
    const json_t *result;
    if (!run_briefly(session, check, &result, error))
        return false;
    CLEANUP(free)
    char *kernel = must_format("%s_%s_", string_at(check, "family"), string_at(check, "dtype"));
    size_t index;
    json_t *layer;
    json_array_foreach (json_at(result, "layers"), index, layer) {
        if (strncmp(string_at(layer, "kernel"), kernel, strlen(kernel)) != 0 ||
            strcmp(string_at(layer, "arithmetic"), string_at(check, "arithmetic")) != 0)
            continue;
        json_object_set(check, "variant", json_at(layer, "variant"));
        return true;
    }
    return fail(error, ERROR_WRONG_OUTPUT, "no layer of its job ran this kernel");
}

static bool check_checksum(Session *session, json_t *check, Error *error)
{
    const json_t *result;
    if (!run_briefly(session, check, &result, error))
        return false;
    const char *found = string_at(result, "outputs/0/canonical_sha256");
    return strcmp(found, string_at(check, "sha256")) == 0 ||
           fail(error, ERROR_WRONG_OUTPUT,
                "the checksum is %s, and should be %s. The board's CPU agrees with the device, so "
                "the fault is in the reference or in the generated data",
                found, string_at(check, "sha256"));
}

static bool time_network(Session *session, json_t *check, Error *error)
{
    const json_t *result;
    if (!run_verified(session, check, json_at(check, "job"), &result, error))
        return false;
    CLEANUP(buffer_done) Buffer codes = {0};
    size_t index;
    json_t *warning;
    json_array_foreach (json_at(result, "warnings"), index, warning)
        buffer_format(&codes, "%s%s", index ? ", " : "; warnings: ", string_at(warning, "code"));
    check_set_detail(check, "%s ms%s",
                     short_number(number_at(result, "timing/wall_ms/median")).text,
                     codes.bytes ?: "");
    return true;
}

bool check_run(Session *session, json_t *check, Error *error)
{
    const char *part = string_at(check, "part");
    if (strcmp(part, "clocks") == 0)
        return check_clocks(session, check, error);
    if (strcmp(part, "kernels") == 0)
        return check_kernel(session, check, error);
    if (strcmp(part, "checksums") == 0)
        return check_checksum(session, check, error);
    return time_network(session, check, error);
}
