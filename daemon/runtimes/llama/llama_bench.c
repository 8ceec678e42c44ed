#include "daemon/runtimes/llama/llama_bench.h"

#include <string.h>

bool llama_bench_check(const char *program, Error *error)
{
    static const char *const NEEDED[] = {"--n-prompt", "--n-depth", "--progress", "--no-warmup"};
    CLEANUP(buffer_done) Buffer help = {0};
    if (!program_run(&(ProgramCall){(const char *[]){program, "--help", NULL}}, &help, error))
        return false;
    for (size_t i = 0; i < COUNT_OF(NEEDED); i++)
        if (!strstr(help.bytes ?: "", NEEDED[i]))
            return fail(error, ERROR_DEVICE, "%s is not llama-bench, or is too old: it has no %s",
                        program, NEEDED[i]);
    return true;
}

static void add_option(json_t *words, const char *name, const char *value)
{
    CLEANUP(free) char *option = must_format("--%s", name);
    json_array_append_new(words, json_string_nocheck(option));
    if (value)
        json_array_append_new(words, json_string_nocheck(value));
}

static void add_count(json_t *words, const char *name, int count)
{
    CLEANUP(free) char *text = must_format("%d", count);
    add_option(words, name, text);
}

static json_t *arguments_of(const LlamaTest *test)
{
    json_t *words = json_pack("[s, s]", "-o", "json"), *value;
    add_option(words, "model", test->model);
    add_count(words, "n-prompt", test->prompt);
    add_count(words, "n-gen", test->generate);
    add_count(words, "n-depth", test->depth);
    add_count(words, "repetitions", test->runs);
    add_count(words, "threads", test->threads);
    add_option(words, "progress", NULL);
    if (!test->warms_up)
        add_option(words, "no-warmup", NULL);
    /* With no layers on a GPU, it would still send the prompt's products there. */
    if (test->is_on_cpu)
        add_option(words, "device", "none");
    const char *name;
    json_object_foreach (test->options, name, value)
        add_option(words, name, json_string_length(value) ? json_string_value(value) : NULL);
    return words;
}

static bool is_entry_of(const json_t *entry, const LlamaTest *test)
{
    const json_t *samples = json_object_get(entry, "samples_ns");
    for (size_t i = 0; i < json_array_size(samples); i++)
        if (json_integer_value(json_array_get(samples, i)) <= 0)
            return false;
    return json_array_size(samples) == (size_t)test->runs &&
           json_get_number(entry, "n_prompt", -1) == test->prompt &&
           json_get_number(entry, "n_gen", -1) == test->generate &&
           json_get_number(entry, "n_depth", -1) == test->depth;
}

static bool read_entry(const Buffer *output, const LlamaTest *test, json_t **ret, Error *error)
{
    json_error_t problem;
    CLEANUP(json_decref)
    json_t *entries = json_loadb(output->bytes ?: "", output->size, 0, &problem);
    if (!entries)
        return fail(error, ERROR_DEVICE, "llama-bench did not print JSON: %s", problem.text);
    if (json_array_size(entries) > 1)
        return fail(error, ERROR_DEVICE,
                    "llama-bench ran %zu tests in place of one; llama_options may give each option "
                    "one value, and none that a job sets",
                    json_array_size(entries));
    if (!is_entry_of(json_array_get(entries, 0), test))
        return fail(error, ERROR_DEVICE,
                    "llama-bench's JSON does not have the times of the test that was asked for");
    *ret = json_incref(json_array_get(entries, 0));
    return true;
}

bool llama_bench_run(const char *program, const LlamaTest *test, ProgramCall call, json_t **ret,
                     Error *error)
{
    if (strchr(test->model, ','))
        return fail(error, ERROR_UNSUPPORTED,
                    "llama-bench splits a path at commas, and state_dir has one");
    CLEANUP(json_decref) json_t *arguments = arguments_of(test);
    CLEANUP(free) const char **words = must_calloc(json_array_size(arguments) + 2, sizeof *words);
    words[0] = program;
    for (size_t i = 0; i < json_array_size(arguments); i++)
        words[i + 1] = json_string_value(json_array_get(arguments, i));
    call.words = words;
    CLEANUP(buffer_done) Buffer output = {0};
    return program_run(&call, &output, error) && read_entry(&output, test, ret, error);
}

bool llama_bench_is_timing(const char *line, int *ret_run)
{
    const char *found = strstr(line, ": prompt run ") ?: strstr(line, ": generation run ");
    if (found)
        *ret_run = (int)strtol(strrchr(found, ' '), NULL, 10);
    return found;
}
