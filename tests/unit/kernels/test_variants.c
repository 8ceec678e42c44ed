/* Every family agrees with the reference on seeded random jobs, in every type and arithmetic, on
 * device cl0. The device also poses as others, so that their variants run here too, and PoCL is
 * lent the built-ins of their extensions.
 *
 * Compiling is most of the cost, so a variant runs only if it covers something new. VARIANT_ROUNDS
 * takes a sample instead: so many jobs of every kind, and VARIANTS_PER_FAMILY variants for each.
 * VARIANT_SEED and VARIANT_MAX_WORK change the jobs. VARIANT_FAMILY, VARIANT_KIND, VARIANT_DTYPE,
 * VARIANT_POSE and VARIANT_NAME filter them, each by a list of names. A list of kinds may start
 * with "except". A third of the jobs ask
 * for images; VARIANT_STORAGE makes that all of them (image) or none (buffer). */
#include <string.h>

#include "base/text.h"
#include "kernels/tuner/placement.h"
#include "kernels/tuner/trial.h"
#include "tests/mock/built_ins.h"
#include "tests/unit/job/job_support.h"
#include "tests/unit/kernels/coverage.h"
#include "tests/unit/kernels/random_jobs.h"
#include "tests/unit/kernels/setting.h"

static bool is_wanted(const char *filter, const char *name)
{
    const char *wanted = getenv(filter);
    return !wanted || text_has_word(wanted, name) != text_has_word(wanted, "except");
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

/* For each type: enough to offer every family in every pose and layout, and when to give up. */
#define LEAST_ROUNDS 20
#define MOST_ROUNDS 400

typedef struct {
    Device *device;
    Traits own;
    bool samples, lends;
    uint64_t random;
    const char *pose;
    json_t *checked; /* a set of coverage keys */
    StorageKind storage;
    int runs, half_runs, image_runs, failures;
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
    traits->images = survey->own.images;
    traits->max_launch_work = 2e4; /* so that these small launches are split too */
}

/* The 8-bit kernels are the slowest to compile, and come in four arithmetics. So their larger tiles
 * and longer chains are left to samples. */
#define LARGEST_8_BIT_TILE 32
#define LONGEST_8_BIT_CHAIN 3

static bool stays_small(const Survey *survey, const Site *site)
{
    return !survey->samples && dtype_is_quantized(site->input->dtype);
}

/* A sample tells variants and layouts apart too. */
static json_t *keys_of(const Survey *survey, const StepChoice *choice, int index)
{
    const Variant *variant = &choice->variants.items[index];
    json_t *keys = coverage_of(variant, &choice->site);
    if (survey->samples) {
        CLEANUP(free)
        char *key = must_format("%s %s %d", variant_name(variant).text,
                                dtype_name(choice->site.input->dtype), choice->site.planar);
        json_object_set_new(keys, key, json_true());
    }
    return keys;
}

static bool covers_more(const Survey *survey, const StepChoice *choice, int index)
{
    CLEANUP(json_decref) json_t *keys = keys_of(survey, choice, index);
    return coverage_lacks(survey->checked, keys) != NULL;
}

static bool uses_images(const Variant *variant, const Site *site)
{
    KernelSources sources = {0};
    variant_sources(variant, site, &sources);
    bool uses = false;
    for (int i = 0; i < sources.count; i++)
        uses |= strstr(sources.items[i].options, "-DIMAGES") != NULL;
    sources_done(&sources);
    return uses;
}

/* A sample of images spends no time on the variants that stay in buffers. */
static bool has_wanted_storage(const Survey *survey, const Variant *variant, const Site *site)
{
    return !survey->samples || is_wanted("VARIANT_STORAGE", "buffer") || uses_images(variant, site);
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
        int index = order[turn % count], siblings = 0;
        const Variant *variant = &choice->variants.items[index];
        for (int i = 0; i < picked; i++)
            siblings += choice->variants.items[ret[i]].family == variant->family;
        if (stays_small(survey, &choice->site) &&
            variant->knobs.rows * variant->knobs.columns > LARGEST_8_BIT_TILE)
            continue;
        if (siblings < (turn < count ? setting("VARIANTS_PER_FAMILY", 1) : 1) &&
            is_wanted("VARIANT_FAMILY", variant->family->name) &&
            is_wanted("VARIANT_NAME", variant_name(variant).text) &&
            (turn >= count || covers_more(survey, choice, index)) && choice_allows(choice, index) &&
            has_wanted_storage(survey, variant, &choice->site))
            ret[picked++] = index;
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
        json_object_update_new(survey->checked, keys_of(survey, choice, picked[i]));
        survey->runs++;
        survey->half_runs += variant->knobs.half;
        survey->image_runs += uses_images(variant, &choice->site);
        survey->failures += !agrees;
        if (!agrees)
            fprintf(stderr, "%s, as %s, storage %s: %s\n", job, survey->pose,
                    choice_name(STORAGE_CHOICES, survey->storage), error.detail);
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
    int first =
        stays_small(survey, &choices[last].site) ? MAX(last + 1 - LONGEST_8_BIT_CHAIN, 0) : 0;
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

static void check_job(Survey *survey, const RandomKind *kind, const Draw *draw)
{
    CLEANUP(free) char *job = NULL;
    CLEANUP(graph_free) Graph *graph = NULL;
    /* A simulator takes far too long over the larger jobs, so it gets another draw. */
    for (int draws = 0; draws == 0 || (draws < 100 && is_too_much(graph)); draws++) {
        free(job);
        graph_free(graph);
        graph = random_graph(kind, draw, &job);
    }
    Program program = program_lower(graph);
    Storage storage = storage_for(survey->device, graph, &program);
    PlanOptions options = {.storage = survey->storage};
    StepChoice *choices;
    Error error;
    assert_true((survey->storage == STORAGE_IMAGE
                     ? choices_in_images(&survey->device->traits, &program, &options, 1U << 30,
                                         &choices, &error)
                     : choices_for(&survey->device->traits, &program, &options, 1U << 30, &choices,
                                   &error)));
    storage_hold_until(&storage, NULL);
    if (kind->site == GPU_NHWC_CHAIN)
        check_chain(survey, &storage, choices, job);
    /* A step in another type than the job's is left to that type's jobs, and so is the layer that
     * only reads the jobs' spare input. */
    for (int i = 0; i < program.step_count && kind->site != GPU_NHWC_CHAIN; i++)
        if (choices[i].variants.count && strcmp(choices[i].site.node->name, "z") != 0 &&
            (survey->samples || choices[i].site.input->dtype == draw->dtype))
            check_site(survey, &storage, &choices[i], job);
    choices_free(choices, program.step_count);
    storage_done(&storage);
    program_done(&program);
    programs_tidy(survey->device);
}

/* One job of each kind that has any of these types. */
static void take_round(Survey *survey, unsigned types, int round)
{
    const int poses = COUNT_OF(POSES);
    for (const RandomKind *kind = RANDOM_KINDS; kind->name; kind++) {
        unsigned left = kind->types & types;
        if (!left || !is_wanted("VARIANT_KIND", kind->name))
            continue;
        int turn = round + 11 * (int)(kind - RANDOM_KINDS), pose = turn % poses;
        for (int skipped = turn % __builtin_popcount(left); skipped > 0; skipped--)
            left &= left - 1;
        Draw draw = {&survey->random, (DType)__builtin_ctz(left), LAYOUT_NHWC, turn};
        if (kind->site != ANY_SITE)
            pose = MAX(pose, 1);
        else if (random_between(&survey->random, 0, 1))
            draw.layout = LAYOUT_NCHW;
        for (int tried = 0; tried < poses && !is_wanted("VARIANT_POSE", POSES[pose].name); tried++)
            pose = (pose + 1) % poses;
        survey->pose = POSES[pose].name;
        pose_as(survey, POSES[pose].description);
        bool images =
            getenv("VARIANT_STORAGE") ? is_wanted("VARIANT_STORAGE", "image") : turn % 3 == 0;
        survey->storage = images ? STORAGE_IMAGE : STORAGE_BUFFER;
        check_job(survey, kind, &draw);
    }
}

/* Only PoCL is lent every arithmetic, and only the whole list of kinds reaches every family. */
static void cover_type(Survey *survey, DType dtype, int seed)
{
    CLEANUP(json_decref) json_t *wanted = json_object();
    bool reaches_all = survey->lends && !getenv("VARIANT_KIND") && !getenv("VARIANT_POSE") &&
                       !getenv("VARIANT_NAME");
    if (reaches_all)
        coverage_add_wanted(wanted, dtype, getenv("VARIANT_FAMILY"),
                            is_wanted("VARIANT_STORAGE", "image"));
    survey->random = (uint64_t)seed << 8 | dtype;
    for (int round = 0;
         round < (coverage_lacks(survey->checked, wanted) ? MOST_ROUNDS : LEAST_ROUNDS); round++)
        take_round(survey, 1U << dtype, seed + round + (int)dtype);
    for (const char *key; (key = coverage_lacks(survey->checked, wanted)); survey->failures++) {
        fprintf(stderr, "%s was never run\n", key);
        json_object_del(wanted, key);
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
                     .checked = json_object()};
    create_program = device->cl.CreateProgramWithSource;
    device->cl.CreateProgramWithSource = create_with_built_ins;
    unsigned types = 0;
    for (DType dtype = DTYPE_F32; dtype <= DTYPE_BOOL; dtype++)
        types |= (unsigned)is_wanted("VARIANT_DTYPE", dtype_name(dtype)) << dtype;
    for (int round = 0; round < setting("VARIANT_ROUNDS", 0); round++)
        take_round(&survey, types, seed + round);
    for (DType dtype = DTYPE_F32; dtype <= DTYPE_BOOL && !survey.samples; dtype++)
        if (types >> dtype & 1)
            cover_type(&survey, dtype, seed);
    print_message("%d runs on %s covered %zu combinations, %d in half arithmetic, %d with images\n",
                  survey.runs, json_get_string(device->description, "name"),
                  json_object_size(survey.checked), survey.half_runs, survey.image_runs);
    json_decref(survey.checked);
    assert_true(survey.runs > 0);
    assert_int_equal(survey.failures, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(variants_agree_with_the_reference)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
