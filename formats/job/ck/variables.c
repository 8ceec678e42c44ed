/* Reads CK_* variables. */
#include <float.h>
#include <string.h>

#include "base/text.h"
#include "formats/job/ck/programs.h"
#include "formats/job/request.h"

#define PREFIX "CK_"

const Choice CK_NETWORKS[] = {{"alexnet", 0},   {"googlenet", 1},  {"lenet", 2},
                              {"mobilenet", 3}, {"squeezenet", 4}, {"squeezenet11", 5},
                              {"vgg16", 6},     {"vgg19", 7},      {NULL}};

static const Choice METHODS[] = {{"DEFAULT", CONV_AUTO},  {"GEMM", CONV_GEMM},
                                 {"DIRECT", CONV_DIRECT}, {"WINOGRAD", CONV_WINOGRAD},
                                 {"0", CONV_GEMM},        {"1", CONV_DIRECT},
                                 {"2", CONV_WINOGRAD},    {NULL}};

static const Choice DATATYPES[] = {{"F32", DTYPE_F32},
                                   {"F16", DTYPE_F16},
                                   {"QASYMM8", DTYPE_QASYMM8},
                                   {"DataType::F32", DTYPE_F32},
                                   {"DataType::F16", DTYPE_F16},
                                   {"DataType::QASYMM8", DTYPE_QASYMM8},
                                   {NULL}};

static const Choice LAYOUTS[] = {{"NCHW", LAYOUT_NCHW}, {"NHWC", LAYOUT_NHWC}, {NULL}};

static const Choice TUNERS[] = {{"NONE", TUNER_NONE},
                                {"DEFAULT", TUNER_DEFAULT},
                                {"BIFROST", TUNER_BIFROST},
                                {"CUSTOM", TUNER_CUSTOM},
                                {NULL}};

#define VARIABLE(name, type, member, ...)                                                          \
    {                                                                                              \
        PREFIX name, &(type), offsetof(CkVariables, member), __VA_ARGS__                           \
    }
#define SIZE(name, member) VARIABLE(name, field_int, member, .min = 1, .max = INT32_MAX)
#define AMOUNT(name, member) VARIABLE(name, field_int, member, .min = 0, .max = INT32_MAX)
#define BATCH(name) VARIABLE(name, field_int, batch, .min = 1, .max = MAX_BATCH)
#define REAL(name, member) VARIABLE(name, field_double, member, .min = -FLT_MAX, .max = FLT_MAX)
#define CHOICE(name, member, list) VARIABLE(name, field_choice, member, .choices = (list))

static const Field VARIABLES[] = {
    AMOUNT("SEED", seed),
    CHOICE("DATA_LAYOUT", layout, LAYOUTS),
    CHOICE("LWS_TUNER_TYPE", tuner, TUNERS),
    VARIABLE("ABS_DIFF_THRESHOLD", field_double, threshold, .min = 0, .max = FLT_MAX),
    BATCH("IN_SHAPE_N"),
    SIZE("IN_SHAPE_C", channels),
    SIZE("IN_SHAPE_H", height),
    SIZE("IN_SHAPE_W", width),
    SIZE("OUT_SHAPE_C", out_channels),
    SIZE("OUT_SHAPE_H", out_height),
    SIZE("OUT_SHAPE_W", out_width),
    SIZE("POOL_KERNEL", kernel),
    SIZE("POOL_STRIDE", stride),
    AMOUNT("POOL_PAD", pad),
    VARIABLE("EXCLUDE_PADDING", field_bool, exclude_padding, NULL),
    SIZE("CONV_KERNEL", kernel),
    SIZE("CONV_STRIDE", stride),
    AMOUNT("CONV_PAD", pad),
    SIZE("DEPTHWISE_STRIDE", stride),
    AMOUNT("DEPTHWISE_PAD", pad),
    REAL("IN_WEIGHTS_CONST_VALUE", weight),
    REAL("IN_BIAS_CONST_VALUE", bias),
    SIZE("GEMM_M", m),
    SIZE("GEMM_N", n),
    SIZE("GEMM_K", k),
    REAL("GEMM_ALPHA", alpha),
    REAL("GEMM_BETA", beta),
    REAL("RB_BORDER_VALUE", border_value),
    REAL("BETA", beta),
    VARIABLE("LSTM_LAYERS", field_int, layers, .min = 1, .max = 1024),
    SIZE("LSTM_INPUT_WIDTH", input_width),
    SIZE("LSTM_HIDDEN_WIDTH", hidden_width),
    SIZE("LSTM_LOGIT_COUNT", steps),
    BATCH("LSTM_BATCH_SIZE"),
    CHOICE("NETWORK", network, CK_NETWORKS),
    BATCH("BATCH_SIZE"),
    CHOICE("CONVOLUTION_METHOD", conv_method, METHODS),
    CHOICE("DATATYPE", dtype, DATATYPES),
    REAL("LOWER_BOUND", lower_bound),
    REAL("UPPER_BOUND", upper_bound),
    {NULL},
};

static const char COMMON[] = "SEED DATA_LAYOUT LWS_TUNER_TYPE ABS_DIFF_THRESHOLD";

/* ck-nntest sets or reads these, but they change nothing that is computed. */
static const char WITHOUT_EFFECT[] =
    "OUT_RAW_DATA OUT_RAW_DATA_BINARY_FORMAT PRINT_IN_TENSOR PRINT_OUT_TENSOR PRINT_WEIGHTS_TENSOR "
    "LWS_TUNER_KERNEL POOL_PAD_SCHEME ENABLE_FAST_MATH DEPTHWISE_3X3 TRANSPOSE_WEIGHTS "
    "WEIGHTS_RESHAPED DIFF_MIN SOFTMAX_BATCH_SUM DATASET_PATH DATASET_FILENAME LSTM_DROPOUT "
    "LSTM_OP_ID LSTM_SAMPLE_ID LSTM_WEIGHTS_PREFIX LSTM_DATASET_PREFIX";

/* Adds {"CK_NAME": default or null} for each word of a list. */
static void add_readable(json_t *readable, const char *list)
{
    CLEANUP(free) char *words = must_strdup(list ? list : "");
    char *rest = words;
    for (char *word; (word = strtok_r(rest, " ", &rest));) {
        char *fallback = strchr(word, '=');
        if (fallback)
            *fallback++ = '\0';
        CLEANUP(free) char *name = must_format(PREFIX "%s", word);
        json_object_set_new(readable, name, json_text(fallback));
    }
}

static const char *nearest_variable(json_t *readable, const char *name)
{
    const char *names[COUNT_OF(VARIABLES)], *key;
    size_t count = 0;
    json_t *fallback;
    json_object_foreach (readable, key, fallback)
        names[count++] = key;
    return nearest_name(name, names, count);
}

static bool check_unread(const CkProgram *program, json_t *readable, const char *name,
                         const json_t *value, json_t *warnings, Error *error)
{
    if (strncmp(name, PREFIX, strlen(PREFIX)) != 0)
        return fail(error, ERROR_INVALID,
                    "\"%.100s\" does not start with " PREFIX "; did you mean \"%s\"?", name,
                    nearest_variable(readable, name));
    if (json_is_object(value) || json_is_array(value))
        return fail(error, ERROR_INVALID, "%.100s: expected a number or a string, got %s", name,
                    value_text(value).text);
    const char *bare = name + strlen(PREFIX);

    /* Every operator program is given CK_IN_SHAPE_N=1, whether it has a batch or not. */
    int64_t one;
    Error ignored;
    if (text_has_word(WITHOUT_EFFECT, bare) || strncmp(bare, "ENV_", 4) == 0 ||
        (strcmp(bare, "IN_SHAPE_N") == 0 && read_integer(value, 1, 1, &one, &ignored)))
        return true;
    warning_add(warnings, "unknown_variable", "%s does not read %.100s; did you mean %s?",
                program->name, name, nearest_variable(readable, name));
    return true;
}

static bool read_variable(const Field *field, const json_t *given, CkVariables *variables,
                          json_t *completed, Error *error)
{
    /* Choices are numbered too, and a number may come as one. */
    CLEANUP(json_decref) json_t *value = json_incref((json_t *)given);
    if (field->choices && json_is_number(given)) {
        json_decref(value);
        value = json_sprintf("%g", json_number_value(given));
    }
    void *target = (char *)variables + field->offset;
    if (!field->type->read(field, value, target, error))
        return fail_within(error, "%s", field->name);
    json_object_set_new(completed, field->name,
                        field->type == &field_bool ? json_integer(*(bool *)target)
                                                   : field->type->write(field, target));
    return true;
}

bool ck_variables_read(const CkProgram *program, const json_t *env, CkVariables *ret,
                       json_t **ret_env, json_t *warnings, Error *error)
{
    if (env && !json_is_object(env))
        return fail(error, ERROR_INVALID, "env: expected an object, got %s", value_text(env).text);
    if (json_object_size(env) > MAX_CK_VARIABLES)
        return fail(error, ERROR_INVALID, "%zu variables are more than the limit of %d",
                    json_object_size(env), MAX_CK_VARIABLES);
    CLEANUP(json_decref) json_t *readable = json_object();
    add_readable(readable, COMMON);
    add_readable(readable, program->batch_variable);
    add_readable(readable, program->variables);

    CLEANUP(json_decref) json_t *completed = json_object();
    *ret = (CkVariables){.batch = 1, .threshold = -1};
    for (const Field *field = VARIABLES; field->name; field++) {
        const json_t *source = member_given(env, field->name) ? env : readable;
        if (json_object_get(readable, field->name) && member_given(source, field->name) &&
            !read_variable(field, json_object_get(source, field->name), ret, completed, error))
            return fail_under(error, "/%s", field->name);
    }
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)env, name, value) {
        if (json_is_null(value) || json_object_get(readable, name))
            continue;
        if (!check_unread(program, readable, name, value, warnings, error))
            return fail_under_key(error, name);
        json_object_set(completed, name, value);
    }
    *ret_env = TAKE(completed);
    return true;
}
