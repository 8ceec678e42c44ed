#include "api/client/ck/result_files.h"

#include <math.h>
#include <string.h>
#include <sys/stat.h>

#include "api/client/ck/dataset.h"
#include "api/client/connection/settings.h"
#include "api/client/output/output.h"
#include "api/client/output/text.h"
#include "base/json_print.h"

#define TIMER_FILE "tmp-ck-timer.json"
#define RAW_OUTPUT_FILE "tmp-ck-output.bin"
#define LISTED_OUTPUT_FILE "tmp-ck-output.json"
#define MAX_LISTED_VALUES 100000

typedef struct {
    double n, c, h, w;
} Extent;

static const char *raw_output_path(void)
{
    return environment_value("CK_OUT_RAW_DATA") ?: RAW_OUTPUT_FILE;
}

bool ck_dumps_output(const char *program)
{
    return !ck_is_program(program, "benchmark");
}

bool ck_remove_files(Error *error)
{
    const char *const paths[] = {TIMER_FILE, LISTED_OUTPUT_FILE, raw_output_path()};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        struct stat status;
        if (lstat(paths[i], &status) == 0 && S_ISREG(status.st_mode) && unlink(paths[i]) != 0)
            return fail_errno(error, "cannot remove %s", paths[i]);
    }
    return true;
}

/* Missing axes are 1. */
static Extent extent_of(const json_t *shape, bool channels_last)
{
    double sizes[4];
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        sizes[i] = json_number_value(json_array_get(shape, i)) ?: 1;
    return channels_last && json_array_size(shape) == 4
               ? (Extent){sizes[0], sizes[3], sizes[1], sizes[2]}
               : (Extent){sizes[0], sizes[1], sizes[2], sizes[3]};
}

static Extent input_extent(const json_t *job)
{
    const json_t *shape =
        json_at(job, "native/input") ?: json_at(job, "native/graph/inputs/0/shape");
    return extent_of(shape, strcmp(string_at(job, "native/layout"), "nhwc") == 0);
}

static Extent output_extent(const json_t *job, const char *program, bool is_float)
{
    const json_t *variables = json_at(job, "request/ck/env");
    bool channels_last = ck_is_program(program, "depthwiseconv") && is_float;
    Extent given = extent_of(json_at(job, "result/outputs/0/shape"), channels_last);
    if (ck_is_program(program, "gemm"))
        return (Extent){1, 1, given.n, given.c};
    if (ck_is_program(program, "lstm")) /* from steps, batch, width */
        return (Extent){given.c, 1, given.n, given.h};
    if (ck_is_program(program, "fullyconnected"))
        return (Extent){given.n, ck_variable(variables, "CK_OUT_SHAPE_C", 1),
                        ck_variable(variables, "CK_OUT_SHAPE_H", 1),
                        ck_variable(variables, "CK_OUT_SHAPE_W", 1)};
    return given;
}

static void set_integer(json_t *state, const char *name, double value)
{
    json_object_set_new(state, name, json_integer((json_int_t)value));
}

static void set_extent(json_t *state, const char *side, Extent extent)
{
    const double sizes[] = {extent.n, extent.c, extent.h, extent.w};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        CLEANUP(free) char *name = must_format("%s_shape_%c", side, "NCHW"[i]);
        set_integer(state, name, sizes[i]);
    }
}

static void add_shapes(json_t *state, const json_t *job, const char *program, bool is_float)
{
    Extent input = input_extent(job), output = output_extent(job, program, is_float);
    if (ck_is_program(program, "lstm")) {
        set_integer(state, "input_width", input.h);
        set_integer(state, "hidden_width", output.w);
        set_integer(state, "num_layers",
                    (double)MAX(json_array_size(json_at(job, "native/graph/layers")), 1));
        set_integer(state, "logit_count", output.h);
    } else if (!ck_is_program(program, "gemm")) {
        set_extent(state, "in", input);
    }
    set_extent(state, "out", output);
    set_integer(
        state, "rnd_seed",
        ck_variable(json_at(job, "request/ck/env"), "CK_SEED", number_at(job, "native/seed")));
    set_integer(state, "data_bits", is_float ? 32 : 8);
}

/* In seconds. execution_time is the sum, as CK's post-processing would make it. */
static void add_timers(Buffer *text, const json_t *job, const char *program, bool is_float)
{
    double setup_s = number_at(job, "result/setup_ms/total") / 1000;
    double test_s = number_at(job, "result/timing/wall_ms/median") / 1000;
    bool is_operator = ck_dumps_output(program);
    json_t *state = json_object();
    json_set_number(state, is_operator ? "time_setup" : "setup", setup_s);
    json_set_number(state, is_operator ? "time_test" : "test", test_s);
    if (is_operator)
        add_shapes(state, job, program, is_float);
    CLEANUP(json_decref)
    json_t *timers = json_pack("{s:f,s:f,s:f,s:o}", "execution_time", setup_s + test_s,
                               "execution_time_kernel_0", setup_s, "execution_time_kernel_1",
                               test_s, "run_time_state", state);
    add_json(text, timers);
}

/* As Python writes a float, so that CK reads every value back exactly. */
static void add_float(Buffer *text, const char *bytes)
{
    float value;
    memcpy(&value, bytes, sizeof value);
    CLEANUP(json_decref) json_t *number = json_real(value);
    CLEANUP(free) char *printed = json_print(number);
    buffer_add_text(text, printed ?: isnan(value) ? "NaN" : value > 0 ? "Infinity" : "-Infinity");
}

/* A long output is thinned at the very positions that CK picks, rounding errors included, since
 * recorded references hold only those. */
static void add_values(Buffer *text, const Buffer *output, bool is_float)
{
    size_t count = output->size / (is_float ? sizeof(float) : 1);
    double step = count > MAX_LISTED_VALUES ? (double)count / MAX_LISTED_VALUES : 1, position = 0;
    buffer_add_text(text, "[");
    while (position < (double)count) {
        size_t index = (size_t)position;
        buffer_add_text(text, index ? ",\n" : "\n");
        if (is_float)
            add_float(text, output->bytes + index * sizeof(float));
        else
            buffer_format(text, "%d", (uint8_t)output->bytes[index]);
        position += step;
    }
    buffer_add_text(text, "\n]\n");
}

bool ck_write_files(const json_t *job, const Buffer *output, Error *error)
{
    const char *program = string_at(job, "request/ck/program");
    bool is_float = strcmp(string_at(job, "result/outputs/0/dtype"), "f32") == 0;
    if (ck_dumps_output(program)) {
        CLEANUP(output_done) Output raw = {.path = raw_output_path()};
        CLEANUP(output_done) Output listed = {.path = LISTED_OUTPUT_FILE};
        buffer_add(&raw.text, output->bytes, output->size);
        add_values(&listed.text, output, is_float);
        if (!output_flush(&raw, error) || !output_flush(&listed, error))
            return false;
    }
    CLEANUP(output_done) Output timers = {.path = TIMER_FILE};
    add_timers(&timers.text, job, program, is_float);
    return output_flush(&timers, error);
}
