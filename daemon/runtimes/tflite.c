/* TensorFlow Lite's classic C API, and a delegate that has its external-delegate interface. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "daemon/runtimes/runtime.h"

#define VERSION_MAJOR "2."
#define BUILTIN_DELEGATE 51
#define ALLOWS_DYNAMIC_TENSORS 1

/* These follow tensorflow/lite/core/c/common.h. The two that TFLite owns end early. */
typedef struct {
    int size;
    int items[];
} IntArray;

typedef struct {
    void *functions[5];
    int32_t builtin_code;
    const char *custom_name;
} Registration;

typedef struct Context Context;
struct Context {
    size_t tensor_count;
    int (*GetExecutionPlan)(Context *context, IntArray **ret);
    void *unused[5];
    int (*GetNodeAndRegistration)(Context *context, int index, void **ret_node, Registration **ret);
};

typedef struct Delegate Delegate;
struct Delegate {
    void *data;
    int (*Prepare)(Context *context, Delegate *delegate);
    void *buffer_functions[3];
    int64_t flags;
    void *opaque_builder;
};

typedef void Reporter(void *context, const char *format, va_list arguments);

#define FUNCTIONS(X)                                                                               \
    X(const char *, Version, void)                                                                 \
    X(void *, ModelCreate, const void *, size_t)                                                   \
    X(void *, InterpreterOptionsCreate, void)                                                      \
    X(void, InterpreterOptionsSetNumThreads, void *, int32_t)                                      \
    X(void, InterpreterOptionsSetErrorReporter, void *, Reporter *, void *)                        \
    X(void *, InterpreterCreate, void *, void *)                                                   \
    X(int32_t, InterpreterGetInputTensorCount, void *)                                             \
    X(int32_t, InterpreterGetOutputTensorCount, void *)                                            \
    X(void *, InterpreterGetInputTensor, void *, int32_t)                                          \
    X(void *, InterpreterGetOutputTensor, void *, int32_t)                                         \
    X(int, InterpreterResizeInputTensor, void *, int32_t, const int *, int32_t)                    \
    X(int, InterpreterModifyGraphWithDelegate, void *, Delegate *)                                 \
    X(int, InterpreterAllocateTensors, void *)                                                     \
    X(int, InterpreterInvoke, void *)                                                              \
    X(const char *, TensorName, void *)                                                            \
    X(int, TensorType, void *)                                                                     \
    X(int32_t, TensorNumDims, void *)                                                              \
    X(int32_t, TensorDim, void *, int32_t)                                                         \
    X(Quant, TensorQuantizationParams, void *)                                                     \
    X(int, TensorCopyFromBuffer, void *, const void *, size_t)                                     \
    X(int, TensorCopyToBuffer, void *, void *, size_t)                                             \
    X(void, InterpreterDelete, void *)                                                             \
    X(void, InterpreterOptionsDelete, void *)                                                      \
    X(void, ModelDelete, void *)

#define DECLARE(Result, name, ...) Result (*name)(__VA_ARGS__);
#define SYMBOL(Result, name, ...) {"TfLite" #name, &tflite.name},
#define CALL(name, ...) ok(tflite.name(__VA_ARGS__) == 0, "TfLite" #name, error)

static struct {
    FUNCTIONS(DECLARE)
    Delegate *(*create_delegate)(const char **names, const char **values, size_t count,
                                 void (*report)(const char *message));
    void (*destroy_delegate)(Delegate *delegate);
    char said[2048]; /* by the library or the delegate, since the last call that was checked */
} tflite;

typedef struct {
    Session base;
    void *model, *interpreter;
    Delegate *delegate, observer;
} TfliteSession;

static void note(const char *message)
{
    size_t used = strlen(tflite.said);
    snprintf(tflite.said + used, sizeof tflite.said - used, "%s%s", used ? " " : ": ", message);
}

__attribute__((format(printf, 2, 0))) static void report(void *context, const char *format,
                                                         va_list arguments)
{
    (void)context;
    char message[sizeof tflite.said / 2];
    vsnprintf(message, sizeof message, format, arguments);
    note(message);
}

static bool ok(bool succeeded, const char *function, Error *error)
{
    if (!succeeded)
        error_set(error, ERROR_DEVICE, "", "TensorFlow Lite: %s failed%s", function, tflite.said);
    tflite.said[0] = '\0';
    return succeeded;
}

static bool open_library(const char *library, const json_t *config, char **ret_version,
                         Error *error)
{
    if (!library_open(library, "TensorFlow Lite's C library", (Symbol[]){FUNCTIONS(SYMBOL){0}},
                      error))
        return false;
    if (strncmp(tflite.Version(), VERSION_MAJOR, strlen(VERSION_MAJOR)) != 0)
        return fail(error, ERROR_DEVICE,
                    "%s is TensorFlow Lite %s, and " VERSION_MAJOR "x is needed", library,
                    tflite.Version());
    const char *delegate = json_get_string(config, "tflite_delegate");
    const Symbol plugin[] = {{"tflite_plugin_create_delegate", &tflite.create_delegate},
                             {"tflite_plugin_destroy_delegate", &tflite.destroy_delegate},
                             {0}};
    if (*delegate && !library_open(delegate, "an external delegate", plugin, error))
        return fail_within(error, "tflite_delegate");
    *ret_version =
        must_format("%s%s%s", tflite.Version(), *delegate ? " with " : "", basename(delegate));
    return true;
}

static bool describe(void *tensor, Port *port, Error *error)
{
    if (!port->name)
        port->name = must_strdup(tflite.TensorName(tensor) ?: "");
    port->quant = tflite.TensorQuantizationParams(tensor);
    if (!port_set_type(port, TFLITE_TYPES, tflite.TensorType(tensor), error) ||
        !port_set_rank(port, (size_t)MAX(tflite.TensorNumDims(tensor), 0), error))
        return false;
    for (int axis = 0; axis < port->shape.rank; axis++)
        port->shape.dims[axis] = tflite.TensorDim(tensor, axis);
    return true;
}

static bool make_delegate(TfliteSession *session, const SessionSpec *spec, Error *error)
{
    if (spec_is_for_cpu(spec))
        return spec->option_count == 0 ||
               fail(error, ERROR_INVALID, "on tflite, only a delegate takes options");
    if (strcasecmp(spec->accelerator, "delegate") != 0)
        return fail(error, ERROR_INVALID, "tflite's accelerator is cpu or delegate, not \"%s\"",
                    spec->accelerator);
    if (!tflite.create_delegate)
        return fail(error, ERROR_INVALID, "the daemon's config names no tflite_delegate");
    session->base.run_has_transfers = true;
    session->delegate =
        tflite.create_delegate(spec->option_names, spec->option_values, spec->option_count, note);
    return ok(session->delegate, "tflite_plugin_create_delegate", error);
}

static bool load(Session *base, const SessionSpec *spec, Error *error)
{
    TfliteSession *session = (TfliteSession *)base;
    session->model = tflite.ModelCreate(spec->model.bytes, spec->model.size);
    if (!ok(session->model, "TfLiteModelCreate", error) || !make_delegate(session, spec, error))
        return false;
    void *options = tflite.InterpreterOptionsCreate();
    tflite.InterpreterOptionsSetNumThreads(options, spec->threads);
    tflite.InterpreterOptionsSetErrorReporter(options, report, NULL);
    void *interpreter = session->interpreter = tflite.InterpreterCreate(session->model, options);
    tflite.InterpreterOptionsDelete(options);
    if (!ok(interpreter, "TfLiteInterpreterCreate", error))
        return false;
    for (int i = 0; i < tflite.InterpreterGetInputTensorCount(interpreter); i++)
        if (!describe(tflite.InterpreterGetInputTensor(interpreter, i),
                      APPEND(base->inputs, base->input_count), error))
            return false;
    for (int i = 0; i < tflite.InterpreterGetOutputTensorCount(interpreter); i++)
        if (!describe(tflite.InterpreterGetOutputTensor(interpreter, i),
                      APPEND(base->outputs, base->output_count), error))
            return false;
    return true;
}

/* Only a delegate is shown the execution plan, so this is one that takes no node. Each part of the
 * graph that another delegate took is one node there. */
static int observe(Context *context, Delegate *observer)
{
    Session *session = observer->data;
    IntArray *plan;
    int status = context->GetExecutionPlan(context, &plan);
    for (int i = 0; status == 0 && i < plan->size; i++) {
        void *node;
        Registration *kernel;
        if ((status = context->GetNodeAndRegistration(context, plan->items[i], &node, &kernel)))
            break;
        bool is_delegated = kernel->builtin_code == BUILTIN_DELEGATE;
        const char *name = is_delegated ? kernel->custom_name ?: "delegate" : "builtin";
        session_count_nodes(session, name, !is_delegated || strcasestr(name, "xnnpack"), 1);
    }
    return status;
}

/* Many delegates fix the shapes that they first see, so the inputs are resized before. */
static bool allocate(Session *base, Error *error)
{
    TfliteSession *session = (TfliteSession *)base;
    void *interpreter = session->interpreter;
    for (int i = 0; i < base->input_count; i++) {
        const Shape *shape = &base->inputs[i].shape;
        if (!CALL(InterpreterResizeInputTensor, interpreter, i, shape->dims, shape->rank))
            return false;
    }
    session->observer = (Delegate){base, observe, .flags = ALLOWS_DYNAMIC_TENSORS};
    return (!session->delegate ||
            CALL(InterpreterModifyGraphWithDelegate, interpreter, session->delegate)) &&
           CALL(InterpreterAllocateTensors, interpreter) &&
           CALL(InterpreterModifyGraphWithDelegate, interpreter, &session->observer) &&
           CALL(InterpreterAllocateTensors, interpreter);
}

static bool write_input(Session *base, int input, const void *data, Error *error)
{
    void *tensor = tflite.InterpreterGetInputTensor(((TfliteSession *)base)->interpreter, input);
    return CALL(TensorCopyFromBuffer, tensor, data, port_bytes(&base->inputs[input]));
}

static bool run(Session *base, Error *error)
{
    return CALL(InterpreterInvoke, ((TfliteSession *)base)->interpreter);
}

static void *output_tensor(Session *base, int output)
{
    return tflite.InterpreterGetOutputTensor(((TfliteSession *)base)->interpreter, output);
}

static bool look(Session *base, int output, Error *error)
{
    return describe(output_tensor(base, output), &base->outputs[output], error);
}

static bool read_output(Session *base, int output, void *ret_data, Error *error)
{
    return CALL(TensorCopyToBuffer, output_tensor(base, output), ret_data,
                port_bytes(&base->outputs[output]));
}

static void done(Session *base)
{
    TfliteSession *session = (TfliteSession *)base;
    tflite.InterpreterDelete(session->interpreter);
    if (session->delegate)
        tflite.destroy_delegate(session->delegate);
    tflite.ModelDelete(session->model);
}

const Runtime RUNTIME_TFLITE = {
    .id = "tflite",
    .name = "TensorFlow Lite",
    .session_size = sizeof(TfliteSession),
    .open = open_library,
    .load = load,
    .allocate = allocate,
    .write = write_input,
    .run = run,
    .look = look,
    .read = read_output,
    .done = done,
};
