/* Stands in for TensorFlow Lite's C library, an external delegate, and an ONNX Runtime that is too
 * old. Whatever the model, it computes a ReLU of eight floats. The file that NNBENCH_STAND_IN names
 * holds what it is to do wrong, such as "hang in invoke". */
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define COUNT 8

static bool is_told(const char *what, const char *where)
{
    char order[64] = "", wanted[64];
    const char *path = getenv("NNBENCH_STAND_IN");
    FILE *file = path ? fopen(path, "re") : NULL;
    if (!file)
        return false;
    bool has_order = fgets(order, sizeof order, file);
    fclose(file);
    snprintf(wanted, sizeof wanted, "%s in %s", what, where);
    return has_order && strcmp(order, wanted) == 0;
}

static void misbehave(const char *where)
{
    if (is_told("crash", where))
        raise(SIGILL);
    while (is_told("hang", where))
        sleep(1);
}

__attribute__((constructor)) static void on_load(void)
{
    misbehave("load");
}

static void *no_api(uint32_t version)
{
    (void)version;
    return NULL;
}

static const char *old_version(void)
{
    return getenv("ORT_DISABLE_TELEMETRY") ? "1.10.0" : "1.10.0 with telemetry";
}

const void *OrtGetApiBase(void)
{
    static const struct {
        void *(*GetApi)(uint32_t);
        const char *(*GetVersionString)(void);
    } BASE = {no_api, old_version};
    return &BASE;
}

typedef struct Delegate Delegate;
struct Delegate {
    void *data;
    int (*Prepare)(void *context, Delegate *delegate);
    void *rest[6];
};

static int prepare_nothing(void *context, Delegate *delegate)
{
    (void)context, (void)delegate;
    return 0;
}

/* With "takes=all", the library below lets it run the model. On a real one it takes no node. */
Delegate *tflite_plugin_create_delegate(const char **names, const char **values, size_t count,
                                        void (*report)(const char *))
{
    if (count > 0 && strcmp(names[0], "takes") != 0) {
        report("the stand-in has no such option");
        return NULL;
    }
    Delegate *delegate = calloc(1, sizeof *delegate);
    if (delegate)
        *delegate =
            (Delegate){count && strcmp(values[0], "all") == 0 ? delegate : NULL, prepare_nothing};
    return delegate;
}

void tflite_plugin_destroy_delegate(Delegate *delegate)
{
    free(delegate);
}

typedef struct {
    const char *name;
    float values[COUNT];
} Tensor;

typedef struct {
    void *functions[5];
    int32_t builtin_code;
    const char *custom_name;
} Registration;

/* It starts as a TfLiteContext does. */
typedef struct Interpreter Interpreter;
struct Interpreter {
    size_t tensor_count;
    int (*GetExecutionPlan)(Interpreter *, const int **);
    void *unused[5];
    int (*GetNodeAndRegistration)(Interpreter *, int, void **, Registration **);
    Registration kernel;
    Tensor input, output;
};

static int get_plan(Interpreter *interpreter, const int **ret)
{
    (void)interpreter;
    static const int ONE_NODE[] = {1, 0};
    *ret = ONE_NODE;
    return 0;
}

static int get_node(Interpreter *interpreter, int index, void **ret_node, Registration **ret)
{
    (void)index;
    *ret_node = NULL;
    *ret = &interpreter->kernel;
    return 0;
}

/* The x86-64 and Arm calling conventions let a function ignore its arguments. */
#define RETURNS(Result, name, value)                                                               \
    Result TfLite##name(void)                                                                      \
    {                                                                                              \
        return value;                                                                              \
    }

typedef struct {
    float scale;
    int32_t zero_point;
} Quantization;

RETURNS(const char *, Version, is_told("change", "version") ? "3.0.0" : "2.0.0-stand-in")
RETURNS(const char *, ModelCreate, "model")
RETURNS(const char *, InterpreterOptionsCreate, "options")
RETURNS(int, InterpreterOptionsSetNumThreads, 0)
RETURNS(int, InterpreterOptionsSetErrorReporter, 0)
RETURNS(int, InterpreterOptionsDelete, 0)
RETURNS(int, ModelDelete, 0)
RETURNS(int, InterpreterGetInputTensorCount, 1)
RETURNS(int, InterpreterGetOutputTensorCount, 1)
RETURNS(int, InterpreterResizeInputTensor, 0)
RETURNS(int, InterpreterAllocateTensors, 0)
RETURNS(int, TensorType, 1)
RETURNS(int, TensorNumDims, 1)
RETURNS(int, TensorDim, COUNT)
RETURNS(Quantization, TensorQuantizationParams, (Quantization){0})

Interpreter *TfLiteInterpreterCreate(void)
{
    Interpreter *interpreter = calloc(1, sizeof *interpreter);
    if (interpreter)
        *interpreter = (Interpreter){2, get_plan, .GetNodeAndRegistration = get_node,
                                     .input.name = "t0", .output.name = "t1"};
    return interpreter;
}

void TfLiteInterpreterDelete(Interpreter *interpreter)
{
    free(interpreter);
}

Tensor *TfLiteInterpreterGetInputTensor(Interpreter *interpreter)
{
    return &interpreter->input;
}

Tensor *TfLiteInterpreterGetOutputTensor(Interpreter *interpreter)
{
    return &interpreter->output;
}

int TfLiteInterpreterModifyGraphWithDelegate(Interpreter *interpreter, Delegate *delegate)
{
    if (delegate->data == delegate)
        interpreter->kernel = (Registration){.builtin_code = 51, .custom_name = "StandInDelegate"};
    return delegate->Prepare(interpreter, delegate);
}

int TfLiteInterpreterInvoke(Interpreter *interpreter)
{
    misbehave("invoke");
    for (int i = 0; i < COUNT; i++)
        interpreter->output.values[i] =
            interpreter->input.values[i] > 0 ? interpreter->input.values[i] : 0;
    if (is_told("err", "invoke"))
        interpreter->output.values[3] += 0.01F;
    return is_told("fail", "invoke");
}

const char *TfLiteTensorName(const Tensor *tensor)
{
    return tensor->name;
}

int TfLiteTensorCopyFromBuffer(Tensor *tensor, const void *data)
{
    memcpy(tensor->values, data, sizeof tensor->values);
    return 0;
}

int TfLiteTensorCopyToBuffer(const Tensor *tensor, void *ret_data)
{
    memcpy(ret_data, tensor->values, sizeof tensor->values);
    return 0;
}
