/* A side's timed runs. One is a pass through its plan, or a language model's whole generation. */
#include "daemon/worker/side.h"

/* Drivers that do not state their event clock's resolution are taken to have Mali's. */
#define USUAL_TICK_NS 1000

static bool run_plan(void *context, int repeats, RunTime *ret, Error *error)
{
    const Side *side = context;
    return plan_run(side->prepared->plan, repeats, side->job->measure.transfers, ret, error);
}

static bool run_plan_by_events(void *context, int repeats, RunTime *ret, Error *error)
{
    const Side *side = context;
    return plan_run_by_events(side->prepared->plan, repeats, side->job->measure.transfers, ret,
                              error);
}

static bool run_generation(void *context, int repeats, RunTime *ret, Error *error)
{
    Side *side = context;
    return generation_run(&side->generation, repeats, ret, error);
}

static bool read_cold_outputs(void *context, Error *error)
{
    Side *side = context;
    return !side->job->verify || outputs_read(side->prepared->plan, &side->cold_outputs, error);
}

bool side_begin_runs(const Worker *worker, Side *side, const PowerSensor *meter, Error *error)
{
    if (!side_poison(side, error))
        return false;
    if (!job_is_llm(side->job))
        return true;
    side->generation = (Generation){side->job, side->prepared->plan, &worker->cancellation, meter};
    return generation_begin(&side->generation, error);
}

Subject side_subject(const Worker *worker, Side *side)
{
    double tick_ns = json_get_number(worker->description, "timer_resolution_ns", USUAL_TICK_NS);
    double tick_ms = worker->device ? MAX(tick_ns, 1) * 1e-6 : 0;
    if (job_is_llm(side->job))
        return (Subject){run_generation, read_cold_outputs, side, tick_ms};
    bool has_event_clock = worker->device && !device_clock_problem(worker->device);
    return (Subject){run_plan, read_cold_outputs, side, tick_ms,
                     has_event_clock ? run_plan_by_events : NULL};
}

bool side_end_runs(Side *side, Error *error)
{
    return outputs_read(side->prepared->plan, &side->outputs, error) &&
           (!job_is_llm(side->job) ||
            generation_digest(&side->generation, &side->last_step, error));
}
