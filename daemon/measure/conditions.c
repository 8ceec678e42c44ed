#include "daemon/measure/conditions.h"

#include <math.h>

#include "base/statistics.h"

typedef struct {
    const char *name;
    size_t offset; /* in a Reading */
    double jitter; /* relative changes smaller than this are ignored */
} Clock;

static const Clock GPU_CLOCK = {"GPU", offsetof(Reading, gpu), 0.01};
static const Clock MEMORY_CLOCK = {"memory", offsetof(Reading, memory), 0.01};
/* Some CPUs report a measured clock, which wobbles. */
static const Clock CPU_CLOCK = {"CPU", offsetof(Reading, cpu), 0.05};

static const struct {
    const char *name;
    size_t offset;
} SENSOR_COLUMNS[] = {
    {"gpu_mhz", offsetof(Reading, gpu.mhz)},
    {"gpu_load", offsetof(Reading, gpu_load)},
    {"cpu_mhz", offsetof(Reading, cpu.mhz)},
    {"temperature_c", offsetof(Reading, temperature_c)},
    {"power_w", offsetof(Reading, power_w)},
    {"load_average", offsetof(Reading, load_average)},
    {"memory_mhz", offsetof(Reading, memory.mhz)},
};

static double number_at(const Reading *reading, size_t offset)
{
    return *(const double *)(const void *)((const char *)reading + offset);
}

static ClockReading clock_of(const Reading *reading, const Clock *clock)
{
    return *(const ClockReading *)(const void *)((const char *)reading + clock->offset);
}

typedef struct {
    double fell_from, fell_to; /* the deepest fall, or NAN */
    double rose_from, rose_to; /* the highest rise during sampling, or NAN */
    TimedReading throttled;    /* the first throttled reading; `at_ms` is NAN if there is none */
} ClockStory;

/* Finds a clock's falls, rises and throttling. A governor changes the clock but not its limit, so
 * it counts as throttling only if the limit fell too, or if the chip is at its trip point and the
 * clock fell or is held at a lowered limit. The last case catches a job that starts out
 * throttled. */
static ClockStory follow_clock(const Samples *samples, const Clock *clock)
{
    ClockStory story = {NAN, NAN, NAN, NAN, {.at_ms = NAN}};
    ClockReading highest = clock_of(&samples->before, clock);
    double lowest = NAN, same = 1 - clock->jitter;
    for (size_t i = 0; i < samples->reading_count; i++) {
        const Reading *reading = &samples->readings[i].reading;
        ClockReading now = clock_of(reading, clock);
        bool fell = now.mhz < same * highest.mhz;
        bool limit_fell = now.limit_mhz < same * highest.limit_mhz;
        bool held_down = now.limit_mhz < same * now.top_mhz && now.mhz >= same * now.limit_mhz;
        if (fell && !(now.mhz >= story.fell_to)) {
            story.fell_from = highest.mhz;
            story.fell_to = now.mhz;
        }
        if (lowest < same * now.mhz && !(now.mhz <= story.rose_to)) {
            story.rose_from = lowest;
            story.rose_to = now.mhz;
        }
        if (isnan(story.throttled.at_ms) &&
            ((fell && limit_fell) || (reading->hot && (fell || held_down))))
            story.throttled = samples->readings[i];
        highest.mhz = fmax(highest.mhz, now.mhz);
        highest.limit_mhz = fmax(highest.limit_mhz, now.limit_mhz);
        lowest = fmin(lowest, now.mhz);
    }
    return story;
}

static void warn_of_clock(const Samples *samples, const Clock *clock, bool may_wander,
                          json_t *warnings)
{
    ClockStory story = follow_clock(samples, clock);
    if (!isnan(story.throttled.at_ms)) {
        const Reading *reading = &story.throttled.reading;
        CLEANUP(free)
        char *heat = isnan(reading->temperature_c)
                         ? must_strdup("")
                         : must_format(", at %.1f °C", reading->temperature_c);
        warning_add(warnings, "throttled",
                    "The %s was throttled to %.0f MHz from %.1f s into the measurement%s. Let the "
                    "board cool first, with measure.wait_below_c.",
                    clock->name, clock_of(reading, clock).mhz, story.throttled.at_ms / 1000, heat);
    }
    if (may_wander)
        return;
    if (!isnan(story.fell_to))
        warning_add(warnings, "clock_changed",
                    "The %s clock fell from %.0f to %.0f MHz during the job.", clock->name,
                    story.fell_from, story.fell_to);
    else if (!isnan(story.rose_to))
        warning_add(warnings, "clock_ramping",
                    "The %s's governor was still raising its clock, from %.0f to %.0f MHz. Use a "
                    "longer measure.warmup, or measure.pin_governor.",
                    clock->name, story.rose_from, story.rose_to);
}

static double throttled_at_ms(const Samples *samples)
{
    return fmin(fmin(follow_clock(samples, &GPU_CLOCK).throttled.at_ms,
                     follow_clock(samples, &CPU_CLOCK).throttled.at_ms),
                follow_clock(samples, &MEMORY_CLOCK).throttled.at_ms);
}

typedef struct {
    double min, mean, max;
} Span;

static Span column_span(const Samples *samples, size_t offset)
{
    Span span = {NAN, NAN, NAN};
    double sum = 0, count = 0;
    for (size_t i = 0; i < samples->reading_count; i++) {
        double value = number_at(&samples->readings[i].reading, offset);
        if (isnan(value))
            continue;
        sum += value;
        span = (Span){fmin(span.min, value), sum / ++count, fmax(span.max, value)};
    }
    return span;
}

static json_t *during_json(const Samples *samples)
{
    json_t *during = json_object();
    for (size_t i = 0; i < COUNT_OF(SENSOR_COLUMNS); i++) {
        Span span = column_span(samples, SENSOR_COLUMNS[i].offset);
        json_object_set_new(during, SENSOR_COLUMNS[i].name,
                            isnan(span.mean) ? json_null()
                                             : json_pack("{s:f, s:f, s:f}", "min", span.min, "mean",
                                                         span.mean, "max", span.max));
    }
    return during;
}

json_t *conditions_json(const Sensors *sensors, json_t *before, const Samples *samples, bool on_gpu,
                        json_t *warnings)
{
    /* In a GPU job the CPU is mostly idle and its governor keeps changing its clock, so only
     * throttling is reported for it. */
    warn_of_clock(samples, &GPU_CLOCK, false, warnings);
    warn_of_clock(samples, &CPU_CLOCK, on_gpu, warnings);
    warn_of_clock(samples, &MEMORY_CLOCK, false, warnings);

    const Reading *last = &samples->readings[samples->reading_count - 1].reading;
    json_t *conditions = json_pack("{s:o, s:o, s:o}", "before", before, "during",
                                   during_json(samples), "after", sensors_describe(sensors, last));
    json_set_number(conditions, "throttled_at_ms", throttled_at_ms(samples));
    return conditions;
}

/* Each row's latency is the median of the samples since the row before. */
static json_t *latency_column(const Samples *samples)
{
    json_t *column = json_array();
    size_t end = 0;
    for (size_t row = 0; row < samples->reading_count; row++) {
        size_t begin = end;
        while (end < samples->count && samples->at_ms[end] < samples->readings[row].at_ms)
            end++;
        double latency =
            end > begin ? median_of(samples->sides[0].wall_ms + begin, end - begin) : NAN;
        json_array_append_new(column, json_number_or_null(latency));
    }
    return column;
}

json_t *timeline_json(const Samples *samples)
{
    json_t *times = json_array();
    for (size_t row = 0; row < samples->reading_count; row++)
        json_array_append_new(times, json_real(samples->readings[row].at_ms));
    json_t *timeline = json_pack("{s:o, s:o}", "at_ms", times, "wall_ms", latency_column(samples));

    for (size_t i = 0; i < COUNT_OF(SENSOR_COLUMNS); i++) {
        size_t offset = SENSOR_COLUMNS[i].offset;
        json_t *column = isnan(column_span(samples, offset).mean) ? json_null() : json_array();
        for (size_t row = 0; json_is_array(column) && row < samples->reading_count; row++)
            json_array_append_new(
                column, json_number_or_null(number_at(&samples->readings[row].reading, offset)));
        json_object_set_new(timeline, SENSOR_COLUMNS[i].name, column);
    }
    return timeline;
}

json_t *sustained_json(const Samples *samples)
{
    size_t early = 1, late = 1;
    while (early < samples->count && samples->at_ms[early] < 0.1 * samples->duration_ms)
        early++;
    while (late < samples->count &&
           samples->at_ms[samples->count - late - 1] >= 0.9 * samples->duration_ms)
        late++;
    const double *times = samples->sides[0].wall_ms;
    double first_ms = median_of(times, early);
    double last_ms = median_of(times + samples->count - late, late);

    json_t *sustained = json_object();
    json_set_number(sustained, "first_ms", first_ms);
    json_set_number(sustained, "last_ms", last_ms);
    json_set_number(sustained, "slowdown", last_ms / first_ms);
    json_set_number(sustained, "throttled_at_ms", throttled_at_ms(samples));
    json_object_set_new(sustained, "sample_stride", json_integer(samples->stride));
    json_object_set_new(sustained, "timeline", timeline_json(samples));
    return sustained;
}
