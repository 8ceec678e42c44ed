#include "tests/unit/job/job_support.h"

#include "formats/job/ck/random.h"

static void follows_glibc(void **state)
{
    (void)state;
#ifdef __GLIBC__
    static const int32_t SEEDS[] = {0, 1, 42, 7219, INT32_MAX - 1, INT32_MAX};
    for (size_t i = 0; i < COUNT_OF(SEEDS); i++) {
        CkRandom random = ck_random_seeded(SEEDS[i]);
        srand((unsigned)SEEDS[i]);
        for (int draw = 0; draw < 10000; draw++)
            assert_int_equal(ck_random_next(&random), rand());
    }
#else
    skip();
#endif
}

static void scales_as_ck_nntest_does(void **state)
{
    (void)state;
    CkRandom floats = ck_random_seeded(42), codes = floats;
    assert_true(ck_random_float(&floats) == 0.876131F);
    assert_true(ck_random_float(&floats) == -0.407614F);
    assert_int_equal(ck_random_code(&codes, 255), 223);
    assert_int_equal(ck_random_code(&codes, 255), 150);
    assert_int_equal(ck_random_code(&codes, 255), 32);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(follows_glibc),
                                       cmocka_unit_test(scales_as_ck_nntest_does)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
