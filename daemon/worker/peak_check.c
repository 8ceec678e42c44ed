/* Notices peaks that were measured on a busy device, by a job that beats them by far. Caches,
 * Winograd and half arithmetic do so honestly, and only measuring again tells the two apart. */
#include <math.h>
#include <string.h>

#include "daemon/worker/side.h"

#define FAR_EXCESS 2.0

/* Once the peaks have been measured again for some excess, it takes this many times as much. */
#define NEW_EXCESS 1.5

/* The job's speed over what the peaks allow. A launch's cost lies outside the device's time. */
static double excess_of(const json_t *result)
{
    const json_t *roofline = json_object_get(result, "roofline");
    if (strcmp(json_get_string(roofline, "bound"), "launch") != 0)
        return json_get_number(roofline, "efficiency", 0);
    return json_get_number(roofline, "ideal_ms", 0) /
           json_get_number(json_at(result, "timing/wall_ms"), "median", INFINITY);
}

/* Whether they were measured again. */
static bool recheck(const Worker *worker, const Side *side, const json_t *result, Peaks *peaks)
{
    double excess = excess_of(result);
    if (excess <= MAX(FAR_EXCESS, NEW_EXCESS * peaks->checked_excess))
        return false;
    channel_progress(worker->channel, "peaks", 0, 1);
    Error error;
    if (!device_improve_peaks(worker->device, peaks, &error)) {
        warning_add(side->warnings, "no_peaks",
                    "The device's peaks could not be measured again: %s.", error.detail);
        return false;
    }
    warning_add(side->warnings, "peaks_measured_again",
                "The job ran %.3g times as fast as the stored peaks allow, so they were measured "
                "again.",
                excess);
    return true;
}

static void warn_of_excess(const Worker *worker, const Side *side, const json_t *result,
                           bool were_rechecked, Peaks *peaks)
{
    double excess = excess_of(result);
    if (excess <= FAR_EXCESS)
        return;
    if (were_rechecked) {
        peaks->checked_excess = excess;
        device_keep_peaks(worker->device, peaks);
    }
    warning_add(side->warnings, "peaks_exceeded",
                "The job ran %.3g times as fast as the device's peaks allow. Caches, Winograd and "
                "half arithmetic can do that. If the device was busy when the peaks were measured, "
                "`nnbench peaks` measures them again.",
                excess);
}

json_t *side_describe_against_peaks(const Worker *worker, const Side *side, Peaks *peaks,
                                    json_t *result)
{
    json_t *trace = side_describe_layers(worker, side, peaks, result);
    if (!peaks)
        return trace;
    bool rechecked = recheck(worker, side, result, peaks);
    if (rechecked) {
        json_decref(trace);
        trace = side_describe_layers(worker, side, peaks, result);
    }
    warn_of_excess(worker, side, result, rechecked, peaks);
    return trace;
}
