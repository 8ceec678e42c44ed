#include <math.h>
#include <setjmp.h>
#include <stdarg.h>

#include "ops/operators/reductions/lrn.h"
#include "ops/operators/reductions/softmax.h"
#include "ops/quant.h"

#undef fail
#include <cmocka.h>

static void assert_split(double real, int32_t fraction, int32_t exponent)
{
    Multiplier multiplier = multiplier_from(real);
    assert_int_equal(multiplier.fraction, fraction);
    assert_int_equal(multiplier.exponent, exponent);
}

static void multipliers_split_like_frexp(void **state)
{
    (void)state;
    assert_split(1, 1 << 30, 1);
    assert_split(-0.375, -3 * (1 << 29), -1);
    assert_split(1 - 0x1p-40, 1 << 30, 1);
    assert_split(0x1p-32, 1 << 30, -31);
    assert_split(0x1p-33, 0, 0);
    assert_split(0, 0, 0);
    assert_split(INFINITY, INT32_MAX, 30);
}

static void rescaling_rounds_twice(void **state)
{
    (void)state;
    /* The product takes halves up, and the shift takes them away from zero. */
    assert_int_equal(rescale(3, multiplier_from(0.5)), 2);
    assert_int_equal(rescale(-3, multiplier_from(0.5)), -1);
    assert_int_equal(rescale(-6, multiplier_from(0.25)), -2);
    assert_int_equal(rescale(5, multiplier_from(0.25)), 2); /* 2.5 -> 3, then 1.5 -> 2 */
}

static void rescaling_keeps_the_sign_of_any_product(void **state)
{
    (void)state;
    for (int exponent = -20; exponent < 200; exponent++) {
        Multiplier multiplier = multiplier_from(ldexp(0.7, exponent));
        assert_true(rescale(INT32_MAX, multiplier) > 512);
        assert_true(rescale(INT32_MIN, multiplier) < -512);
        assert_int_equal(rescale(0, multiplier), 0);
    }
}

static void activations_narrow_the_codes(void **state)
{
    (void)state;
    CodeRange codes = activation_codes(ACTIVATION_RELU6, DTYPE_QASYMM8_SIGNED, (Quant){0.25F, -9});
    assert_true(codes.low == -9 && codes.high == 15);
    codes = activation_codes(ACTIVATION_RELU6, DTYPE_QASYMM8, (Quant){1e-30F, 3});
    assert_true(codes.low == 3 && codes.high == 255);
    codes = activation_codes(ACTIVATION_NONE, DTYPE_QASYMM8_SIGNED, (Quant){1e30F, 3});
    assert_true(codes.low == -128 && codes.high == 127);
}

static void the_softmax_table_follows_exp_at_any_scale(void **state)
{
    (void)state;
    for (int exponent = -45; exponent < 20; exponent++) {
        float scale = ldexpf(0.8F, exponent);
        int32_t table[256];
        softmax_exp_table(1, scale, table);
        for (int below = 0; below < 256; below++)
            assert_true(fabs(table[below] * 0x1p-31 - exp(-below * (double)scale)) < 1e-6);
    }
}

static void lrn_entries_are_consecutive(void **state)
{
    (void)state;
    for (int32_t sum = 1; sum < 1 << 19; sum++) {
        int32_t step = lrn_table_index(sum) - lrn_table_index(sum - 1);
        assert_true(step == 1 || (step == 0 && sum > 1024));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(multipliers_split_like_frexp),
        cmocka_unit_test(rescaling_rounds_twice),
        cmocka_unit_test(rescaling_keeps_the_sign_of_any_product),
        cmocka_unit_test(activations_narrow_the_codes),
        cmocka_unit_test(the_softmax_table_follows_exp_at_any_scale),
        cmocka_unit_test(lrn_entries_are_consecutive),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
