#include "api/client/jobs/options.h"

#include <string.h>

#include "api/client/jobs/samples.h"

const OptionGroup WORKLOAD_OPTIONS = {
    "What to run",
    (const Option[]){
        {"dtype", "f32|f16|qasymm8|qasymm8_signed",
         "The data type; for an operator also i32, i64 or bool", "dtype"},
        {"layout", "nhwc|nchw", "The order of axes", "layout"},
        {"input", "SHAPE", "The input's shape, such as 1,56,56,64 or 1x56x56x64", "input",
         SETS_VALUE},
        {"shape", "NAME=SHAPE", "Of an input that a model leaves open; repeatable", "inputs",
         SETS_SHAPE},
        {"batch", "N", "The batch size", "batch", SETS_VALUE},
        {"seed", "N", "The seed of generated data", "seed", SETS_VALUE},
        {"n-prompt", "N", "Tokens for a language model to read; 512 by default", "llm.prompt"},
        {"prompt-ids", "A,B,...", "These very tokens instead", "llm.prompt", SETS_SIZES},
        {"n-gen", "N", "Tokens for it to write; 128 by default", "llm.generate", SETS_VALUE},
        {"n-depth", "N", "Tokens in its cache before the prompt", "llm.depth", SETS_VALUE},
        {"image", "FILE", "A picture to use as the input", "image"},
        {"labels", "FILE", "The classes' names, to show the best five", "labels"},
        {"weights", "FILE", "Trained weights, as .npz", "weights"},
        {"accuracy", "SAMPLES", "Compare with f32 on a folder of images, an .npy or an .npz",
         "accuracy.inputs"},
        {"calibration", "SAMPLES", "Choose 8-bit scales on these instead", "accuracy.calibration"},
        {"classes", "FILE", "The samples' true classes: lines of CLASS, or NAME CLASS",
         "accuracy.classes"},
        {"expect", "FILE", "What the output must be, as .npy or raw bytes", "tensors.output.file"},
        {"versus", "FIELD=VALUE", "Alternate with a side B that differs in this; repeatable",
         "versus", SETS_NAMED},
        {0},
    },
};

#define PARAMETER(name, value, help)                                                               \
    {                                                                                              \
        name, value, help, "params." name, SETS_VALUE                                              \
    }

const OptionGroup PARAMETER_OPTIONS = {
    "Parameters of an operator or network",
    (const Option[]){
        PARAMETER("kernel", "N|H,W", "The window's size"),
        PARAMETER("stride", "N|H,W", "The window's step"),
        PARAMETER("pad", "PAD", "A number, TOP,BOTTOM,LEFT,RIGHT, same or valid"),
        PARAMETER("dilation", "N|H,W", "The distance between the window's taps"),
        PARAMETER("filters", "N", "Output channels of conv2d"),
        PARAMETER("groups", "N", "Groups of conv2d"),
        PARAMETER("units", "N", "Outputs of fully_connected"),
        PARAMETER("activation", "none|relu|relu6", "The fused activation"),
        PARAMETER("size", "N|H,W", "The output size of a resize"),
        PARAMETER("multiplier", "N", "Of depthwise_conv2d's channels, or mobilenet's width"),
        PARAMETER("resolution", "N", "The input size of mobilenet"),
        {"param", "NAME=VALUE", "Any parameter; repeatable", "params", SETS_NAMED},
        {0},
    },
};

const OptionGroup KERNEL_OPTIONS = {
    "Your own kernel for an operator",
    (const Option[]){
        {"kernel-file", "FILE", "OpenCL C, to verify and time beside ours", "kernel.file"},
        {"kernel-name", "NAME", "Which of its kernels to run", "kernel.name"},
        {"global", "SIZES", "The work-items, such as 56,56,64/TILE", "kernel.global", SETS_SIZES},
        {"local", "SIZES", "A work-group to try, or auto; repeatable", "kernel.local", SETS_GROUP},
        {"define", "NAME=A,B,...", "A macro's values to try; repeatable", "kernel.options",
         SETS_MACRO},
        {"build-option", "OPTION", "Such as -cl-mad-enable; repeatable", "kernel.options",
         SETS_KEY},
        {0},
    },
};

const OptionGroup MEASURE_OPTIONS = {
    "How to run it",
    (const Option[]){
        {"device", "ID", "Such as cl0 or cpu; by default the first GPU", "device"},
        {"tune", "quick|full|off|plain", "How hard to tune the kernels", "tune"},
        {"conv-method", "auto|gemm|direct|winograd|layerwise", "How to convolve", "conv_method"},
        {"storage", "auto|buffer|image", "Where the device keeps tensors", "storage"},
        {"variant", "FAMILY[/KNOBS]", "Run these kernels, such as conv_direct/f1", "variant"},
        {"threads", "N", "Of onnxruntime, litert, tflite or llama", "runtime.threads", SETS_VALUE},
        {"accelerator", "NAME", "What such a runtime is to run on", "runtime.accelerator"},
        {"runs", "N", "Measure exactly this many runs", "measure.runs", SETS_VALUE},
        {"warmup", "N", "Runs before the measured ones", "measure.warmup", SETS_VALUE},
        {"precision", "FRACTION", "Stop when the median is known this well", "measure.precision",
         SETS_VALUE},
        {"max-seconds", "SECONDS", "Stop measuring after this long", "measure.max_seconds",
         SETS_VALUE},
        {"duration", "SECONDS", "Run for this long, to see throttling", "measure.duration_s",
         SETS_VALUE},
        {"transfers", NULL, "Count upload and read-back", "measure.transfers", SETS_TRUE},
        {"profile", NULL, "Time each layer too", "profile", SETS_TRUE},
        {"counters", NULL, "Read the GPU's counters too", "measure.counters", SETS_TRUE},
        {"no-verify", NULL, "Do not check the output", "verify", SETS_FALSE},
        {"keep", NULL, "Keep the tensors for download", "keep", SETS_TRUE},
        {"tag", "TEXT", "A tag to find it by; repeatable", "tags", SETS_ITEM},
        {"timeout", "SECONDS", "Fail a job that takes longer", "timeout_s", SETS_VALUE},
        {"budget", "MS", "Exit with 4 if the median time is longer", "budget_ms", SETS_VALUE},
        {"priority", "N", "Higher runs sooner", "priority", SETS_VALUE},
        {"lease", "ID", "The lease to run under", "lease"},
        {"set", "FIELD=VALUE", "Any field, such as measure.wait_below_c=50; repeatable", "",
         SETS_NAMED},
        {0},
    },
};

bool value_from_text(const char *text, json_t **ret, Error *error)
{
    json_error_t problem;
    json_t *value = json_loads(text, JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, &problem);
    if (!value && (*text == '{' || *text == '['))
        return fail(error, ERROR_SYNTAX, "invalid JSON at column %d: %s", problem.column,
                    problem.text);
    if (!value && strpbrk(text, ",x") && !text[strspn(text, "0123456789.,x- ")]) {
        CLEANUP(free) char *list = must_format("[%s]", text);
        for (char *times; (times = strchr(list, 'x'));)
            *times = ',';
        value = json_loads(list, 0, NULL);
    }
    *ret = value ?: json_text(text);
    return true;
}

bool split_assignment(const Argument *argument, char **ret_name, const char **ret_value,
                      Error *error)
{
    const char *equals = strchr(argument->value, '=');
    if (!equals || equals == argument->value)
        return fail(error, ERROR_INVALID, "expected %s, got \"%.100s\"", argument->option->value,
                    argument->value);
    *ret_name = must_format("%.*s", (int)(equals - argument->value), argument->value);
    *ret_value = equals + 1;
    return true;
}

/* Makes the objects on the way. A number picks an item of a list that is there. */
static bool set_at_path(json_t *parent, const char *path, json_t *value, Error *error)
{
    size_t length = strcspn(path, ".");
    if (json_is_array(parent)) {
        char *end;
        size_t index = strtoul(path, &end, 10);
        if (!length || end != path + length || index >= json_array_size(parent))
            return fail(error, ERROR_INVALID, "the list has no item \"%.*s\"", (int)length, path);
        return path[length] ? set_at_path(json_array_get(parent, index), end + 1, value, error)
                            : json_array_set(parent, index, value) == 0;
    }
    json_t *child = json_object_getn(parent, path, length);
    if (!path[length] || !child || json_is_null(child)) {
        child = path[length] ? json_object() : json_incref(value);
        if (json_object_setn_new(parent, path, length, child) != 0)
            return fail(error, ERROR_INVALID, "what would hold \"%.*s\" is not an object",
                        (int)length, path);
    }
    return !path[length] || set_at_path(child, path + length + 1, value, error);
}

/* A lone number is a shape too. */
static json_t *as_field(const char *path, json_t *value)
{
    return strcmp(path, "input") == 0 && json_is_number(value) ? json_pack("[o]", value) : value;
}

static bool add_shape(const json_t *job, const Argument *argument, json_t **ret, Error *error)
{
    CLEANUP(free) char *name = NULL;
    const char *text;
    json_t *shape, *earlier = json_object_get(job, argument->option->field);
    if (!split_assignment(argument, &name, &text, error) || !value_from_text(text, &shape, error))
        return false;
    *ret = json_is_object(earlier) ? json_copy(earlier) : json_object();
    return json_object_set_new(*ret, name, as_field("input", shape)) == 0 ||
           fail(error, ERROR_INVALID, "the name is not UTF-8");
}

static json_t *split_at_commas(const char *text)
{
    json_t *words = json_array();
    CLEANUP(free) char *copy = must_strdup(text);
    for (char *rest = copy, *word; (word = strsep(&rest, ","));)
        json_array_append_new(words, json_text(word));
    return words;
}

static bool sizes_from_text(const char *text, json_t **ret, Error *error)
{
    CLEANUP(json_decref) json_t *value = NULL;
    if (!value_from_text(text, &value, error))
        return false;
    *ret = json_is_string(value) ? split_at_commas(text) : as_field("input", TAKE(value));
    return true;
}

static json_t *kernel_member(const json_t *job, const Argument *argument)
{
    return json_object_get(json_object_get(job, "kernel"),
                           strchr(argument->option->field, '.') + 1);
}

static bool add_group(const json_t *job, const Argument *argument, json_t **ret, Error *error)
{
    json_t *group = json_null(), *earlier = kernel_member(job, argument);
    if (strcmp(argument->value, "auto") != 0 && !sizes_from_text(argument->value, &group, error))
        return false;
    json_t *first = json_array_get(earlier, 0);
    *ret = json_is_array(first) || json_is_null(first) ? json_copy(earlier) : json_array();
    json_array_append_new(*ret, group);
    return true;
}

/* A macro's values stay text, since 0x10 and 1.0 mean something else to the compiler as JSON. */
static bool add_build_option(const json_t *job, const Argument *argument, json_t **ret,
                             Error *error)
{
    json_t *earlier = kernel_member(job, argument);
    if (earlier && !json_is_null(earlier) && !json_is_object(earlier))
        return fail(error, ERROR_INVALID, "the job's kernel.options is not an object to add to");
    CLEANUP(free) char *name = NULL;
    const char *values = NULL;
    if (argument->option->setting == SETS_MACRO &&
        !split_assignment(argument, &name, &values, error))
        return false;
    if (!name && *argument->value != '-')
        return fail(error, ERROR_INVALID, "a compiler's option starts with \"-\"");
    *ret = json_is_object(earlier) ? json_copy(earlier) : json_object();
    return json_object_set_new(*ret, name ?: argument->value,
                               values ? split_at_commas(values) : json_true()) == 0 ||
           fail(error, ERROR_INVALID, "the name is not UTF-8");
}

static bool apply_argument(json_t *job, const Argument *argument, Error *error)
{
    const Option *option = argument->option;
    const char *text = argument->value;
    CLEANUP(free) char *name = NULL;
    if (option->setting == SETS_NAMED && !split_assignment(argument, &name, &text, error))
        return false;
    CLEANUP(free)
    char *path =
        must_format("%s%s%s", option->field, *option->field && name ? "." : "", name ?: "");

    CLEANUP(json_decref) json_t *value = NULL;
    switch (option->setting) {
    case SETS_TEXT:
        value = json_text(text);
        break;
    case SETS_VALUE:
    case SETS_NAMED:
        if (!value_from_text(text, &value, error))
            return false;
        value = as_field(path, value);
        break;
    case SETS_SHAPE:
        if (!add_shape(job, argument, &value, error))
            return false;
        break;
    case SETS_SIZES:
        if (!sizes_from_text(text, &value, error))
            return false;
        break;
    case SETS_GROUP:
        if (!add_group(job, argument, &value, error))
            return false;
        break;
    case SETS_MACRO:
    case SETS_KEY:
        if (!add_build_option(job, argument, &value, error))
            return false;
        break;
    case SETS_ITEM:
        value = json_array();
        json_array_extend(value, json_object_get(job, path));
        json_array_append_new(value, json_text(text));
        break;
    case SETS_TRUE:
    case SETS_FALSE:
        value = json_boolean(option->setting == SETS_TRUE);
        break;
    }
    return set_at_path(job, path, value, error);
}

bool job_apply_options(json_t *job, const Invocation *invocation, Error *error)
{
    static const OptionGroup *const GROUPS[] = {JOB_OPTION_GROUPS, NULL};
    for (int i = 0; i < invocation->argument_count; i++) {
        const Argument *argument = &invocation->arguments[i];
        for (const OptionGroup *const *group = GROUPS; *group; group++)
            if (group_has_option(*group, argument->option) && !apply_argument(job, argument, error))
                return fail_within(error, "--%s", argument->option->name);
    }
    return samples_list_folders(job, NULL, error) && samples_match_classes(job, error);
}
