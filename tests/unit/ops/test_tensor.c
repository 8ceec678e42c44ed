#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include "ops/tensor.h"

#undef fail
#include <cmocka.h>

/* From the definition of the format. */
static double half_value(uint16_t half)
{
    int exponent = half >> 10 & 31, fraction = half & 1023;
    double magnitude = exponent ? ldexp(1024 + fraction, exponent - 25) : ldexp(fraction, -24);
    return half >> 15 ? -magnitude : magnitude;
}

static void every_finite_half_converts_exactly(void **state)
{
    (void)state;
    for (uint32_t half = 0; half <= UINT16_MAX; half++) {
        if ((half & 0x7c00) == 0x7c00)
            continue;
        assert_true(half_to_float(half) == half_value(half));
        assert_int_equal(float_to_half((float)half_value(half)), half);
    }
}

static void floats_round_to_the_nearest_half_and_ties_to_even(void **state)
{
    (void)state;
    for (uint16_t below = 0; below < 0x7c00; below++) {
        float middle = (float)(half_value(below) + half_value(below + 1)) / 2;
        assert_int_equal(float_to_half(nextafterf(middle, 0)), below);
        assert_int_equal(float_to_half(middle), below + below % 2);
        assert_int_equal(float_to_half(nextafterf(middle, INFINITY)), below + 1);
    }
}

static void infinities_and_nans_survive(void **state)
{
    (void)state;
    assert_int_equal(float_to_half(1e30F), 0x7c00);
    assert_true(half_to_float(float_to_half(-INFINITY)) == -INFINITY);
    assert_true(isnan(half_to_float(float_to_half(NAN))));
}

static void shapes_are_limited_without_overflow(void **state)
{
    (void)state;
    Error error;
    assert_true(shape_check(&(Shape){2, {2047, 1 << 20}}, &error));
    assert_false(shape_check(&(Shape){2, {2048, 1 << 20}}, &error));
    assert_false(shape_check(&(Shape){4, {65536, 65536, 65536, 65536}}, &error));
    assert_int_equal(error.kind, ERROR_TOO_LARGE);

    Shape longest = {6, {INT32_MIN, INT32_MIN, INT32_MIN, INT32_MIN, INT32_MIN, INT32_MIN}};
    assert_false(shape_check(&longest, &error));
    assert_int_equal(strlen(shape_text(&longest).text), 6 * 12 + 1);
}

static void setting_an_element_rounds_and_saturates(void **state)
{
    (void)state;
    static const struct {
        DType dtype;
        double value, stored;
    } CASES[] = {
        {DTYPE_QASYMM8, 2.5, 3},           {DTYPE_QASYMM8, -1, 0},
        {DTYPE_QASYMM8, NAN, 0},           {DTYPE_QASYMM8_SIGNED, -2.5, -3},
        {DTYPE_QASYMM8_SIGNED, 1e30, 127}, {DTYPE_I32, -1e30, INT32_MIN},
        {DTYPE_I64, 1e30, 0x1p63},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        int64_t element;
        element_set(CASES[i].dtype, &element, 0, CASES[i].value);
        assert_true(element_get(CASES[i].dtype, &element, 0) == CASES[i].stored);
    }
}

static void layouts_reorder_every_element_size(void **state)
{
    (void)state;
    enum { IMAGES = 2, PIXELS = 67, CHANNELS = 3, COUNT = IMAGES * PIXELS * CHANNELS };
    for (DType dtype = DTYPE_F32; dtype <= DTYPE_I64; dtype++) {
        Tensor tensor = {.dtype = dtype, .shape = {4, {IMAGES, 1, PIXELS, CHANNELS}}};
        int64_t logical[COUNT], planes[COUNT], back[COUNT];
        for (int i = 0; i < COUNT; i++)
            element_set(dtype, logical, i, i % 101);
        tensor_to_layout(&tensor, LAYOUT_NCHW, logical, planes);
        for (int i = 0; i < COUNT; i++) {
            int image = i / (PIXELS * CHANNELS), pixel = i / CHANNELS % PIXELS;
            int stored = (image * CHANNELS + i % CHANNELS) * PIXELS + pixel;
            assert_int_equal((int)element_get(dtype, planes, stored), i % 101);
        }
        tensor_from_layout(&tensor, LAYOUT_NCHW, planes, back);
        assert_memory_equal(back, logical, tensor_bytes(&tensor));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_finite_half_converts_exactly),
        cmocka_unit_test(floats_round_to_the_nearest_half_and_ties_to_even),
        cmocka_unit_test(infinities_and_nans_survive),
        cmocka_unit_test(shapes_are_limited_without_overflow),
        cmocka_unit_test(setting_an_element_rounds_and_saturates),
        cmocka_unit_test(layouts_reorder_every_element_size),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
