/* An operator that leaves out a required part of its descriptor would get a silent default. */
#include "kernels/recipe/family.h"
#include "tests/unit/job/job_support.h"

#define assert_has(op, part) expect_part(op, (op)->part, #part)

static void expect_part(const Operator *op, bool present, const char *part)
{
    if (!present)
        print_error("%s has no %s\n", op->name, part);
    assert_true(present);
}

static void every_descriptor_is_whole(void **state)
{
    (void)state;
    for (const Operator *const *each = OPERATORS; *each; each++) {
        const Operator *op = *each;
        assert_non_null(op->name);
        assert_has(op, summary);
        assert_has(op, example);
        assert_has(op, kind);
        assert_has(op, min_inputs);
        assert_has(op, scale_rule);
        assert_has(op, infer);
        assert_has(op, macs);
        assert_has(op, reference);
        assert_has(op, bound);
        assert_true(op->max_inputs >= op->min_inputs);
        for (int slot = 0; slot < op->max_inputs; slot++)
            assert_int_not_equal(operator_use(op, slot), 0);
        if (op->scale_rule == SCALE_ACCUMULATED)
            assert_has(op, multiplier);
        if (op->unview || op->only_reshapes)
            assert_has(op, view);
        assert_true(!(op->view || op->part) || op->kind == KIND_MOVEMENT);
        assert_has(op, fields);
        if (op->min_inputs > 1)
            assert_has(op, operand);
        if (op->kind == KIND_ELEMENT_WISE) {
            assert_has(op, row.real);
            assert_has(op, row.opencl);
            assert_has(op, row.error);
        }
        if (op->row.bools || op->row.opencl_integer)
            assert_has(op, row.integer);
    }
}

/* The plain kernel is the last resort, so an operator without one could not run on some device. */
static void every_example_has_a_plain_kernel(void **state)
{
    (void)state;
    CLEANUP(json_decref)
    json_t *description = quoted_json("{'type':'gpu','name':'Any','max_work_group_size':64}");
    Traits device = traits_from(description);
    for (const Operator *const *op = OPERATORS; *op; op++) {
        CLEANUP(graph_free) Graph *graph = NULL;
        job_free(job_built((*op)->example, BUILD_SHAPES, &graph));
        assert_ptr_equal(graph->nodes[0].op, *op);
        Program program = program_lower(graph);
        Site site = site_of(&device, &program, 0);
        Variants variants = variants_for(&site);
        expect_part(*op, variants.count && variants.items[variants.count - 1].family->plain,
                    "plain kernel");
        free(variants.items);
        program_done(&program);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_descriptor_is_whole),
        cmocka_unit_test(every_example_has_a_plain_kernel),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
