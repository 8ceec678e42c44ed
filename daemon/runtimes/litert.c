/* LiteRT, through the compiled-model API of litert/c/, which the ai-edge-litert wheel's
 * libLiteRt.so exports. It runs a model's first signature. */
#include <glob.h>
#include <libgen.h>
#include <string.h>

#include "base/buffer.h"
#include "base/fields.h"
#include "daemon/runtimes/runtime.h"

#define ABI_MAJOR "1."
#define WHEEL "ai_edge_litert-"
#define WHEEL_RECORD ".dist-info"
#define LITERT_MAX_RANK 8

enum { HARDWARE_CPU = 1, HARDWARE_GPU = 2, HARDWARE_NPU = 4 };
enum { LOCK_READ, LOCK_WRITE };
enum { ANY_INT = 2, ANY_STRING = 8 };
enum { PLUGIN_FOLDER = 0, DISPATCH_FOLDER = 1, RUNTIME_FOLDER = 22, ACCELERATORS_TO_LOAD = 24 };
enum { QUANTIZED_PER_TENSOR = 1 };

typedef struct {
    unsigned rank : 7, has_strides : 1;
    int32_t sizes[LITERT_MAX_RANK];
    uint32_t strides[LITERT_MAX_RANK];
} TensorLayout;

typedef struct {
    int element_type;
    TensorLayout layout;
} TensorType;

typedef struct {
    float scale;
    int64_t zero_point;
} Quantization;

typedef struct {
    int tag;
    struct {
        int type;
        union {
            int64_t integer;
            const char *text;
        };
    } value;
} EnvironmentOption;

#define FUNCTIONS(X)                                                                               \
    X(int, GetRuntimeAbiVersion, const char **)                                                    \
    X(int, CreateEnvironment, int, const EnvironmentOption *, void **)                             \
    X(int, CreateModelFromBuffer, void *, const void *, size_t, void **)                           \
    X(int, GetModelSignature, void *, size_t, void **)                                             \
    X(int, GetNumSignatureInputs, void *, size_t *)                                                \
    X(int, GetNumSignatureOutputs, void *, size_t *)                                               \
    X(int, GetSignatureInputTensorByIndex, void *, size_t, void **)                                \
    X(int, GetSignatureOutputTensorByIndex, void *, size_t, void **)                               \
    X(int, GetTensorName, void *, const char **)                                                   \
    X(int, GetRankedTensorType, void *, TensorType *)                                              \
    X(int, GetQuantizationTypeId, void *, int *)                                                   \
    X(int, GetPerTensorQuantization, void *, Quantization *)                                       \
    X(int, CreateOptions, void **)                                                                 \
    X(int, SetOptionsHardwareAccelerators, void *, int)                                            \
    X(int, CreateOpaqueOptions, const char *, void *, void (*)(void *), void **)                   \
    X(int, AddOpaqueOptions, void *, void *)                                                       \
    X(int, CreateCompiledModel, void *, void *, void *, void **)                                   \
    X(int, GetCompiledModelInputTensorLayout, void *, size_t, size_t, TensorLayout *)              \
    X(int, CompiledModelResizeInputTensorNonStrict, void *, size_t, size_t, const int *, size_t)   \
    X(int, GetCompiledModelOutputTensorLayouts, void *, size_t, size_t, TensorLayout *, bool)      \
    X(int, GetCompiledModelInputBufferRequirements, void *, size_t, size_t, void **)               \
    X(int, GetCompiledModelOutputBufferRequirements, void *, size_t, size_t, void **)              \
    X(int, CreateManagedTensorBufferFromRequirements, void *, const TensorType *, void *, void **) \
    X(int, LockTensorBuffer, void *, void **, int)                                                 \
    X(int, UnlockTensorBuffer, void *)                                                             \
    X(int, RunCompiledModel, void *, size_t, size_t, void **, size_t, void **)                     \
    X(int, CompiledModelGetDelegationMetrics, void *, void **)                                     \
    X(int, GetDelegationMetricsTotalNodeCount, void *, int *)                                      \
    X(int, GetNumDelegationMetricsAccelerators, void *, size_t *)                                  \
    X(int, GetDelegationMetricsAccelerator, void *, size_t, void **)                               \
    X(int, GetAcceleratorDelegationMetricsName, void *, const char **)                             \
    X(int, GetAcceleratorDelegationMetricsHardwareType, void *, int *)                             \
    X(int, GetAcceleratorDelegationMetricsDelegatedNodeCount, void *, int *)                       \
    X(void, DestroyTensorBuffer, void *)                                                           \
    X(void, DestroyCompiledModel, void *)                                                          \
    X(void, DestroyOptions, void *)                                                                \
    X(void, DestroyModel, void *)                                                                  \
    X(void, DestroyEnvironment, void *)

#define DECLARE(Result, name, ...) Result (*name)(__VA_ARGS__);
#define SYMBOL(Result, name, ...) {"LiteRt" #name, &litert.name},
#define CALL(name, ...) ok(litert.name(__VA_ARGS__), "LiteRt" #name, error)

static struct {
    FUNCTIONS(DECLARE)
    char *folder; /* of the library, where its accelerators are too */
} litert;

typedef struct {
    Session base;
    void *environment, *model, *options, *compiled;
    void **inputs, **outputs;
} LiteRtSession;

static bool ok(int status, const char *function, Error *error)
{
    static const Choice STATUSES[] = {
        {"an invalid argument", 1},   {"too little memory", 2},     {"a runtime failure", 3},
        {"something unsupported", 5}, {"something not found", 6},   {"an invalid model", 501},
        {"a loading error", 502},     {"a compilation error", 504}, {0}};
    return status == 0 ||
           fail(error, ERROR_DEVICE,
                "LiteRT: %s reported %s (status %d); its own words are in the daemon's log",
                function, choice_name(STATUSES, status) ?: "an error", status);
}

/* The library tells only its ABI's version. The release is in the name of its wheel's record. */
static char *describe_version(const char *abi)
{
    CLEANUP(free) char *pattern = must_format("%s/../" WHEEL "*" WHEEL_RECORD, litert.folder);
    glob_t records = {0};
    char *version;
    if (glob(pattern, 0, NULL, &records) == 0 && records.gl_pathc == 1) {
        const char *release = strrchr(records.gl_pathv[0], '/') + 1 + strlen(WHEEL);
        version = must_format("%.*s (ABI %s)", (int)(strlen(release) - strlen(WHEEL_RECORD)),
                              release, abi);
    } else {
        version = must_format("ABI %s", abi);
    }
    globfree(&records);
    return version;
}

static bool open_library(const char *library, const json_t *config, char **ret_version,
                         Error *error)
{
    (void)config;
    const char *abi;
    if (!library_open(library, "LiteRT", (Symbol[]){FUNCTIONS(SYMBOL){0}}, error) ||
        !CALL(GetRuntimeAbiVersion, &abi))
        return false;
    if (strncmp(abi, ABI_MAJOR, strlen(ABI_MAJOR)) != 0)
        return fail(error, ERROR_DEVICE, "%s has LiteRT's ABI %s, and " ABI_MAJOR "x is needed",
                    library, abi);
    CLEANUP(free) char *path = must_strdup(library);
    litert.folder = must_strdup(dirname(path));
    *ret_version = describe_version(abi);
    return true;
}

static bool set_shape(Port *port, const TensorLayout *layout, Error *error)
{
    if (!port_set_rank(port, layout->rank, error))
        return false;
    memcpy(port->shape.dims, layout->sizes, layout->rank * sizeof *layout->sizes);
    return true;
}

static bool describe(void *tensor, Port *port, Error *error)
{
    const char *name;
    TensorType type;
    int quantized;
    Quantization quantization = {0};
    if (!CALL(GetTensorName, tensor, &name))
        return false;
    port->name = must_strdup(name ?: "");
    if (!CALL(GetRankedTensorType, tensor, &type) ||
        !CALL(GetQuantizationTypeId, tensor, &quantized) ||
        (quantized == QUANTIZED_PER_TENSOR &&
         !CALL(GetPerTensorQuantization, tensor, &quantization)))
        return false;
    port->quant = (Quant){quantization.scale, (int32_t)quantization.zero_point};
    return port_set_type(port, TFLITE_TYPES, type.element_type, error) &&
           set_shape(port, &type.layout, error);
}

static bool list_ports(LiteRtSession *session, Error *error)
{
    Session *base = &session->base;
    void *signature, *tensor;
    size_t inputs, outputs;
    if (!CALL(GetModelSignature, session->model, 0, &signature) ||
        !CALL(GetNumSignatureInputs, signature, &inputs) ||
        !CALL(GetNumSignatureOutputs, signature, &outputs))
        return false;
    session->inputs = must_calloc(inputs + 1, sizeof(void *));
    session->outputs = must_calloc(outputs + 1, sizeof(void *));
    for (size_t i = 0; i < inputs; i++)
        if (!CALL(GetSignatureInputTensorByIndex, signature, i, &tensor) ||
            !describe(tensor, APPEND(base->inputs, base->input_count), error))
            return false;
    for (size_t i = 0; i < outputs; i++)
        if (!CALL(GetSignatureOutputTensorByIndex, signature, i, &tensor) ||
            !describe(tensor, APPEND(base->outputs, base->output_count), error))
            return false;
    return true;
}

/* An accelerator takes its options as TOML, under a name of its own. */
static bool add_toml(void *options, const char *accelerator, Buffer *toml, Error *error)
{
    void *opaque;
    return toml->size == 0 ||
           (CALL(CreateOpaqueOptions, accelerator, buffer_take(toml), free, &opaque) &&
            CALL(AddOpaqueOptions, options, opaque));
}

static bool set_options(void *options, const SessionSpec *spec, int hardware, Error *error)
{
    if (hardware == HARDWARE_NPU && spec->option_count)
        return fail(error, ERROR_UNSUPPORTED, "LiteRT's npu takes no options here");
    CLEANUP(buffer_done) Buffer cpu = {0};
    CLEANUP(buffer_done) Buffer gpu = {0};
    buffer_format(&cpu, "num_threads = %d\n", spec->threads);
    for (size_t i = 0; i < spec->option_count; i++) {
        const char *value = spec->option_values[i];
        CLEANUP(json_decref) json_t *literal = json_loads(value, JSON_DECODE_ANY, NULL);
        const char *quote = literal ? "" : "\"";
        buffer_format(hardware == HARDWARE_GPU ? &gpu : &cpu, "%s = %s%s%s\n",
                      spec->option_names[i], quote, value, quote);
    }
    return CALL(SetOptionsHardwareAccelerators, options, hardware | HARDWARE_CPU) &&
           add_toml(options, "xnnpack", &cpu, error) &&
           add_toml(options, "gpu_options", &gpu, error);
}

static bool load(Session *base, const SessionSpec *spec, Error *error)
{
    static const Choice ACCELERATORS[] = {
        {"cpu", HARDWARE_CPU}, {"gpu", HARDWARE_GPU}, {"npu", HARDWARE_NPU}, {0}};
    LiteRtSession *session = (LiteRtSession *)base;
    CLEANUP(json_decref) json_t *accelerator = json_text(spec->accelerator);
    int hardware;
    if (!read_choice(accelerator, ACCELERATORS, &hardware, error))
        return fail_within(error, "LiteRT's accelerator");
    base->needs_transfers = hardware != HARDWARE_CPU;

    /* The last two are only for an NPU. */
    const EnvironmentOption settings[] = {
        {ACCELERATORS_TO_LOAD, {ANY_INT, {.integer = hardware | HARDWARE_CPU}}},
        {RUNTIME_FOLDER, {ANY_STRING, {.text = litert.folder}}},
        {PLUGIN_FOLDER, {ANY_STRING, {.text = litert.folder}}},
        {DISPATCH_FOLDER, {ANY_STRING, {.text = litert.folder}}},
    };
    int setting_count = (int)COUNT_OF(settings) - (hardware == HARDWARE_NPU ? 0 : 2);
    return CALL(CreateEnvironment, setting_count, settings, &session->environment) &&
           CALL(CreateModelFromBuffer, session->environment, spec->model.bytes, spec->model.size,
                &session->model) &&
           list_ports(session, error) && CALL(CreateOptions, &session->options) &&
           set_options(session->options, spec, hardware, error) &&
           CALL(CreateCompiledModel, session->environment, session->model, session->options,
                &session->compiled);
}

static bool resize(LiteRtSession *session, size_t input, Error *error)
{
    const Shape *wanted = &session->base.inputs[input].shape;
    Port own = session->base.inputs[input];
    TensorLayout layout;
    return CALL(GetCompiledModelInputTensorLayout, session->compiled, 0, input, &layout) &&
           set_shape(&own, &layout, error) &&
           (shape_equal(&own.shape, wanted) ||
            CALL(CompiledModelResizeInputTensorNonStrict, session->compiled, 0, input, wanted->dims,
                 (size_t)wanted->rank));
}

static bool make_buffer(const LiteRtSession *session, const Port *port, void *requirements,
                        void **ret, Error *error)
{
    TensorType type = {TFLITE_TYPES[port->dtype], {.rank = (unsigned)port->shape.rank}};
    memcpy(type.layout.sizes, port->shape.dims, sizeof port->shape.dims);
    return CALL(CreateManagedTensorBufferFromRequirements, session->environment, &type,
                requirements, ret);
}

static bool allocate(Session *base, Error *error)
{
    LiteRtSession *session = (LiteRtSession *)base;
    size_t inputs = (size_t)base->input_count, outputs = (size_t)base->output_count;
    CLEANUP(free) TensorLayout *layouts = must_calloc(outputs + 1, sizeof *layouts);
    void *needs;
    for (size_t i = 0; i < inputs; i++)
        if (!resize(session, i, error))
            return false;
    if (!CALL(GetCompiledModelOutputTensorLayouts, session->compiled, 0, outputs, layouts, true))
        return false;
    for (size_t i = 0; i < inputs; i++)
        if (!CALL(GetCompiledModelInputBufferRequirements, session->compiled, 0, i, &needs) ||
            !make_buffer(session, &base->inputs[i], needs, &session->inputs[i], error))
            return false;
    for (size_t i = 0; i < outputs; i++)
        if (!set_shape(&base->outputs[i], &layouts[i], error) ||
            !CALL(GetCompiledModelOutputBufferRequirements, session->compiled, 0, i, &needs) ||
            !make_buffer(session, &base->outputs[i], needs, &session->outputs[i], error))
            return false;
    return true;
}

static bool write_input(Session *base, int input, const void *data, Error *error)
{
    void *buffer = ((LiteRtSession *)base)->inputs[input], *memory;
    if (!CALL(LockTensorBuffer, buffer, &memory, LOCK_WRITE))
        return false;
    memcpy(memory, data, port_bytes(&base->inputs[input]));
    return CALL(UnlockTensorBuffer, buffer);
}

static bool place(Session *base, Error *error)
{
    void *metrics;
    int left;
    size_t accelerators;
    if (!CALL(CompiledModelGetDelegationMetrics, ((LiteRtSession *)base)->compiled, &metrics) ||
        !CALL(GetDelegationMetricsTotalNodeCount, metrics, &left) ||
        !CALL(GetNumDelegationMetricsAccelerators, metrics, &accelerators))
        return false;
    for (size_t i = 0; i < accelerators; i++) {
        void *accelerator;
        const char *name;
        int hardware, nodes;
        if (!CALL(GetDelegationMetricsAccelerator, metrics, i, &accelerator) ||
            !CALL(GetAcceleratorDelegationMetricsName, accelerator, &name) ||
            !CALL(GetAcceleratorDelegationMetricsHardwareType, accelerator, &hardware) ||
            !CALL(GetAcceleratorDelegationMetricsDelegatedNodeCount, accelerator, &nodes))
            return false;
        session_count_nodes(base, name, hardware == HARDWARE_CPU, nodes);
        left -= nodes;
    }
    session_count_nodes(base, "builtin", true, left);
    return true;
}

static bool run(Session *base, Error *error)
{
    LiteRtSession *session = (LiteRtSession *)base;
    return CALL(RunCompiledModel, session->compiled, 0, (size_t)base->input_count, session->inputs,
                (size_t)base->output_count, session->outputs);
}

static bool read_output(Session *base, int output, void *ret_data, Error *error)
{
    void *buffer = ((LiteRtSession *)base)->outputs[output], *memory;
    if (!CALL(LockTensorBuffer, buffer, &memory, LOCK_READ))
        return false;
    memcpy(ret_data, memory, port_bytes(&base->outputs[output]));
    return CALL(UnlockTensorBuffer, buffer);
}

static void destroy(void (*destructor)(void *), void *object)
{
    if (object)
        destructor(object);
}

static void done(Session *base)
{
    LiteRtSession *session = (LiteRtSession *)base;
    for (int i = 0; i < base->input_count; i++)
        destroy(litert.DestroyTensorBuffer, session->inputs[i]);
    for (int i = 0; i < base->output_count; i++)
        destroy(litert.DestroyTensorBuffer, session->outputs[i]);
    destroy(litert.DestroyCompiledModel, session->compiled);
    destroy(litert.DestroyOptions, session->options);
    destroy(litert.DestroyModel, session->model);
    destroy(litert.DestroyEnvironment, session->environment);
    free(session->inputs);
    free(session->outputs);
}

const Runtime RUNTIME_LITERT = {
    .id = "litert",
    .name = "LiteRT",
    .session_size = sizeof(LiteRtSession),
    .open = open_library,
    .load = load,
    .allocate = allocate,
    .write = write_input,
    .place = place,
    .run = run,
    .read = read_output,
    .done = done,
};
