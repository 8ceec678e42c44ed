/* An operator that leaves out a required part of its descriptor would get a silent default. */
#include "tests/unit/passes/sketch.h"

#define assert_has(op, part)                                                                       \
    if (!(op)->part)                                                                               \
    fail_msg("%s has no %s", (op)->name, #part)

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
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_descriptor_is_whole)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
