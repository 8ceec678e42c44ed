/* ONNX Runtime, through the table of functions that onnxruntime_c_api.h calls OrtApi. The table
 * only ever grows, so a function's position in it is fixed. */
#include <string.h>

#include "base/file.h"
#include "daemon/runtimes/runtime.h"

/* Of release 1.21, which can be told where not to look for external data. */
#define API_VERSION 21

#define LOG_ERRORS 3
#define CPU_PROVIDER "CPUExecutionProvider"
#define SESSION_OPTION "session."

typedef struct OrtStatus *Status; /* NULL for success */

#define FUNCTIONS(X)                                                                               \
    X(2, const char *, GetErrorMessage, Status)                                                    \
    X(3, Status, CreateEnv, int, const char *, void **)                                            \
    X(6, Status, DisableTelemetryEvents, void *)                                                   \
    X(8, Status, CreateSessionFromArray, void *, const void *, size_t, void *, void **)            \
    X(9, Status, Run, void *, void *, const char **, void **, size_t, const char **, size_t,       \
      void **)                                                                                     \
    X(10, Status, CreateSessionOptions, void **)                                                   \
    X(14, Status, EnableProfiling, void *, const char *)                                           \
    X(24, Status, SetIntraOpNumThreads, void *, int)                                               \
    X(30, Status, SessionGetInputCount, void *, size_t *)                                          \
    X(31, Status, SessionGetOutputCount, void *, size_t *)                                         \
    X(33, Status, SessionGetInputTypeInfo, void *, size_t, void **)                                \
    X(36, Status, SessionGetInputName, void *, size_t, void *, char **)                            \
    X(37, Status, SessionGetOutputName, void *, size_t, void *, char **)                           \
    X(48, Status, CreateTensorAsOrtValue, void *, const int64_t *, size_t, int, void **)           \
    X(51, Status, GetTensorMutableData, void *, void **)                                           \
    X(55, Status, CastTypeInfoToTensorInfo, void *, void **)                                       \
    X(60, Status, GetTensorElementType, void *, int *)                                             \
    X(61, Status, GetDimensionsCount, void *, size_t *)                                            \
    X(62, Status, GetDimensions, void *, int64_t *, size_t)                                        \
    X(65, Status, GetTensorTypeAndShape, void *, void **)                                          \
    X(76, Status, AllocatorFree, void *, void *)                                                   \
    X(78, Status, GetAllocatorWithDefaultOptions, void **)                                         \
    X(93, void, ReleaseStatus, Status)                                                             \
    X(95, void, ReleaseSession, void *)                                                            \
    X(96, void, ReleaseValue, void *)                                                              \
    X(98, void, ReleaseTypeInfo, void *)                                                           \
    X(99, void, ReleaseTensorTypeAndShapeInfo, void *)                                             \
    X(100, void, ReleaseSessionOptions, void *)                                                    \
    X(110, Status, SessionEndProfiling, void *, void *, char **)                                   \
    X(130, Status, AddSessionConfigEntry, void *, const char *, const char *)                      \
    X(216, Status, SessionOptionsAppendExecutionProvider, void *, const char *, const char **,     \
      const char **, size_t)                                                                       \
    X(279, Status, AddExternalInitializersFromFilesInMemory, void *, const char **, const void **, \
      const size_t *, size_t)

#define DECLARE(position, Result, name, ...) Result (*name)(__VA_ARGS__);
#define COPY(position, Result, name, ...) memcpy(&ort.name, &table[position], sizeof ort.name);

static struct {
    FUNCTIONS(DECLARE)
    void *environment, *allocator;
} ort;

static const int TYPES[] = {
    [DTYPE_F32] = 1, [DTYPE_F16] = 10, [DTYPE_QASYMM8] = 2, [DTYPE_QASYMM8_SIGNED] = 3,
    [DTYPE_I32] = 6, [DTYPE_I64] = 7,  [DTYPE_BOOL] = 9,
};

typedef struct {
    Session base;
    const SessionSpec *spec;
    void *handle;
    const char **input_names, **output_names;
    void **inputs, **outputs;
} OrtSession;

static bool ok(Status status, Error *error)
{
    if (!status)
        return true;
    error_set(error, ERROR_DEVICE, "", "ONNX Runtime: %.3000s", ort.GetErrorMessage(status));
    ort.ReleaseStatus(status);
    return false;
}

static bool open_library(const char *library, const json_t *config, char **ret_version,
                         Error *error)
{
    (void)config;
    typedef struct {
        void *const *(*GetApi)(uint32_t version);
        const char *(*GetVersionString)(void);
    } ApiBase;
    const ApiBase *(*get_base)(void) = NULL;

    /* PyPI's build reads this as it loads, and otherwise reports to its makers. */
    setenv("ORT_DISABLE_TELEMETRY", "1", true);
    if (!library_open(library, "ONNX Runtime", (Symbol[]){{"OrtGetApiBase", &get_base}, {0}},
                      error))
        return false;
    const ApiBase *base = get_base();
    void *const *table = base->GetApi(API_VERSION);
    if (!table)
        return fail(error, ERROR_DEVICE, "%s is ONNX Runtime %s, and 1.%d or later is needed",
                    library, base->GetVersionString(), API_VERSION);
    FUNCTIONS(COPY)
    *ret_version = must_strdup(base->GetVersionString());
    return ok(ort.CreateEnv(LOG_ERRORS, "nnbenchd", &ort.environment), error) &&
           ok(ort.DisableTelemetryEvents(ort.environment), error) &&
           ok(ort.GetAllocatorWithDefaultOptions(&ort.allocator), error);
}

static bool add_options(const SessionSpec *spec, void *options, Error *error)
{
    CLEANUP(free) const char **names = must_calloc(spec->option_count + 1, sizeof *names);
    CLEANUP(free) const char **values = must_calloc(spec->option_count + 1, sizeof *values);
    size_t count = 0;
    for (size_t i = 0; i < spec->option_count; i++) {
        names[count] = spec->option_names[i];
        values[count] = spec->option_values[i];
        if (strncmp(names[count], SESSION_OPTION, strlen(SESSION_OPTION)) != 0)
            count++;
        else if (!ok(ort.AddSessionConfigEntry(options, names[count], values[count]), error))
            return false;
    }
    if (!spec_is_for_cpu(spec))
        return ok(ort.SessionOptionsAppendExecutionProvider(options, spec->accelerator, names,
                                                            values, count),
                  error);
    return count == 0 || fail(error, ERROR_INVALID,
                              "the CPU provider has no option %s; the session's own start with "
                              "\"" SESSION_OPTION "\"",
                              names[0]);
}

/* Data that is not given here would be looked for in the working folder, where a model could name
 * any of the daemon's files. Nothing can be found below /dev/null. */
static bool add_data_files(const SessionSpec *spec, void *options, Error *error)
{
    for (DataFile *data = spec->data_files; data < spec->data_files + spec->data_file_count; data++)
        if (!ok(ort.AddExternalInitializersFromFilesInMemory(
                    options, &data->location, &data->file.bytes, &data->file.size, 1),
                error))
            return false;
    return ok(ort.AddSessionConfigEntry(
                  options, "session.model_external_initializers_file_folder_path", "/dev/null"),
              error);
}

/* With a `profile_prefix`, the session records its runs in a file whose name starts so. */
static bool create(const SessionSpec *spec, const char *profile_prefix, void **ret, Error *error)
{
    void *options = NULL;
    bool created = ok(ort.CreateSessionOptions(&options), error) &&
                   ok(ort.SetIntraOpNumThreads(options, spec->threads), error) &&
                   (!profile_prefix || ok(ort.EnableProfiling(options, profile_prefix), error)) &&
                   add_options(spec, options, error) && add_data_files(spec, options, error) &&
                   ok(ort.CreateSessionFromArray(ort.environment, spec->model.bytes,
                                                 spec->model.size, options, ret),
                      error);
    ort.ReleaseSessionOptions(options);
    return created;
}

static bool take_text(char *text, char **ret, Error *error)
{
    *ret = must_strdup(text);
    return ok(ort.AllocatorFree(ort.allocator, text), error);
}

static bool describe(void *info, Port *port, Error *error)
{
    if (!info)
        return fail(error, ERROR_UNSUPPORTED, "\"%.200s\" is not a tensor", port->name);
    int type = 0;
    size_t rank = 0;
    int64_t sizes[MAX_RANK];
    if (!ok(ort.GetTensorElementType(info, &type), error) ||
        !port_set_type(port, TYPES, type, error) ||
        !ok(ort.GetDimensionsCount(info, &rank), error) || !port_set_rank(port, rank, error) ||
        !ok(ort.GetDimensions(info, sizes, rank), error))
        return false;
    for (size_t axis = 0; axis < rank; axis++)
        port->shape.dims[axis] = (int32_t)CLAMP(sizes[axis], -1, INT32_MAX);
    return true;
}

static bool add_input(OrtSession *session, size_t index, Error *error)
{
    Port *port = APPEND(session->base.inputs, session->base.input_count);
    char *name;
    void *type = NULL, *info = NULL;
    bool added = ok(ort.SessionGetInputName(session->handle, index, ort.allocator, &name), error) &&
                 take_text(name, &port->name, error) &&
                 ok(ort.SessionGetInputTypeInfo(session->handle, index, &type), error) &&
                 ok(ort.CastTypeInfoToTensorInfo(type, &info), error) &&
                 describe(info, port, error);
    ort.ReleaseTypeInfo(type);
    session->input_names[index] = port->name;
    return added;
}

static bool load(Session *base, const SessionSpec *spec, Error *error)
{
    OrtSession *session = (OrtSession *)base;
    size_t inputs, outputs;
    session->spec = spec;
    base->run_has_transfers = true;
    if (!create(spec, NULL, &session->handle, error) ||
        !ok(ort.SessionGetInputCount(session->handle, &inputs), error) ||
        !ok(ort.SessionGetOutputCount(session->handle, &outputs), error))
        return false;
    session->input_names = must_calloc(inputs + 1, sizeof(char *));
    session->output_names = must_calloc(outputs + 1, sizeof(char *));
    session->inputs = must_calloc(inputs + 1, sizeof(void *));
    session->outputs = must_calloc(outputs + 1, sizeof(void *));
    for (size_t i = 0; i < inputs; i++)
        if (!add_input(session, i, error))
            return false;
    for (size_t i = 0; i < outputs; i++) {
        Port *port = APPEND(base->outputs, base->output_count);
        char *name;
        if (!ok(ort.SessionGetOutputName(session->handle, i, ort.allocator, &name), error) ||
            !take_text(name, &port->name, error))
            return false;
        session->output_names[i] = port->name;
    }
    return true;
}

static bool allocate(Session *base, Error *error)
{
    OrtSession *session = (OrtSession *)base;
    for (int i = 0; i < base->input_count; i++) {
        const Port *port = &base->inputs[i];
        int64_t sizes[MAX_RANK] = {0};
        for (int axis = 0; axis < port->shape.rank; axis++)
            sizes[axis] = port->shape.dims[axis];
        if (!ok(ort.CreateTensorAsOrtValue(ort.allocator, sizes, (size_t)port->shape.rank,
                                           TYPES[port->dtype], &session->inputs[i]),
                error))
            return false;
    }
    return true;
}

static bool write_input(Session *base, int input, const void *data, Error *error)
{
    void *memory;
    if (!ok(ort.GetTensorMutableData(((OrtSession *)base)->inputs[input], &memory), error))
        return false;
    memcpy(memory, data, port_bytes(&base->inputs[input]));
    return true;
}

static void release_outputs(OrtSession *session)
{
    for (int i = 0; i < session->base.output_count; i++)
        ort.ReleaseValue(TAKE(session->outputs[i]));
}

/* The runtime allocates the outputs in each run, as it does for its Python API. */
static bool run_on(OrtSession *session, void *handle, Error *error)
{
    release_outputs(session);
    return ok(ort.Run(handle, NULL, session->input_names, session->inputs,
                      (size_t)session->base.input_count, session->output_names,
                      (size_t)session->base.output_count, session->outputs),
              error);
}

static bool run(Session *base, Error *error)
{
    OrtSession *session = (OrtSession *)base;
    return run_on(session, session->handle, error);
}

static bool count_providers(Session *session, const char *path, Error *error)
{
    json_error_t problem;
    CLEANUP(json_decref) json_t *events = json_load_file(path, 0, &problem);
    size_t index;
    json_t *event;
    json_array_foreach (events, index, event) {
        const char *provider = json_string_value(json_at(event, "args/provider"));
        if (provider)
            session_count_nodes(session, provider, strcmp(provider, CPU_PROVIDER) == 0, 1);
    }
    return events ||
           fail(error, ERROR_DEVICE, "ONNX Runtime's profile cannot be read: %s", problem.text);
}

/* Only a profile says which provider took each node. It comes from a session of its own, so that
 * the timed one has neither run nor recorded anything. */
static bool place(Session *base, Error *error)
{
    OrtSession *session = (OrtSession *)base;
    const char *folder = session->spec->scratch_folder;
    if (spec_is_for_cpu(session->spec)) {
        json_object_set_new(base->ran_on, CPU_PROVIDER, json_null());
        return true;
    }
    CLEANUP(free) char *prefix = must_format("%s/profile", folder);
    CLEANUP(free) char *path = NULL;
    void *profiled = NULL;
    char *name;
    bool placed = folder_create(folder, error) && create(session->spec, prefix, &profiled, error) &&
                  run_on(session, profiled, error) &&
                  ok(ort.SessionEndProfiling(profiled, ort.allocator, &name), error) &&
                  take_text(name, &path, error) && count_providers(base, path, error);
    release_outputs(session);
    ort.ReleaseSession(profiled);
    Error ignored;
    folder_remove(folder, &ignored);
    return placed;
}

static bool look(Session *base, int output, Error *error)
{
    void *value = ((OrtSession *)base)->outputs[output], *info = NULL;
    bool described = (!value || ok(ort.GetTensorTypeAndShape(value, &info), error)) &&
                     describe(info, &base->outputs[output], error);
    ort.ReleaseTensorTypeAndShapeInfo(info);
    return described;
}

static bool read_output(Session *base, int output, void *ret_data, Error *error)
{
    void *memory;
    if (!ok(ort.GetTensorMutableData(((OrtSession *)base)->outputs[output], &memory), error))
        return false;
    memcpy(ret_data, memory, port_bytes(&base->outputs[output]));
    return true;
}

static void done(Session *base)
{
    OrtSession *session = (OrtSession *)base;
    release_outputs(session);
    for (int i = 0; i < base->input_count; i++)
        ort.ReleaseValue(session->inputs[i]);
    ort.ReleaseSession(session->handle);
    free(session->input_names);
    free(session->output_names);
    free(session->inputs);
    free(session->outputs);
}

const Runtime RUNTIME_ONNXRUNTIME = {
    .id = "onnxruntime",
    .name = "ONNX Runtime",
    .session_size = sizeof(OrtSession),
    .open = open_library,
    .load = load,
    .allocate = allocate,
    .write = write_input,
    .place = place,
    .run = run,
    .look = look,
    .read = read_output,
    .done = done,
};
