/* Every family's variants agree with the reference on seeded random jobs, on device cl0. The device
 * also poses as others, so that their variants run here too.
 *
 * The environment widens the sample: VARIANT_ROUNDS (each takes one job of every kind),
 * VARIANTS_PER_FAMILY, VARIANT_SEED, VARIANT_MAX_WORK, and the filters VARIANT_KIND, VARIANT_DTYPE,
 * VARIANT_POSE and VARIANT_NAME.
 */
#include <string.h>

#include "kernels/tuner/fusion.h"
#include "kernels/tuner/trial.h"
#include "tests/unit/job/job_support.h"
#include "tests/unit/kernels/random_jobs.h"

static int setting(const char *name, int fallback)
{
    const char *text = getenv(name);
    return text ? (int)strtol(text, NULL, 10) : fallback;
}

static bool is_wanted(const char *filter, const char *name)
{
    const char *wanted = getenv(filter);
    return !wanted || strcmp(wanted, name) == 0;
}

static const struct {
    const char *name, *description;
} POSES[] = {
    {"itself", NULL},
    {"valhall", "{'type':'gpu','name':'Mali-G610','compute_units':4,'max_work_group_size':256,"
                "'local_memory_bytes':32768}"},
    {"discrete", "{'type':'gpu','name':'Any','compute_units':8,'max_work_group_size':256,"
                 "'dedicated_local_memory':true,'local_memory_bytes':32768}"},
};

typedef struct {
    Device *device;
    Traits own;
    uint64_t random;
    json_t *offered, *checked; /* sets of "variant dtype layout" */
    int runs, half_runs, failures;
} Survey;

static void pose_as(Survey *survey, const char *description)
{
    Traits *traits = &survey->device->traits;
    *traits = survey->own;
    if (!description)
        return;
    CLEANUP(json_decref) json_t *parsed = quoted_json(description);
    *traits = traits_from(parsed);
    traits->dot = survey->own.dot;
    traits->half_arithmetic = survey->own.half_arithmetic;
    traits->max_allocation = survey->own.max_allocation;
    traits->unified_memory = survey->own.unified_memory;
    traits->max_launch_work = 2e4; /* so that these small launches are split too */
}

static char *coverage_key(const NodeChoice *choice, int variant)
{
    return must_format("%s %s %d", variant_name(&choice->variants.items[variant]).text,
                       dtype_name(choice->site.input->dtype), choice->site.layout);
}

/* A few of each family, in random order, and those that were never checked first. */
static int pick_variants(Survey *survey, const NodeChoice *choice, int *ret)
{
    int count = choice->variants.count, picked = 0;
    CLEANUP(free) int *order = must_calloc(count, sizeof(int));
    for (int i = 0; i < count; i++) {
        int other = random_between(&survey->random, 0, i);
        order[i] = order[other];
        order[other] = i;
    }
    for (int turn = 0; turn < 2 * count; turn++) {
        int variant = order[turn % count], siblings = 0;
        if (!is_wanted("VARIANT_NAME", variant_name(&choice->variants.items[variant]).text))
            continue;
        for (int i = 0; i < picked; i++)
            siblings +=
                choice->variants.items[ret[i]].family == choice->variants.items[variant].family;
        CLEANUP(free) char *key = coverage_key(choice, variant);
        json_object_set_new(survey->offered, key, json_true());
        bool is_new = !json_object_get(survey->checked, key);
        if (turn < count ? is_new && siblings < setting("VARIANTS_PER_FAMILY", 1) : siblings == 0)
            ret[picked++] = variant;
    }
    return picked;
}

static void build_together(Device *device, const NodeChoice *choice, const int *picked, int count)
{
    CLEANUP(free) ProgramSource *sources = NULL;
    size_t source_count = 0;
    for (int i = 0; i < count; i++) {
        Recipe recipe = variant_recipe(&choice->variants.items[picked[i]], &choice->site);
        for (int j = 0; j < recipe.launch_count; j++)
            *APPEND(sources, source_count) = recipe.launches[j].program;
        recipe_done(&recipe);
    }
    programs_build(device, sources, source_count);
}

static void check_node(Survey *survey, Storage *storage, const NodeChoice *choice, const char *job)
{
    CLEANUP(free) int *picked = must_calloc(choice->variants.count, sizeof(int));
    int count = pick_variants(survey, choice, picked);
    build_together(survey->device, choice, picked, count);
    Trial trial;
    Error error;
    assert_true(trial_begin(storage, &choice->site, &trial, &error));
    for (int i = 0; i < count; i++) {
        const Variant *variant = &choice->variants.items[picked[i]];
        GroupShape shape = {16 << random_between(&survey->random, 0, 3)};
        shape.width = 1 << random_between(&survey->random, 0, 5);
        bool agrees = trial_check(&trial, variant, shape, &error);
        if (!agrees && error.kind == ERROR_UNSUPPORTED)
            continue; /* its registers leave too small a work-group */
        CLEANUP(free) char *key = coverage_key(choice, picked[i]);
        json_object_set_new(survey->checked, key, json_true());
        survey->runs++;
        survey->half_runs += variant->knobs.half;
        survey->failures += !agrees;
        if (!agrees)
            fprintf(stderr, "%s on %s: %s\n", key, job, error.detail);
    }
    trial_done(&trial);
}

static bool is_too_much(const Graph *graph)
{
    Work work = graph_work(graph);
    return work.macs + work.bytes > setting("VARIANT_MAX_WORK", INT32_MAX);
}

/* The longest chain that ends the graph, if a stride leaves no pixel unread. */
static void check_chain(Survey *survey, Storage *storage, const NodeChoice *choices,
                        const char *job)
{
    int last = storage->graph->node_count - 1;
    CLEANUP(free) int *horizons = chain_horizons(choices, last + 1);
    int first = 0;
    while (horizons && horizons[first] < last)
        first++;
    if (!horizons || first == last)
        return;
    storage_replace(storage, placement_holding(storage->graph, horizons));
    NodeChoice chain = {chain_site(choices, first, last)};
    chain.variants = variants_for(&chain.site);
    assert_true(chain.variants.count > 0);
    check_node(survey, storage, &chain, job);
    free(chain.variants.items);
}

static void check_job(Survey *survey, const RandomKind *kind, DType dtype, Layout layout)
{
    CLEANUP(free) char *job = NULL;
    CLEANUP(graph_free) Graph *graph = NULL;
    /* A simulator takes far too long over the larger jobs, so it gets another draw. */
    for (int draws = 0; draws == 0 || (draws < 100 && is_too_much(graph)); draws++) {
        free(job);
        graph_free(graph);
        graph = random_graph(kind, dtype, layout, &survey->random, &job);
    }
    Storage storage = storage_for(survey->device, graph);
    NodeChoice *choices;
    Error error;
    assert_true(choices_for(&survey->device->traits, graph, &storage.placement,
                            &(Constraints){.spare_bytes = 1u << 30}, &choices, &error));
    if (kind->site == GPU_NHWC_CHAIN)
        check_chain(survey, &storage, choices, job);
    for (int i = 0; i < graph->node_count && kind->site != GPU_NHWC_CHAIN; i++)
        if (choices[i].variants.count && !choices[i].site.inputs_in_place)
            check_node(survey, &storage, &choices[i], job);
    choices_free(choices, graph->node_count);
    storage_done(&storage);
    programs_tidy(survey->device);
}

static DType dtype_for(const RandomKind *kind, int turn)
{
    for (int dtype = 0; dtype < 4; dtype++)
        if (getenv("VARIANT_DTYPE") && is_wanted("VARIANT_DTYPE", dtype_name(dtype)))
            turn = dtype;
    return kind->site == GPU_NHWC_8_BIT ? DTYPE_QASYMM8 + turn % 2
                                        : turn % (kind->float_only ? 2 : 4);
}

static void variants_agree_with_the_reference(void **state)
{
    (void)state;
    CLEANUP(device_free) Device *device = NULL;
    Error error;
    assert_true(device_open(&(DeviceOptions){.id = "cl0"}, &device, &error));
    int seed = setting("VARIANT_SEED", 1);
    Survey survey = {device, device->traits, seed, json_object(), json_object()};
    /* Any 24 rounds in a row give each kind every type, layout and pose. */
    for (int round = 0; round < setting("VARIANT_ROUNDS", 1); round++) {
        for (const RandomKind *kind = RANDOM_KINDS; kind->name; kind++) {
            int turn = seed + round + 5 * (int)(kind - RANDOM_KINDS), pose = turn % 3;
            if (kind->site != ANY_SITE)
                pose = 1 + turn / 4 % 2;
            for (int tried = 0; tried < 3 && !is_wanted("VARIANT_POSE", POSES[pose].name); tried++)
                pose = (pose + 1) % 3;
            pose_as(&survey, POSES[pose].description);
            if (is_wanted("VARIANT_KIND", kind->name))
                check_job(&survey, kind, dtype_for(kind, turn),
                          kind->site != ANY_SITE ? LAYOUT_NHWC : turn / 4 % 2);
        }
    }
    print_message("%d runs on %s covered %zu of %zu variants, types and layouts offered; 8-bit "
                  "sums by %s, %d in half arithmetic\n",
                  survey.runs, json_get_string(device->description, "name"),
                  json_object_size(survey.checked), json_object_size(survey.offered),
                  dot_product_name(survey.own.dot), survey.half_runs);
    json_decref(survey.offered);
    json_decref(survey.checked);
    assert_true(survey.runs > 0);
    assert_int_equal(survey.failures, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(variants_agree_with_the_reference)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
