/* The default plan of each built-in network, and of a transformer's layers, stays inside what real
 * Mali devices report. */
#include <string.h>

#include "kernels/tuner/cut.h"
#include "ops/passes/passes.h"
#include "tests/unit/job/job_support.h"

static void names_give_the_architecture(void **state)
{
    (void)state;
    static const struct {
        const char *name, *model;
        Architecture architecture;
    } NAMES[] = {
        {"Mali-T860", "T860", ARCHITECTURE_MIDGARD},
        {"Mali-G52 r1p0", "G52", ARCHITECTURE_BIFROST},
        {"Mali-G71", "G71", ARCHITECTURE_BIFROST},
        {"Mali-G710 r0p0", "G710", ARCHITECTURE_VALHALL},
        {"Mali-LODX r0p0", "G610", ARCHITECTURE_VALHALL},
        {"Mali-G610 (Panfrost)", "G610", ARCHITECTURE_VALHALL},
        {"Mali-G925-Immortalis MC12 r0p1", "G925", ARCHITECTURE_VALHALL},
    };
    for (size_t i = 0; i < COUNT_OF(NAMES); i++) {
        CLEANUP(free) char *model = mali_model(NAMES[i].name);
        assert_string_equal(model, NAMES[i].model);
        assert_int_equal(architecture_of(NAMES[i].name, true), NAMES[i].architecture);
    }
    assert_null(mali_model("NVIDIA H100"));
}

/* Where a listing is silent, the smallest figure that any Mali has. */
static Traits traits_of(const json_t *listing)
{
    CLEANUP(json_decref)
    json_t *description = json_pack(
        "{s:s,s:s,s:f,s:f,s:O*,s:O*,s:f,s:f,s:b}", "type", "gpu", "name",
        json_get_string(listing, "device_name"), "compute_units",
        json_get_number(listing, "compute_units", 1), "max_work_group_size",
        json_get_number(listing, "max_work_group_size", 128), "max_work_item_sizes",
        json_object_get(listing, "max_work_item_sizes"), "extensions",
        json_object_get(listing, "extensions"), "local_memory_bytes",
        json_get_number(listing, "local_mem_size", 32768), "max_allocation_bytes",
        json_get_number(listing, "max_mem_alloc_size", 512 << 20), "unified_memory", true);
    return traits_from(description);
}

/* A Mali's local memory is slow. A reduction may join its work-items' sums there, and attention may
 * stage what it reads many times, as may a product its one row of input. */
static uint64_t local_allowance(const Traits *device, const Site *site)
{
    const Operator *op = site->node->op;
    if (op == &op_attention || op == &op_cached_attention)
        return device->local_limit;
    if (op == &op_packed_matmul) {
        bool is_one_row = shape_elements(&site->input->shape) == site->node->params.packed.depth;
        return MIN(4096 + (is_one_row ? tensor_bytes(site->input) : 0), device->local_limit);
    }
    return op->kind == KIND_REDUCTION || op == &op_matmul || op == &op_block_matmul ? 4096 : 0;
}

static void check_launch(const Traits *device, const Site *site, const Launch *launch)
{
    /* Midgard leaves a register-hungry kernel work-groups of 64. */
    int limit = device->architecture == ARCHITECTURE_MIDGARD ? 64 : device->max_group;
    Geometry geometry;
    Error error;
    bool fits = geometry_of(device, launch, (GroupShape){0}, limit, &geometry, &error);
    if (!fits)
        print_error("%s: %s\n", site->node->op->name, error.detail);
    assert_true(fits);
    assert_in_range(geometry.group[0] * geometry.group[1] * geometry.group[2], 1, limit);
    for (int i = 0; i < 3; i++) {
        assert_in_range(geometry.group[i], 1, device->max_group_sides[i]);
        assert_int_equal(geometry.items[i] % geometry.group[i], 0);
    }
    assert_true(launch->work / geometry_piece_count(&geometry) <= device->max_launch_work);
    uint64_t parameter_bytes = 0, local_bytes = launch->local_bytes;
    for (int i = 0; i < launch->argument_count; i++) {
        const Argument *argument = &launch->arguments[i];
        local_bytes += argument->kind == ARGUMENT_LOCAL ? argument->bytes : 0;
        assert_true(argument->bytes <= device->max_allocation);
        parameter_bytes += argument->kind == ARGUMENT_VALUE ? ROUND_UP(argument->bytes, 8) : 8;
    }
    assert_in_range(local_bytes, 0, local_allowance(device, site));
    assert_true(parameter_bytes <= 256); /* the least that OpenCL allows a device */
}

static void check_plan(const Traits *device, const Graph *graph)
{
    Program program = program_lower(graph);
    StepChoice *choices;
    Error error;
    assert_true(
        choices_for(device, &program, &(PlanOptions){TUNE_OFF}, 512 << 20, &choices, &error));
    for (const StepChoice *choice = choices; choice < choices + program.step_count; choice++) {
        if (choice->variants.count == 0)
            continue;
        const Variant *variant = &choice->variants.items[0];
        const Knobs *knobs = &variant->knobs;
        assert_true(knobs->rows * MAX(knobs->columns, knobs->height * knobs->vector) <=
                    device->max_tile);
        assert_true(!knobs->half || device->half_arithmetic);
        if (choice->site.node->op == &op_conv2d) {
            assert_false(variant->family->plain);
            assert_int_equal(variant->family->method, device->architecture == ARCHITECTURE_BIFROST
                                                          ? CONV_DIRECT
                                                          : CONV_GEMM);
        }
        Recipe recipe = variant_recipe(variant, &choice->site);
        for (int i = 0; i < recipe.launch_count; i++)
            check_launch(device, &choice->site, &recipe.launches[i]);
        recipe_done(&recipe);
    }
    choices_free(choices, program.step_count);
    program_done(&program);
}

static void check_job(const json_t *listings, const char *job)
{
    CLEANUP(graph_free) Graph *graph = NULL;
    job_free(job_built(job, BUILD_SHAPES, &graph));
    Error error;
    assert_true(graph_optimize(graph, &error));
    for (size_t i = 0; i < json_array_size(listings); i++) {
        Traits device = traits_of(json_array_get(listings, i));
        assert_true(is_mali(&device));
        check_plan(&device, graph);
    }
}

static void check_listings(const json_t *listings)
{
    static const char *const DTYPES[] = {"f32", "f16", "qasymm8"};
    CLEANUP(json_decref) json_t *networks = networks_json();
    assert_true(json_array_size(networks) >= 10 && json_array_size(listings) > 0);
    for (size_t i = 0; i < json_array_size(networks) * COUNT_OF(DTYPES); i++) {
        CLEANUP(free)
        char *job =
            must_format("{'model':'%s','dtype':'%s'}",
                        json_get_string(json_array_get(networks, i / 3), "name"), DTYPES[i % 3]);
        check_job(listings, job);
    }
    static const char *const TRANSFORMER_LAYERS[] = {
        "{'op':'attention','input':[1,12,512,64],'params':{'masked':true}}",
        "{'op':'attention','input':[1,8,77,128],'params':{'causal':true}}",
        "{'op':'cached_attention','input':[512,32,64],'params':{'context':640,'heads':8}}",
        "{'op':'cached_attention','input':[1,32,128],'params':{'context':4096,'heads':8}}",
        "{'op':'matmul','input':[12,197,64],'params':{'n':197}}",
        "{'op':'block_matmul','input':[1,4096],'params':{'n':4096}}",
        "{'op':'packed_matmul','input':[1,4096],'params':{'n':4096,'type':'q4_k'}}",
        "{'op':'packed_matmul','input':[512,2048],'params':{'n':8192}}",
        "{'op':'layer_norm','input':[1,197,768]}",
        "{'op':'group_norm','input':[1,64,64,320],'params':{'groups':32}}",
        "{'op':'reduce_max','input':[128,30522]}",
        "{'op':'top_k','input':[1,8400],'params':{'k':300}}",
        "{'op':'gather','input':[30522,384],'tensors':{'indices':{'shape':[1,128]}}}",
    };
    for (size_t i = 0; i < COUNT_OF(TRANSFORMER_LAYERS); i++)
        check_job(listings, TRANSFORMER_LAYERS[i]);
}

static void check_chain(const Traits *device, const Site *site)
{
    Variants variants = variants_for(site);
    assert_true(variants.count > 0 || site->lead > 1);
    for (int i = 0; i < MIN(variants.count, 8); i++) {
        Recipe recipe = variant_recipe(&variants.items[i], site);
        Geometry geometry;
        Error error;
        assert_true(geometry_of(device, recipe.launches, (GroupShape){0}, device->max_group,
                                &geometry, &error));
        recipe_done(&recipe);
    }
    free(variants.items);
}

static void a_mali_is_offered_chains_that_fit_it(void **state)
{
    (void)state;
    CLEANUP(graph_free) Graph *graph = NULL;
    job_free(job_built("{'model':'mobilenet','dtype':'qasymm8'}", BUILD_SHAPES, &graph));
    Error error;
    assert_true(graph_optimize(graph, &error));
    CLEANUP(json_decref)
    json_t *listing = quoted_json("{'device_name':'Mali-G31','local_mem_size':16384}");
    Traits device = traits_of(listing);
    Program program = program_lower(graph);
    StepChoice *choices;
    assert_true(choices_for(&device, &program, &(PlanOptions){0}, 512 << 20, &choices, &error));
    CLEANUP(free) int *horizons = chain_horizons(choices, program.step_count);
    int pairs = 0;
    for (int first = 0; first < program.step_count; first++) {
        pairs += horizons[first] > first;
        for (int last = first + 1; last <= horizons[first]; last++) {
            Site site = chain_site(choices, first, last);
            check_chain(&device, &site);
        }
    }
    assert_int_equal(pairs, 25); /* its 13 depthwise and 13 1x1 layers alternate */
    choices_free(choices, program.step_count);
    program_done(&program);
}

static void plans_fit_one_device_of_each_family(void **state)
{
    (void)state;
    CLEANUP(json_decref)
    json_t *listings = quoted_json("[{'device_name':'Mali-T860'},{'device_name':'Mali-G31'},"
                                   "{'device_name':'Mali-G57','extensions':['cl_khr_fp16']}]");
    check_listings(listings);
}

static void plans_fit_every_listed_device(void **state)
{
    (void)state;
    const char *folder = getenv("NNBENCH_TESTDATA");
    if (!folder) {
        print_message("NNBENCH_TESTDATA is not set\n");
        skip();
    }
    CLEANUP(free) char *path = must_format("%s/data/mali-devices.json", folder);
    CLEANUP(json_decref) json_t *file = json_load_file(path, 0, NULL);
    check_listings(json_object_get(file, "devices"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_give_the_architecture),
        cmocka_unit_test(plans_fit_one_device_of_each_family),
        cmocka_unit_test(plans_fit_every_listed_device),
        cmocka_unit_test(a_mali_is_offered_chains_that_fit_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
