#include "ops/import/gguf/decoder.h"
#include "tests/fuzz/fuzz.h"

static void read_value(const Gguf *file, const char *key)
{
    Error error = {0};
    int64_t integer;
    GgufText text;
    if (!gguf_integer(file, key, INT64_MIN, INT64_MAX, &integer, &error))
        check_error(&error);
    if (gguf_text(file, key, &text, &error))
        gguf_label(text);
    else
        check_error(&error);
}

static void unpack_tensor(const GgufTensor *tensor)
{
    int64_t count = shape_elements(&tensor->shape);
    CLEANUP(free) float *values = must_calloc(count, sizeof(float));
    packed_unpack(tensor->type, tensor->bytes, count, values);

    CLEANUP(graph_free) Graph *graph = graph_new(LAYOUT_NHWC);
    Error error = {0};
    int index;
    if (!gguf_add_packed(graph, tensor, false, &index, &error))
        check_error(&error);
}

static void build_decoder(const Gguf *file)
{
    CLEANUP(graph_free) Graph *graph = NULL;
    Error error = {0};
    if (!decoder_build(file, &(DecoderOptions){.prompt = 3, .generate = 2}, &graph, &error))
        check_error(&error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Error error = {0};
    CLEANUP(gguf_free) Gguf *file = NULL;
    if (!gguf_open(data, size, &file, &error)) {
        check_error(&error);
        return 0;
    }
    for (int i = 0; i < file->value_count; i++)
        read_value(file, gguf_label(file->values[i].key).text);
    for (int i = 0; i < file->tensor_count; i++)
        unpack_tensor(&file->tensors[i]);
    build_decoder(file);
    return 0;
}
