#include "api/client/output/names.h"

#include <string.h>

#include "api/client/output/text.h"

#define KEY_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-"
#define WORKLOAD_DIGITS 8

/* The parameters that most often tell two jobs apart, and the values that go without saying. */
static const struct {
    const char *name, *usual;
} TELLING_PARAMS[] = {
    {"filters", ""}, {"units", ""},     {"n", ""},       {"kernel", ""},      {"stride", "1"},
    {"size", ""},    {"dilation", "1"}, {"groups", "1"}, {"multiplier", "1"}, {"resolution", "224"},
};

const json_t *job_definition(const json_t *job)
{
    return json_at(job, "native") ?: json_at(job, "request");
}

static void add_unless(Buffer *name, const char *prefix, const char *value, const char *usual)
{
    if (*value && strcmp(value, "-") != 0 && strcmp(value, usual) != 0)
        buffer_format(name, "%s%s", prefix, value);
}

/* A key-value cache is dozens of inputs of one shape. */
static void add_input_shapes(Buffer *name, json_t *inputs, const char *separator)
{
    CLEANUP(json_decref) json_t *seen = json_object();
    const char *input;
    json_t *shape;
    json_object_foreach (inputs, input, shape) {
        if (!json_object_get(seen, short_shape(shape).text))
            add_unless(name, separator, short_shape(shape).text, "");
        json_object_set_new(seen, short_shape(shape).text, json_true());
    }
}

/* As llama-bench names its tests. */
static void add_token_counts(Buffer *name, const json_t *llm, const char *separator)
{
    const json_t *prompt = json_at(llm, "prompt");
    if (!prompt)
        return;
    buffer_format(name, "%spp%.0f%stg%.0f", separator,
                  json_is_array(prompt) ? (double)json_array_size(prompt)
                                        : json_number_value(prompt),
                  separator, number_at(llm, "generate"));
    if (number_at(llm, "depth") > 0)
        buffer_format(name, "%sd%.0f", separator, number_at(llm, "depth"));
}

static void add_subject(Buffer *name, const json_t *job, const char *separator,
                        const char *batch_prefix)
{
    const json_t *definition = job_definition(job);
    const char *own = json_string_value(json_at(definition, "op") ?: json_at(definition, "model"));
    buffer_add_text(name, own ?: json_string_value(json_at(job, "request/ck/program")) ?: "graph");
    if (json_at(definition, "input"))
        buffer_format(name, "%s%s", separator, short_shape(json_at(definition, "input")).text);
    else
        add_unless(name, batch_prefix, short_shape(json_at(definition, "batch")).text, "1");
    add_input_shapes(name, json_at(definition, "inputs"), separator);
    add_token_counts(name, json_at(definition, "llm"), separator);
}

char *job_title(const json_t *job)
{
    const json_t *definition = job_definition(job);
    Buffer title = {0};
    add_subject(&title, job, " ", " batch=");
    for (size_t i = 0; i < COUNT_OF(TELLING_PARAMS); i++) {
        const json_t *value = json_at(json_at(definition, "params"), TELLING_PARAMS[i].name);
        if (json_equal(json_array_get(value, 0), json_array_get(value, 1)))
            value = json_array_get(value, 0);
        CLEANUP(free) char *prefix = must_format(" %s=", TELLING_PARAMS[i].name);
        add_unless(&title, prefix, short_shape(value).text, TELLING_PARAMS[i].usual);
    }
    /* A language model's weights keep their own types, which "f32" would belie. */
    add_unless(&title, " ", string_at(definition, "dtype"),
               json_at(definition, "llm") ? "f32" : "");
    add_unless(&title, " ", string_at(definition, "layout"), "nhwc");
    add_unless(&title, " ", string_at(definition, "conv_method"), "auto");
    if (json_at(definition, "kernel"))
        buffer_format(&title, " with %s",
                      json_string_value(json_at(definition, "kernel/file")) ?: "its own kernel");
    add_unless(&title, " storage=", string_at(job, "request/storage"), "auto");
    add_unless(&title, " ", string_at(job, "request/variant"), "");
    add_unless(&title, " ", string_at(job, "request/runtime/accelerator"), "");
    add_unless(&title, " threads=", short_shape(json_at(job, "request/runtime/threads")).text, "");
    add_unless(&title, " tune=", string_at(job, "request/tune"), "quick");
    return buffer_take(&title);
}

char *job_key(const json_t *job, bool with_board)
{
    const json_t *definition = job_definition(job);
    Buffer key = {0};
    add_subject(&key, job, "-", "-batch");
    add_unless(&key, "-", string_at(definition, "dtype"), "");
    add_unless(&key, "-", string_at(definition, "layout"), "");
    /* A model that is trained again has a new workload, and should keep its history. */
    if (!json_object_get(json_at(job, "files"), string_at(definition, "model")))
        buffer_format(&key, "-%.*s", WORKLOAD_DIGITS, string_at(job, "workload"));
    add_unless(&key, "-", string_at(definition, "conv_method"), "auto");
    add_unless(&key, "-", string_at(job, "request/storage"), "auto");
    add_unless(&key, "-", string_at(job, "request/variant"), "");
    add_unless(&key, "-", string_at(job, "request/runtime/accelerator"), "");
    add_unless(&key, "-threads", short_shape(json_at(job, "request/runtime/threads")).text, "");
    add_unless(&key, "-", string_at(job, "request/tune"), "quick");
    if (json_is_true(json_at(job, "request/measure/transfers")))
        buffer_add_text(&key, "-transfers");
    add_unless(&key, "-", with_board ? string_at(job, "board") : "", "");
    add_unless(&key, "-", string_at(job, "device"), "");
    for (size_t i = 0; i < key.size; i++)
        if (!strchr(KEY_CHARACTERS, key.bytes[i]))
            key.bytes[i] = '_';
    return buffer_take(&key);
}

char *join_words(const json_t *list)
{
    Buffer words = {0};
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);
        buffer_format(&words, "%s%s", i ? " " : "",
                      json_string_value(item) ?: string_at(item, "code"));
    }
    return buffer_take(&words);
}
