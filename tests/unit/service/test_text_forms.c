/* Printed JSON, timestamps and framed messages. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>
#undef fail

#include "base/buffer.h"
#include "base/json_parse.h"
#include "base/json_print.h"
#include "base/timestamp.h"
#include "daemon/protocol.h"

static void reals_are_short_and_strings_are_left_alone(void **state)
{
    (void)state;
    const char *text = "[0.1,-2.5,0.30000000000000004,1.0,9007199254740993,"
                       "\"\\\"0.10000000000000001\\\\\",0.7]";
    CLEANUP(json_decref) json_t *value = json_loads(text, 0, NULL);
    CLEANUP(free) char *printed = json_print(value);
    assert_string_equal(printed, text);
}

static void every_real_reads_back_the_same(void **state)
{
    (void)state;
    uint64_t bits = 1;
    for (int i = 0; i < 20000; i++) {
        bits = bits * 6364136223846793005u + 1442695040888963407u;
        double number = (double)(bits >> 11) * 1e3;
        if (i % 2)
            memcpy(&number, &bits, sizeof number);
        CLEANUP(json_decref) json_t *value = json_number_or_null(number);
        CLEANUP(free) char *printed = json_print(value);
        CLEANUP(json_decref) json_t *again = json_loads(printed, JSON_DECODE_ANY, NULL);
        assert_true(json_equal(value, again));
    }
}

static void timestamps(void **state)
{
    (void)state;
    /* From `date -u -d 2026-01-31T12:00:00Z +%s`. */
    const int64_t noon_ms = INT64_C(1769860800000);
    const struct {
        const char *text;
        int64_t offset_ms;
    } cases[] = {
        {"2026-01-31T12:00:00Z", 0},
        {"2026-01-31t12:00:00.123456z", 123},
        {"2026-01-31T14:30:00+02:30", 0},
        {"2026-01-31T14:00:00 02:00", 0},
        {"2026-01-31 07:00:00-05:00", 0},
        {"2026-01-31", -12 * 3600000},
        {"1769860800.5", 500},
    };
    Error error;
    int64_t time_ms;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_true(timestamp_parse(cases[i].text, &time_ms, &error));
        assert_int_equal(time_ms, noon_ms + cases[i].offset_ms);
    }
    const char *wrong[] = {"", "noon", "2026-13-01", "2026-01-31T12:00:00+", "nan", "1e99"};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_false(timestamp_parse(wrong[i], &time_ms, &error));
    CLEANUP(json_decref) json_t *text = timestamp_json(noon_ms + 7);
    assert_string_equal(json_string_value(text), "2026-01-31T12:00:00.007Z");
}

static void messages_arrive_whole_however_they_are_cut(void **state)
{
    (void)state;
    CLEANUP(buffer_done) Buffer sent = {0};
    CLEANUP(buffer_done) Buffer received = {0};
    message_frame(&sent, "{\"n\":1}");
    message_frame(&sent, "{\"n\":2}");
    Error error;
    int count = 0;
    for (size_t i = 0; i < sent.size; i++) {
        buffer_add(&received, sent.bytes + i, 1);
        CLEANUP(json_decref) json_t *message = NULL;
        assert_true(message_unframe(&received, &message, &error));
        if (message)
            assert_int_equal(json_get_number(message, "n", 0), ++count);
    }
    assert_int_equal(count, 2);

    json_t *message;
    buffer_add_text(&received, "text from a driver");
    assert_false(message_unframe(&received, &message, &error));
}

static uint64_t allocated_bytes;

/* In glibc's steps of 16 bytes, with its header of 8. */
static void *count_allocation(size_t size)
{
    allocated_bytes += MAX(ROUND_UP(size + 8, 16), 32);
    return malloc(size);
}

static void the_cost_of_parsing_is_never_reckoned_too_low(void **state)
{
    (void)state;
    static const char *const ITEMS[] = {
        "0", "0.5", "{}", "[]", "\"\"", "[[0]]", "{\"\":{\"a\":\"\"}}"};
    json_set_alloc_funcs(count_allocation, free);
    for (size_t i = 0; i < COUNT_OF(ITEMS); i++) {
        CLEANUP(buffer_done) Buffer text = {0};
        for (int count = 0; count < 1000; count++)
            buffer_format(&text, "%c%s", count ? ',' : '[', ITEMS[i]);
        buffer_add_text(&text, "]");
        allocated_bytes = 0;
        json_decref(json_loads(text.bytes, 0, NULL));
        assert_in_range(json_parse_cost(text.bytes, text.size), allocated_bytes,
                        3 * allocated_bytes);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reals_are_short_and_strings_are_left_alone),
        cmocka_unit_test(every_real_reads_back_the_same),
        cmocka_unit_test(timestamps),
        cmocka_unit_test(messages_arrive_whole_however_they_are_cut),
        cmocka_unit_test(the_cost_of_parsing_is_never_reckoned_too_low),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
