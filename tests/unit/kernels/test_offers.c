/* Between them, a few kinds of device offer all that test_variants must cover. So no example has
 * gone stale and left its family out of `nnbench qualify`. */
#include <string.h>

#include "api/admission/offers.h"
#include "base/text.h"
#include "tests/unit/job/job_support.h"
#include "tests/unit/kernels/coverage.h"

#define GPU                                                                                        \
    "'type':'gpu','max_work_group_size':256,'local_memory_bytes':32768,'max_allocation_bytes':"    \
    "1e9,"
#define DISCRETE GPU "'name':'Any','compute_units':8,'dedicated_local_memory':true"

static const char *const DEVICES[] = {
    "{" GPU
    "'name':'Mali-G610','extensions':['cl_khr_fp16','cl_arm_integer_dot_product_accumulate_int8']}",
    "{" GPU "'name':'Mali-G52','extensions':['cl_arm_integer_dot_product_int8']}",
    "{" DISCRETE "}",
    "{" DISCRETE ",'extensions':['cl_khr_integer_dot_product']}",
};

static void add_offers(const char *description, json_t *keys)
{
    CLEANUP(json_decref) json_t *device = quoted_json(description);
    CLEANUP(json_decref) json_t *offers = offers_of(device);
    size_t index;
    json_t *offer;
    json_array_foreach (json_object_get(offers, "kernels"), index, offer) {
        const char *dtype = json_get_string(offer, "dtype"),
                   *arithmetic = json_get_string(offer, "arithmetic");
        /* Coverage counts a product on a rounded input under f32, in both float types. */
        if (strcmp(dtype, "f16") == 0 && strstr(arithmetic, "dot"))
            dtype = "f32";
        CLEANUP(free)
        char *key = must_format("%s %s %s", json_get_string(offer, "family"), dtype, arithmetic);
        json_object_set_new(keys, key, json_true());
    }
}

static void every_family_is_offered_in_every_type_and_arithmetic(void **state)
{
    (void)state;
    CLEANUP(json_decref) json_t *offered = json_object();
    CLEANUP(json_decref) json_t *wanted = json_object();
    for (size_t i = 0; i < COUNT_OF(DEVICES); i++)
        add_offers(DEVICES[i], offered);
    for (DType dtype = DTYPE_F32; dtype <= DTYPE_BOOL; dtype++)
        coverage_add_wanted(wanted, dtype, NULL, false);

    int found = 0;
    const char *key;
    json_t *ignored;
    json_object_foreach (wanted, key, ignored) {
        /* The other keys end in an operator or an option. */
        const char *last = strrchr(key, ' ') + 1;
        if (*last && !text_has_word("half int32 arm_dot arm_dot_acc khr_dot", last))
            continue;
        if (!json_object_get(offered, key))
            print_error("no device offers %s\n", key);
        assert_non_null(json_object_get(offered, key));
        found++;
    }
    assert_int_equal(found, json_object_size(offered));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_family_is_offered_in_every_type_and_arithmetic)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
