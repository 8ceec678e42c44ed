/* A small GGUF file, written out by hand, and what becomes of it when it is cut or changed. */
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include "ops/import/gguf/reader.h"

#undef fail
#include <cmocka.h>

#define TENSOR_BYTES 108

typedef struct {
    uint8_t bytes[512];
    size_t size;
    size_t key_at, count_at, rank_at, data_at;
} Sample;

static void put(Sample *sample, uint64_t value, int size)
{
    for (int i = 0; i < size; i++)
        sample->bytes[sample->size++] = (uint8_t)(value >> 8 * i);
}

static void put_text(Sample *sample, const char *text)
{
    put(sample, strlen(text), 8);
    while (*text)
        put(sample, (uint8_t)*text++, 1);
}

/* Three keys, and a Q4_0 matrix of 3 rows of 64. */
static Sample sample_file(void)
{
    Sample sample = {"GGUF", 4};
    put(&sample, 3, 4);
    put(&sample, 1, 8);
    put(&sample, 3, 8);
    put_text(&sample, "words");
    put(&sample, GGUF_ARRAY, 4);
    put(&sample, GGUF_STRING, 4);
    sample.count_at = sample.size;
    put(&sample, 2, 8);
    put_text(&sample, "a");
    put_text(&sample, "bc");
    put_text(&sample, "b");
    put(&sample, GGUF_I16, 4);
    put(&sample, (uint16_t)-7, 2);
    put_text(&sample, "a");
    sample.key_at = sample.size - 1;
    put(&sample, GGUF_STRING, 4);
    put_text(&sample, "llama");
    put_text(&sample, "matrix");
    sample.rank_at = sample.size;
    put(&sample, 2, 4);
    put(&sample, 64, 8);
    put(&sample, 3, 8);
    put(&sample, 2, 4);
    put(&sample, 0, 8);
    sample.data_at = ROUND_UP(sample.size, 32);
    sample.size = sample.data_at + TENSOR_BYTES;
    return sample;
}

static void a_file_is_read_in_place(void **state)
{
    (void)state;
    Sample sample = sample_file();
    CLEANUP(gguf_free) Gguf *file = NULL;
    Error error;
    int64_t number;
    GgufText text;
    assert_true(gguf_open(sample.bytes, sample.size, &file, &error));
    assert_true(gguf_text(file, "a", &text, &error) && gguf_text_is(text, "llama"));
    assert_true(gguf_integer(file, "b", -7, 0, &number, &error) && number == -7);
    assert_false(gguf_integer(file, "b", 0, 9, &number, &error));
    assert_false(gguf_integer(file, "a", 0, 9, &number, &error));
    assert_false(gguf_text(file, "words", &text, &error));
    assert_false(gguf_text(file, "absent", &text, &error));
    assert_non_null(strstr(error.detail, "absent"));
    assert_int_equal(gguf_value(file, "words")->count, 2);

    CLEANUP(graph_free) Graph *graph = graph_new(LAYOUT_NHWC);
    int index;
    assert_string_equal(shape_text(&gguf_tensor(file, "matrix")->shape).text, "[3,64]");
    assert_true(gguf_add_packed(graph, gguf_tensor(file, "matrix"), false, &index, &error));
    assert_string_equal(shape_text(&graph->tensors[index].shape).text, "[3,36]");
    assert_ptr_equal(graph->tensors[index].data, sample.bytes + sample.data_at);
}

static void every_truncation_is_refused(void **state)
{
    (void)state;
    Sample sample = sample_file();
    for (size_t size = 1; size < sample.size; size++) {
        CLEANUP(free) void *cut = memcpy(must_calloc(size, 1), sample.bytes, size);
        CLEANUP(gguf_free) Gguf *file = NULL;
        Error error;
        assert_false(gguf_open(cut, size, &file, &error));
    }
}

static void each_fault_is_named(void **state)
{
    (void)state;
    const Sample whole = sample_file();
    const struct {
        size_t at;
        uint64_t value;
        int size;
        const char *words;
    } FAULTS[] = {
        {4, 1, 4, "version 1"},
        {4, 3 << 24, 4, "big-endian"},
        {8, UINT64_MAX, 8, "may have 65536"},
        {whole.count_at, UINT64_MAX, 8, "ends inside its header"},
        {whole.count_at - 4, GGUF_ARRAY, 4, "arrays in an array"},
        {whole.key_at, 'b', 1, "\"b\" twice"},
        {whole.rank_at, 5, 4, "5 axes"},
        {whole.rank_at + 4, 48, 8, "not whole Q4_0 blocks"},
        {whole.rank_at + 12, UINT64_C(1) << 32 | 3, 8, "too large"},
        {whole.rank_at + 20, 11, 4, "tensor \"matrix\": its type is Q3_K"},
        {whole.rank_at + 20, 999, 4, "unknown (999)"},
        {whole.rank_at + 24, UINT64_MAX - 31, 8, "ends before tensor \"matrix\""},
    };
    for (size_t i = 0; i < COUNT_OF(FAULTS); i++) {
        Sample sample = whole;
        sample.size = FAULTS[i].at;
        put(&sample, FAULTS[i].value, FAULTS[i].size);
        CLEANUP(gguf_free) Gguf *file = NULL;
        Error error;
        assert_false(gguf_open(sample.bytes, whole.size, &file, &error));
        if (!strstr(error.detail, FAULTS[i].words))
            fail_msg("\"%s\" lacks \"%s\"", error.detail, FAULTS[i].words);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_is_read_in_place),
        cmocka_unit_test(every_truncation_is_refused),
        cmocka_unit_test(each_fault_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
