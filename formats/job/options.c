#include "formats/job/options.h"

#define AT(member) offsetof(MeasureOptions, member)

const Field MEASURE_FIELDS[] = {
    {"runs", &field_int, AT(runs),
     "Measure exactly this many runs, in place of stopping at precision or max_seconds.", .min = 1,
     .max = MAX_RUNS},
    {"warmup", &field_int, AT(warmup),
     "Runs before the measured ones. Without it, warming up ends when the times settle.", .min = 0,
     .max = MAX_RUNS},
    {"precision", &field_double, AT(precision),
     "Stop when the median's 95% interval is within this fraction of it.", "0.01", .min = 0,
     .max = 1},
    {"max_seconds", &field_double, AT(max_seconds),
     "Stop after this long, even if the precision was not reached.", "2", .min = 0.001,
     .max = MAX_JOB_SECONDS},
    {"transfers", &field_bool, AT(transfers), "Count upload and read-back in wall_ms.", "false"},
    {"duration_s", &field_double, AT(duration_s),
     "Run for this long, and report latency, clock and temperature over time.", .min = 0.001,
     .max = MAX_JOB_SECONDS},
    {"wait_below_c", &field_double, AT(wait_below_c),
     "First wait until the board is below this temperature, in degrees Celsius.", .min = 1,
     .max = 150},
    {"pin_governor", &field_bool, AT(pin_governor),
     "Hold the clocks at their highest while measuring, if the configuration allows it.", "false"},
    {"counters", &field_bool, AT(counters),
     "Read a Mali's hardware counters, in runs of their own; with profile, for each layer too.",
     "false"},
    {NULL},
};
