#include "kernels/tuner/tasks.h"

#include <math.h>

#include "base/clock.h"

int tasks_add(Tasks *tasks, StepChoice *choice)
{
    tasks->by_key = tasks->by_key ?: json_object();
    int index = (int)json_get_number(tasks->by_key, choice->key, tasks->count);
    if (index == tasks->count) {
        *APPEND(tasks->items, tasks->count) = (Task){choice, .best_ms = INFINITY};
        json_object_set_new(tasks->by_key, choice->key, json_integer(index));
    }
    tasks->items[index].repeats += graph_runs_of(choice->site.graph, choice->site.step->root);
    return index;
}

void tasks_done(Tasks *tasks)
{
    free(tasks->items);
    json_decref(tasks->by_key);
}

/* Sources are built in small batches, to check for cancellation and the deadline between them. */
bool build_until(const Workshop *workshop, const KernelSources *sources, double until_ms,
                 Error *error)
{
    Device *device = workshop->storage->device;
    CLEANUP(free) KernelSource *batch = must_calloc(device->build_threads, sizeof *batch);
    for (int next = 0; next < sources->count && monotonic_ms() < until_ms;) {
        int first = next, size = 0;
        for (; next < sources->count && size < device->build_threads; next++)
            if (!program_is_built(device, &sources->items[next]))
                batch[size++] = sources->items[next];
        if (size && !keep_going(workshop->options, "compile", first, sources->count, error))
            return false;
        programs_build(device, batch, size);
    }
    return true;
}

/* A source that could be compiled, and a score for how much that is likely to gain. */
typedef struct {
    KernelSource source;
    double promise;
    const Task *last_task;
} Wish;

typedef struct {
    KernelSources sources;
    Wish *items; /* one for each source */
    int count;
} Wishes;

static int most_promising_first(const void *left, const void *right)
{
    const Wish *a = left, *b = right;
    return (a->promise < b->promise) - (a->promise > b->promise);
}

static void wish_for(Wishes *wishes, const Task *task, const Variant *variant, double promise)
{
    Recipe recipe = variant_recipe(variant, &task->choice->site);
    for (int i = 0; i < recipe.launch_count; i++) {
        int index = sources_add(&wishes->sources, &recipe.launches[i].source);
        if (index == wishes->count)
            APPEND(wishes->items, wishes->count)->source = wishes->sources.items[index];
        Wish *wish = &wishes->items[index];
        wish->promise += wish->last_task == task ? 0 : promise;
        wish->last_task = task;
    }
    recipe_done(&recipe);
}

/* Scores the sources of a task's variants. A variant scores more the slower its sites are, and the
 * closer its estimated cost is to the default's. Each family's first few score extra, since
 * estimates compare badly across families. */
static void add_wishes(Wishes *wishes, const Task *task)
{
    const Variants *variants = &task->choice->variants;
    for (int v = 0; v < variants->count; v++) {
        const Variant *variant = &variants->items[v];
        if ((variant->family->plain && isfinite(task->default_ms)) ||
            !choice_allows(task->choice, v))
            continue;
        int rank = 1;
        for (int earlier = 0; earlier < v; earlier++)
            rank += variants->items[earlier].family == variant->family;
        double nearness = variant->family->plain ? 1 : variants->items[0].cost / variant->cost;
        wish_for(wishes, task, variant, task->weight * nearness / sqrt(rank));
    }
}

bool compile_promising(const Workshop *workshop, const Tasks *tasks, double until_ms, Error *error)
{
    bool cpu = workshop->storage->device->traits.architecture == ARCHITECTURE_CPU;
    double negligible_ms = workshop->options->tune == TUNE_FULL ? 0 : cpu ? 0.1 : 0.002;
    Wishes wishes = {0};
    for (const Task *task = tasks->items; task < tasks->items + tasks->count; task++)
        if (task->default_ms > negligible_ms)
            add_wishes(&wishes, task);
    if (wishes.count)
        qsort(wishes.items, wishes.count, sizeof(Wish), most_promising_first);
    for (int i = 0; i < wishes.count; i++)
        wishes.sources.items[i] = wishes.items[i].source;
    bool built = build_until(workshop, &wishes.sources, until_ms, error);
    sources_done(&wishes.sources);
    free(wishes.items);
    return built;
}

static int heaviest_first(const void *left, const void *right)
{
    const Task *a = *(Task *const *)left, *b = *(Task *const *)right;
    return (a->weight < b->weight) - (a->weight > b->weight);
}

bool hold_contests(const Workshop *workshop, Tasks *tasks, double allowed_ms, double patience,
                   Error *error)
{
    CLEANUP(free) Task **queue = must_calloc(tasks->count, sizeof(Task *));
    double deadline_ms = monotonic_ms() + allowed_ms, weight_left = 0;
    int count = 0;
    for (Task *task = tasks->items; task < tasks->items + tasks->count; task++) {
        weight_left += task->weight;
        if (task->weight > 0)
            queue[count++] = task;
    }
    qsort(queue, count, sizeof(Task *), heaviest_first);
    for (int i = 0; i < count; i++) {
        Task *task = queue[i];
        double share = task->weight / MAX(weight_left, task->weight);
        if (!keep_going(workshop->options, "tune", i, count, error) ||
            !hold_contest(workshop, task->choice, share * (deadline_ms - monotonic_ms()),
                          patience * task->default_ms, &task->best_ms, error))
            return false;
        weight_left -= task->weight;
    }
    return true;
}
