/* Every family agrees with the reference on seeded random jobs, in every type and arithmetic, on
 * device cl0. The device also poses as others, so that their variants run here too, and PoCL is
 * lent the built-ins of their extensions.
 *
 * VARIANT_ROUNDS takes a sample instead: so many jobs of every kind, and VARIANTS_PER_FAMILY
 * variants for each. VARIANT_SEED and VARIANT_MAX_WORK change the jobs, and VARIANT_KIND,
 * VARIANT_DTYPE, VARIANT_POSE and VARIANT_NAME filter them. */
#include <string.h>

#include "base/text.h"
#include "kernels/tuner/cut.h"
#include "kernels/tuner/trial.h"
#include "tests/mock/built_ins.h"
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

#define GPU "'type':'gpu','max_work_group_size':256,'local_memory_bytes':32768,"

static const struct {
    const char *name, *description;
} POSES[] = {
    {"itself", NULL},
    {"valhall", "{" GPU "'name':'Mali-G610','compute_units':4,'extensions':['cl_khr_fp16',"
                "'cl_arm_integer_dot_product_accumulate_int8']}"},
    {"discrete", "{" GPU "'name':'Any','compute_units':8,'dedicated_local_memory':true}"},
    {"bifrost", "{" GPU "'name':'Mali-G52','compute_units':2,"
                "'extensions':['cl_arm_integer_dot_product_int8']}"},
    {"khronos", "{" GPU "'name':'Any','compute_units':8,'dedicated_local_memory':true,"
                "'extensions':['cl_khr_integer_dot_product']}"},
};

/* Any so many rounds in a row give each kind every type, layout and pose. */
#define FULL_CYCLE (8 * (int)COUNT_OF(POSES))

typedef struct {
    Device *device;
    Traits own;
    bool samples, lends;
    uint64_t random;
    json_t *offered, *checked; /* sets of coverage keys */
    int runs, half_runs, failures;
} Survey;

static __typeof__(((OpenCl *)NULL)->CreateProgramWithSource) create_program;
static const char *posed_as;

static cl_program create_with_built_ins(cl_context context, cl_uint count, const char **sources,
                                        const size_t *lengths, cl_int *ret_status)
{
    assert_true(count == 1 && !lengths);
    const char *all[BUILT_IN_COUNT + 1];
    count = 0;
    for (size_t i = 0; i < BUILT_IN_COUNT; i++)
        if (posed_as && strstr(posed_as, BUILT_INS[i].extension))
            all[count++] = BUILT_INS[i].source;
    all[count++] = sources[0];
    return create_program(context, count, all, NULL, ret_status);
}

static void pose_as(Survey *survey, const char *description)
{
    Traits *traits = &survey->device->traits;
    *traits = survey->own;
    posed_as = survey->lends ? description : NULL;
    if (!description)
        return;
    CLEANUP(json_decref) json_t *parsed = quoted_json(description);
    *traits = traits_from(parsed);
    if (!survey->lends) {
        traits->dot = survey->own.dot;
        traits->half_arithmetic = survey->own.half_arithmetic;
    }
    traits->max_allocation = survey->own.max_allocation;
    traits->unified_memory = survey->own.unified_memory;
    traits->max_launch_work = 2e4; /* so that these small launches are split too */
}

/* A sample tells variants and layouts apart too. */
static char *coverage_key(const Survey *survey, const StepChoice *choice, int index)
{
    const Variant *variant = &choice->variants.items[index];
    Recipe recipe = variant_recipe(variant, &choice->site);
    const char *arithmetic = recipe.arithmetic ?: "",
               *dtype = dtype_name(choice->site.input->dtype);
    recipe_done(&recipe);
    if (!survey->samples)
        return must_format("%s %s %s", variant->family->name, dtype, arithmetic);
    return must_format("%s %s %s %d", variant_name(variant).text, dtype, arithmetic,
                       choice->site.planar);
}

/* In random order, those that were never checked. A sample takes at least one of each family. */
static int pick_variants(Survey *survey, const StepChoice *choice, int *ret)
{
    int count = choice->variants.count, picked = 0;
    CLEANUP(free) int *order = must_calloc(count, sizeof(int));
    for (int i = 0; i < count; i++) {
        int other = random_between(&survey->random, 0, i);
        order[i] = order[other];
        order[other] = i;
    }
    for (int turn = 0; turn < (survey->samples ? 2 : 1) * count; turn++) {
        int variant = order[turn % count], siblings = 0;
        if (!is_wanted("VARIANT_NAME", variant_name(&choice->variants.items[variant]).text) ||
            !choice_allows(choice, variant))
            continue;
        for (int i = 0; i < picked; i++)
            siblings +=
                choice->variants.items[ret[i]].family == choice->variants.items[variant].family;
        CLEANUP(free) char *key = coverage_key(survey, choice, variant);
        json_object_set_new(survey->offered, key, json_true());
        bool is_new = !json_object_get(survey->checked, key);
        if (turn < count ? is_new && siblings < setting("VARIANTS_PER_FAMILY", 1) : siblings == 0)
            ret[picked++] = variant;
    }
    return picked;
}

static void build_together(Device *device, const StepChoice *choice, const int *picked, int count)
{
    KernelSources sources = {0};
    for (int i = 0; i < count; i++)
        variant_sources(&choice->variants.items[picked[i]], &choice->site, &sources);
    programs_build(device, sources.items, sources.count);
    sources_done(&sources);
}

static void check_site(Survey *survey, Storage *storage, const StepChoice *choice, const char *job)
{
    CLEANUP(free) int *picked = must_calloc(choice->variants.count, sizeof(int));
    int count = pick_variants(survey, choice, picked);
    if (count == 0)
        return;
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
        CLEANUP(free) char *key = coverage_key(survey, choice, picked[i]);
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
static void check_chain(Survey *survey, Storage *storage, const StepChoice *choices,
                        const char *job)
{
    int last = storage->program->step_count - 1;
    CLEANUP(free) int *horizons = chain_horizons(choices, last + 1);
    int first = 0;
    while (horizons && horizons[first] < last)
        first++;
    if (!horizons || first == last)
        return;
    storage_hold_until(storage, horizons);
    StepChoice chain = {chain_site(choices, first, last), .allowance = {UINT64_MAX}};
    chain.variants = variants_for(&chain.site);
    assert_true(chain.variants.count > 0);
    chain.variants.count = MIN(chain.variants.count, 128);
    check_site(survey, storage, &chain, job);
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
    Program program = program_lower(graph);
    Storage storage = storage_for(survey->device, graph, &program);
    StepChoice *choices;
    Error error;
    assert_true(choices_for(&survey->device->traits, &program, &(PlanOptions){0}, 1U << 30,
                            &choices, &error));
    if (kind->site == GPU_NHWC_CHAIN)
        check_chain(survey, &storage, choices, job);
    for (int i = 0; i < program.step_count && kind->site != GPU_NHWC_CHAIN; i++)
        if (choices[i].variants.count)
            check_site(survey, &storage, &choices[i], job);
    choices_free(choices, program.step_count);
    storage_done(&storage);
    program_done(&program);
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

static void expect_checked(Survey *survey, const char *family, DType dtype, const char *arithmetic)
{
    CLEANUP(free) char *key = must_format("%s %s %s", family, dtype_name(dtype), arithmetic);
    if (!json_object_get(survey->checked, key)) {
        fprintf(stderr, "%s was never run\n", key);
        survey->failures++;
    }
}

static void expect_all_checked(Survey *survey)
{
    static const char *const NAMES[] = {
#define FAMILY(name) #name,
#include "kernels/families/list.h"
#undef FAMILY
    };
    for (size_t i = 0; i < COUNT_OF(NAMES); i++) {
        const char *name = NAMES[i];
        bool tiles = text_has_word("conv_direct conv_gemm matrix", name);
        bool dots = tiles || text_has_word("conv_staged depthwise_dot chain", name);
        for (DType dtype = DTYPE_F32; dtype <= DTYPE_QASYMM8_SIGNED; dtype++) {
            if (text_has_word(dtype_is_float(dtype) ? "depthwise_dot"
                                                    : "conv_winograd lstm lstm_plain",
                              name))
                continue;
            if (dtype_is_float(dtype) || !dots) {
                expect_checked(survey, name, dtype, "");
                continue;
            }
            /* No GPU with Arm's dot products has fast local memory. */
            for (DotProduct dot = DOT_MULTIPLY; dot <= DOT_KHRONOS; dot++)
                if (dot == DOT_MULTIPLY || dot == DOT_KHRONOS || strcmp(name, "conv_staged") != 0)
                    expect_checked(survey, name, dtype, dot_product_name(dot));
        }
        if (tiles)
            expect_checked(survey, name, DTYPE_F16, "half");
    }
}

static void variants_agree_with_the_reference(void **state)
{
    (void)state;
    CLEANUP(device_free) Device *device = NULL;
    Error error;
    assert_true(device_open(&(DeviceOptions){.id = "cl0"}, &device, &error));
    int seed = setting("VARIANT_SEED", 1);
    Survey survey = {device,
                     device->traits,
                     getenv("VARIANT_ROUNDS") != NULL,
                     strcasestr(json_get_string(device->description, "platform"), "Portable") !=
                         NULL,
                     seed,
                     json_object(),
                     json_object()};
    create_program = device->cl.CreateProgramWithSource;
    device->cl.CreateProgramWithSource = create_with_built_ins;
    const int poses = COUNT_OF(POSES);
    for (int round = 0; round < setting("VARIANT_ROUNDS", 2 * FULL_CYCLE); round++) {
        for (const RandomKind *kind = RANDOM_KINDS; kind->name; kind++) {
            int turn = seed + round + 7 * (int)(kind - RANDOM_KINDS), pose = turn % poses;
            if (kind->site != ANY_SITE)
                pose = MAX(pose, 1);
            for (int tried = 0; tried < poses && !is_wanted("VARIANT_POSE", POSES[pose].name);
                 tried++)
                pose = (pose + 1) % poses;
            pose_as(&survey, POSES[pose].description);
            if (is_wanted("VARIANT_KIND", kind->name))
                check_job(&survey, kind, dtype_for(kind, turn),
                          kind->site != ANY_SITE ? LAYOUT_NHWC : turn / 4 % 2);
        }
    }
    print_message("%d runs on %s covered %zu of %zu combinations offered, %d in half arithmetic\n",
                  survey.runs, json_get_string(device->description, "name"),
                  json_object_size(survey.checked), json_object_size(survey.offered),
                  survey.half_runs);
    if (survey.lends && !survey.samples && !getenv("VARIANT_KIND"))
        expect_all_checked(&survey);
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
