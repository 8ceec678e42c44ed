#include "api/client/qualify/clocks.h"

#include <math.h>
#include <string.h>

#include "api/client/output/text.h"
#include "api/client/qualify/checks.h"

/* The batch doubles until the job takes this many times as long as it did with one image. */
#define GROWTH 4
#define LARGEST_BATCH 4096

/* How far apart the two clocks' gains may be. The daemon's own test of the event clock is finer. */
#define SLACK 2

/* A busy host can upset one comparison, so the batch doubles again while the clocks disagree. */
#define MOST_COMPARISONS 4

typedef struct {
    double wall_ms, device_ms;
} Times;

/* The shortest runs, since other work on the board can only lengthen one. */
static bool time_batch(Session *session, json_t *check, int batch, Times *ret, Error *error)
{
    CLEANUP(json_decref)
    json_t *job = json_pack("{s:s,s:[i,i,i,i],s:{s:i,s:i,s:i,s:s},s:s,s:b,s:{s:i,s:i}}", "op",
                            "conv2d", "input", batch, 13, 11, 24, "params", "filters", 40, "kernel",
                            3, "pad", 1, "activation", "relu6", "tune", "plain", "verify", false,
                            "measure", "runs", 7, "warmup", 1);
    const json_t *result;
    if (!session_run(session, check, job, &result, error))
        return false;
    *ret =
        (Times){number_at(result, "timing/wall_ms/min"), number_at(result, "timing/device_ms/min")};
    return true;
}

/* The daemon tests the event clock in a device's first job, so this comes after one. */
static bool has_event_clock(Session *session, Times times, Error *error)
{
    CLEANUP(json_decref) json_t *device = NULL;
    if (!client_get(session->client, &device, error, "/v1/devices/%s", session->device))
        return false;
    json_object_update_new(json_at(session->report, "device"),
                           json_pack("{s:O?,s:O?}", "clock", json_at(device, "clock"),
                                     "clock_problem", json_at(device, "clock_problem")));
    const char *problem = json_string_value(json_at(device, "clock_problem"));
    return (!problem && !isnan(times.device_ms)) ||
           fail(error, ERROR_WRONG_OUTPUT,
                "the event clock cannot be used, so jobs have no device_ms: %s",
                problem ?: "it gave missing or implausible times");
}

bool check_clocks(Session *session, json_t *check, Error *error)
{
    Times one, many = {0};
    /* The reference has no driver, and so no event clock. */
    bool wall_only = strcmp(session->device, "cpu") == 0;
    if (!time_batch(session, check, 1, &one, error) ||
        (!wall_only && !has_event_clock(session, one, error)))
        return false;
    int batch = 1;
    bool agree = false;
    for (int compared = 0; !agree && compared < MOST_COMPARISONS && batch < LARGEST_BATCH;) {
        batch *= 2;
        if (!time_batch(session, check, batch, &many, error))
            return false;
        if (many.wall_ms < GROWTH * one.wall_ms)
            continue;
        double ratio = (many.device_ms - one.device_ms) / (many.wall_ms - one.wall_ms);
        agree = wall_only || (ratio >= 1.0 / SLACK && ratio <= SLACK);
        compared++;
    }
    check_set_detail(check,
                     "%d times the work took %s ms instead of %s by the wall clock, and %s instead "
                     "of %s by the event clock",
                     batch, short_number(many.wall_ms).text, short_number(one.wall_ms).text,
                     short_number(many.device_ms).text, short_number(one.device_ms).text);
    return agree || fail(error, ERROR_WRONG_OUTPUT, "the clocks do not follow the work: %s",
                         string_at(check, "detail"));
}
