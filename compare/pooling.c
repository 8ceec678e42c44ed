/* A t-test on the logarithms of the repeats' medians, with three allowances for a real board:
 * outliers are dropped, drift is not assumed to average out, and two suites may differ slightly for
 * reasons that neither one's repeats reveal. */
#include "compare/pooling.h"

#include <math.h>

#include "base/statistics.h"
#include "compare/variation.h"

/* A repeat is an outlier if it is slower than its side's median by this many deviations. */
#define OUTLIER_DEVIATIONS 5
#define FEWEST_FOR_OUTLIERS 4

/* The error that is common to all of a suite's repeats, such as from the board's temperature, and
 * so does not average out. These are standard deviations of the log time. */
#define SHARED_ON_GPU 0.004
#define SHARED_ON_CPU 0.03
/* This share of the variance between repeats is also treated as common to the suite. */
#define SHARED_VARIANCE 0.1
/* A trend within the suites is assumed to continue between them. It is multiplied by this margin,
 * since a few repeats may understate it. */
#define TREND_MARGIN 1.5

/* A GPU's launch overhead varies by this much over seconds, so a smaller change is never
 * significant. */
#define LAUNCH_WANDER_MS 0.006

typedef struct {
    double *times; /* logarithms */
    size_t count;
    double median, assumed, shared;
    double mean, squares, step_squares;
    double products, place_squares; /* sums for the least-squares slope of time against order */
} Repeats;

static void repeats_done_at_exit(Repeats *repeats)
{
    free(repeats->times);
}

static Repeats read_repeats(const json_t *jobs, const char *clock)
{
    size_t count = json_array_size(jobs);
    Repeats repeats = {must_calloc(count, sizeof(double)), count};
    CLEANUP(free) double *assumed = must_calloc(count, sizeof *assumed);
    for (size_t i = 0; i < count; i++) {
        const json_t *job = json_array_get(jobs, i);
        repeats.times[i] = job_time(job, clock).value;
        assumed[i] = job_time_widened(job, clock, variation_assumed(job)).error;
    }
    repeats.median = median_of(repeats.times, count);
    repeats.assumed = median_of(assumed, count);
    repeats.shared = job_ran_on_gpu(json_array_get(jobs, 0)) ? SHARED_ON_GPU : SHARED_ON_CPU;
    return repeats;
}

/* A standard deviation estimated from the median absolute deviation, which a few outliers do not
 * affect. */
static double robust_deviation(const Repeats *a, const Repeats *b)
{
    size_t count = a->count + b->count;
    CLEANUP(free) double *distances = must_calloc(count, sizeof *distances);
    for (size_t i = 0; i < a->count; i++)
        distances[i] = fabs(a->times[i] - a->median);
    for (size_t i = 0; i < b->count; i++)
        distances[a->count + i] = fabs(b->times[i] - b->median);
    return median_of(distances, count) / NORMAL_MEDIAN;
}

/* Drops a side's slow outliers. One that is close to the other side's median is kept, since it
 * shows that this side can reach that time by chance. */
static void drop_outliers(Repeats *side, const Repeats *other, double deviation)
{
    if (side->count < FEWEST_FOR_OUTLIERS)
        return;
    double reach = OUTLIER_DEVIATIONS * fmax(deviation, side->shared);
    size_t kept = 0;
    for (size_t i = 0; i < side->count; i++) {
        double time = side->times[i];
        if (time - side->median <= reach || fabs(time - other->median) <= reach)
            side->times[kept++] = time;
    }
    side->count = kept;
}

static void sum_up(Repeats *side)
{
    for (size_t i = 0; i < side->count; i++)
        side->mean += side->times[i] / (double)side->count;
    for (size_t i = 0; i < side->count; i++) {
        side->squares += pow(side->times[i] - side->mean, 2);
        double place = (double)i - (double)(side->count - 1) / 2;
        side->products += place * (side->times[i] - side->mean);
        side->place_squares += place * place;
        side->step_squares += i ? pow(side->times[i] - side->times[i - 1], 2) : 0;
    }
}

/* The two-sided 99% point of Student's t: from a table up to 10 degrees of freedom, and then from
 * the first terms of its series in 1 / freedom. */
static double student_99(size_t freedom)
{
    static const double POINTS[] = {63.66, 9.92, 5.84, 4.60, 4.03, 3.71, 3.50, 3.36, 3.25, 3.17};
    if (freedom > 0 && freedom <= COUNT_OF(POINTS))
        return POINTS[freedom - 1];
    double inverse = 1 / (double)freedom;
    return NORMAL_99 + 4.92 * inverse + 8.83 * inverse * inverse;
}

/* How much of the difference a trend would explain, if B ran straight after A. */
static double trend_between(const Repeats *a, const Repeats *b)
{
    double slope = (a->products + b->products) / (a->place_squares + b->place_squares);
    return slope * (b->mean - a->mean) > 0 ? fabs(slope) * (double)(a->count + b->count) / 2 : 0;
}

/* The error of the difference between the two means. It is scaled from Student's t, so that
 * difference_is_real can apply the normal 99% point. */
static double difference_error(const Repeats *a, const Repeats *b)
{
    double assumed = hypot(a->assumed, b->assumed);
    size_t freedom = a->count + b->count - 2;
    if (freedom == 0)
        return assumed;
    double squares = a->squares + b->squares, observed = squares / (double)freedom;
    /* The variance due to drift: the total, less what the differences between consecutive repeats
     * account for. */
    double drift = fmax(observed - (a->step_squares + b->step_squares) / 2 / (double)freedom, 0);
    /* The assumed variation counts as one more observation, since a few repeats may agree by
     * luck. */
    double variance = (squares + assumed * assumed / 2) / (double)(freedom + 1);
    double of_means = variance * (1 / (double)a->count + 1 / (double)b->count);
    double shared = 2 * (SHARED_VARIANCE * variance + drift);
    double error = hypot(sqrt(of_means + shared) * student_99(freedom + 1),
                         TREND_MARGIN * trend_between(a, b)) /
                   NORMAL_99;
    /* If the repeats agree much better than assumed, the error is capped at that of comparing two
     * single jobs. */
    if (2 * observed < assumed * assumed / 4)
        error = fmin(error, assumed);
    return fmax(error, hypot(a->shared, b->shared));
}

Pooled pool_repeats(const json_t *jobs_a, const json_t *jobs_b, const char *clock)
{
    CLEANUP(repeats_done) Repeats a = read_repeats(jobs_a, clock);
    CLEANUP(repeats_done) Repeats b = read_repeats(jobs_b, clock);
    double deviation = robust_deviation(&a, &b);
    drop_outliers(&a, &b, deviation);
    drop_outliers(&b, &a, deviation);
    sum_up(&a);
    sum_up(&b);

    double error = difference_error(&a, &b);
    if (job_ran_on_gpu(json_array_get(jobs_a, 0)) || job_ran_on_gpu(json_array_get(jobs_b, 0)))
        error = fmax(error, log1p(LAUNCH_WANDER_MS / exp(fmin(a.mean, b.mean))) / NORMAL_99);
    return (Pooled){exp(a.mean), exp(b.mean), {b.mean - a.mean, error}};
}
