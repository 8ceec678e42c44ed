#include "compare/outputs.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "base/buffer.h"
#include "base/statistics.h"
#include "compare/slices.h"

#define MAX_DIFFERENCES 8
#define MAX_NAMED_RANGES 4
/* A slice with fewer values than this may be near zero by cancellation, which understates its
 * rounding error. Its tolerance is then based on at least the median slice's size. */
#define FEW_VALUES 16

/* Tolerances for float outputs, to allow for the rounding that accumulates over a whole network. */
typedef struct {
    double of_whole;   /* for the output's statistics, as a share of its magnitude */
    double of_slice;   /* for a slice's statistics, as a share of its magnitude */
    double of_largest; /* added for every slice, as a share of the output's largest value */
    double verified;   /* added everywhere: both outputs' measured errors against the reference */
} Drift;

static const Drift F32_DRIFT = {1e-3, 1e-3, 1e-5}, F16_DRIFT = {5e-2, 1e-1, 2.5e-4}, NO_DRIFT;

static const char *const STATISTIC_NAMES[STAT_COUNT] = {"minimum", "maximum", "RMS", "signature"};

static double element_count(const json_t *output)
{
    double count = 1;
    size_t axis;
    json_t *size;
    json_array_foreach (json_object_get(output, "shape"), axis, size)
        count *= json_number_value(size);
    return count;
}

static double largest_value(const json_t *output)
{
    const json_t *stats = json_object_get(output, "stats");
    return fmax(fabs(json_get_number(stats, "min", 0)), fabs(json_get_number(stats, "max", 0)));
}

/* The largest error that verification measured against the reference, or 0. It is added to the
 * tolerance, since where an operator's terms cancel, rounding can be large beside the output. */
static double verified_error(const json_t *result)
{
    const json_t *verify = json_object_get(result, "verify");
    bool applies = strcmp(json_get_string(verify, "status"), "passed") == 0 &&
                   strcmp(json_get_string(verify, "method"), "outputs") == 0;
    return applies ? json_get_number(verify, "max_abs_error", 0) : 0;
}

static bool wholes_differ(const json_t *a, const json_t *b, const Drift *drift, Buffer *detail)
{
    static const char *const names[] = {"min", "max", "mean", "rms", "signature"};
    const json_t *stats_a = json_object_get(a, "stats"), *stats_b = json_object_get(b, "stats");
    double largest = largest_value(a);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        double size = i < 2 ? largest : json_get_number(stats_a, "rms", largest);
        double from = json_get_number(stats_a, names[i], NAN);
        double to = json_get_number(stats_b, names[i], NAN);
        if (fabs(to - from) > drift->of_whole * size + drift->verified) {
            buffer_format(detail, "its %s went from %.5g to %.5g", names[i], from, to);
            return true;
        }
    }
    return false;
}

/* Two outputs' slices along one axis. */
typedef struct {
    Slice a[MAX_SLICES], b[MAX_SLICES];
    bool differs[MAX_SLICES];
    int64_t count, size, differing;
    double axis;
    double contrast; /* the largest change, relative to its slice's magnitude */
    int64_t worst_slice;
    Statistic worst_statistic;
} AxisPair;

static bool read_axes(const json_t *a, const json_t *b, AxisPair *ret)
{
    size_t count = slices_read(a, ret->a);
    if (!count || count != slices_read(b, ret->b) ||
        json_get_number(a, "size", 0) != json_get_number(b, "size", 0))
        return false;
    ret->count = (int64_t)count;
    ret->size = (int64_t)json_get_number(b, "size", 0);
    ret->axis = json_get_number(b, "axis", 0);
    return true;
}

static double slice_size(const Slice *slice, Statistic statistic)
{
    return statistic <= STAT_MAX ? fmax(fabs(slice->of[STAT_MIN]), fabs(slice->of[STAT_MAX]))
                                 : slice->of[STAT_RMS];
}

static double typical_size(const AxisPair *pair)
{
    double sizes[MAX_SLICES];
    for (int64_t i = 0; i < pair->count; i++)
        sizes[i] = pair->a[i].of[STAT_RMS];
    return median_of(sizes, (size_t)pair->count);
}

static void mark_slices(AxisPair *pair, const json_t *output, const Drift *drift)
{
    bool are_small = element_count(output) < FEW_VALUES * (double)pair->count;
    double least_size = are_small ? typical_size(pair) : 0, worst = 0;
    double anywhere = drift->of_largest * largest_value(output) + drift->verified;
    for (int64_t i = 0; i < pair->count; i++) {
        for (Statistic which = 0; which < STAT_COUNT; which++) {
            double size = fmax(slice_size(&pair->a[i], which), least_size);
            double change = fabs(pair->b[i].of[which] - pair->a[i].of[which]);
            if (change <= drift->of_slice * size + anywhere)
                continue;
            pair->differs[i] = true;
            double smaller = fmin(size, slice_size(&pair->b[i], which));
            pair->contrast = fmax(pair->contrast, change / (smaller + anywhere + FLT_MIN));
            /* A signature's value tells a reader nothing, so it is named only as a last resort. */
            double rank = which == STAT_SIGNATURE ? 0 : change;
            if (rank > worst || worst == 0) {
                worst = rank;
                pair->worst_slice = i;
                pair->worst_statistic = which;
            }
        }
        pair->differing += pair->differs[i];
    }
}

static void add_range(Buffer *text, const AxisPair *pair, int64_t first_slice, int64_t end_slice)
{
    long long first = slice_start(first_slice, pair->count, pair->size);
    long long last = slice_start(end_slice, pair->count, pair->size) - 1;
    buffer_format(text, "%lld", first);
    if (last > first)
        buffer_format(text, " to %lld", last);
}

static void describe_axis(const AxisPair *pair, Buffer *detail)
{
    buffer_format(detail, "along axis %.0f it differs at ", pair->axis);
    int ranges = 0;
    for (int64_t first = 0, end; first < pair->count; first = end + 1) {
        for (end = first; end < pair->count && pair->differs[end];)
            end++;
        if (end == first || ++ranges > MAX_NAMED_RANGES)
            continue;
        buffer_add_text(detail, ranges > 1 ? ", " : "");
        add_range(detail, pair, first, end);
    }
    if (ranges > MAX_NAMED_RANGES)
        buffer_format(detail, " and %d more", ranges - MAX_NAMED_RANGES);
    buffer_add_text(detail, "; at ");
    add_range(detail, pair, pair->worst_slice, pair->worst_slice + 1);
    buffer_format(detail, " the %s went from %.4g to %.4g", STATISTIC_NAMES[pair->worst_statistic],
                  pair->a[pair->worst_slice].of[pair->worst_statistic],
                  pair->b[pair->worst_slice].of[pair->worst_statistic]);
}

/* Whether this axis locates the change better than the other. One on which only some slices differ
 * beats one on which all do; otherwise the higher contrast wins. */
static bool is_clearer(const AxisPair *pair, const AxisPair *other)
{
    bool narrows = pair->differing < pair->count, other_narrows = other->differing < other->count;
    return narrows == other_narrows ? pair->contrast > other->contrast : narrows;
}

static OutputVerdict compare_slices(const json_t *a, const json_t *b, const Drift *drift,
                                    Buffer *detail)
{
    const json_t *axes_a = json_at(a, "slices/axes"), *axes_b = json_at(b, "slices/axes");
    if (!json_array_size(axes_a) || json_array_size(axes_a) != json_array_size(axes_b))
        return OUTPUTS_UNKNOWN;
    double lost_a = json_number_value(json_at(a, "slices/not_finite"));
    double lost_b = json_number_value(json_at(b, "slices/not_finite"));
    if (lost_a != lost_b) {
        buffer_format(detail, "its NaNs and infinities went from %.0f to %.0f", lost_a, lost_b);
        return OUTPUTS_DIFFER;
    }
    AxisPair clearest = {0};
    for (size_t i = 0; i < json_array_size(axes_a); i++) {
        AxisPair pair = {0};
        if (!read_axes(json_array_get(axes_a, i), json_array_get(axes_b, i), &pair))
            return OUTPUTS_UNKNOWN;
        mark_slices(&pair, a, drift);
        if (pair.differing && (!clearest.differing || is_clearer(&pair, &clearest)))
            clearest = pair;
    }
    if (!clearest.differing)
        return OUTPUTS_MATCH;
    describe_axis(&clearest, detail);
    return OUTPUTS_DIFFER;
}

static bool forms_differ(const json_t *a, const json_t *b, Buffer *detail)
{
    const char *dtype_a = json_get_string(a, "dtype"), *dtype_b = json_get_string(b, "dtype");
    if (strcmp(dtype_a, dtype_b) != 0)
        buffer_format(detail, "its type went from %s to %s", dtype_a, dtype_b);
    else if (element_count(a) != element_count(b))
        buffer_format(detail, "it went from %.0f values to %.0f", element_count(a),
                      element_count(b));
    else if (json_get_number(a, "scale", 0) != json_get_number(b, "scale", 0) ||
             json_get_number(a, "zero_point", 0) != json_get_number(b, "zero_point", 0))
        buffer_add_text(detail, "its scale or zero point changed");
    return detail->size > 0;
}

static OutputVerdict compare_output(const json_t *a, const json_t *b, double verified,
                                    Buffer *detail)
{
    if (forms_differ(a, b, detail))
        return OUTPUTS_DIFFER;
    const char *checksum_a = json_get_string(a, "canonical_sha256");
    const char *checksum_b = json_get_string(b, "canonical_sha256");
    if (!*checksum_a || !*checksum_b) {
        buffer_add_text(detail, "one result has no checksum for it");
        return OUTPUTS_UNKNOWN;
    }
    if (strcmp(checksum_a, checksum_b) == 0)
        return OUTPUTS_MATCH;

    const char *dtype = json_get_string(a, "dtype");
    bool is_half = strcmp(dtype, "f16") == 0;
    if (!is_half && strcmp(dtype, "f32") != 0) {
        if (compare_slices(a, b, &NO_DRIFT, detail) != OUTPUTS_DIFFER)
            buffer_add_text(detail, "its checksum changed");
        return OUTPUTS_DIFFER;
    }
    Drift drift = is_half ? F16_DRIFT : F32_DRIFT;
    drift.verified = verified;
    OutputVerdict verdict = compare_slices(a, b, &drift, detail);
    if (verdict == OUTPUTS_DIFFER || wholes_differ(a, b, &drift, detail))
        return OUTPUTS_DIFFER;
    if (verdict == OUTPUTS_UNKNOWN)
        buffer_format(detail, "its checksum changed, and %s",
                      json_at(a, "slices") && json_at(b, "slices")
                          ? "its slices do not line up"
                          : "a result from an earlier release has too little to tell by how much");
    return verdict;
}

static OutputVerdict note(json_t *differences, const char *name, OutputVerdict verdict,
                          const char *detail)
{
    if (differences && verdict != OUTPUTS_MATCH && json_array_size(differences) < MAX_DIFFERENCES)
        json_array_append_new(differences,
                              json_pack("{s:o, s:o, s:o}", "name", json_text(name), "match",
                                        output_verdict_json(verdict), "detail", json_text(detail)));
    return verdict;
}

OutputVerdict compare_outputs(const json_t *result_a, const json_t *result_b, json_t *differences)
{
    const json_t *outputs_a = json_object_get(result_a, "outputs");
    const json_t *outputs_b = json_object_get(result_b, "outputs");
    size_t count = json_array_size(outputs_a);
    if (!count || !json_array_size(outputs_b))
        return note(differences, NULL, OUTPUTS_UNKNOWN, "one result lists no outputs");
    if (count != json_array_size(outputs_b)) {
        CLEANUP(free)
        char *detail = must_format("the number of outputs went from %zu to %zu", count,
                                   json_array_size(outputs_b));
        return note(differences, NULL, OUTPUTS_DIFFER, detail);
    }
    OutputVerdict worst = OUTPUTS_MATCH;
    for (size_t i = 0; i < count; i++) {
        CLEANUP(buffer_done) Buffer detail = {0};
        const json_t *b = json_array_get(outputs_b, i);
        OutputVerdict verdict =
            compare_output(json_array_get(outputs_a, i), b,
                           verified_error(result_a) + verified_error(result_b), &detail);
        note(differences, json_get_string(b, "name"), verdict, detail.bytes);
        worst = MAX(worst, verdict);
    }
    return worst;
}

json_t *output_verdict_json(OutputVerdict verdict)
{
    return verdict == OUTPUTS_UNKNOWN ? json_null() : json_boolean(verdict == OUTPUTS_MATCH);
}

OutputVerdict add_output_comparison(json_t *comparison, const json_t *result_a,
                                    const json_t *result_b)
{
    json_t *differences = json_array();
    OutputVerdict verdict = compare_outputs(result_a, result_b, differences);
    json_object_set_new(comparison, "outputs_match", output_verdict_json(verdict));
    json_object_set_new(comparison, "output_differences", differences);
    return verdict;
}
