#include "daemon/runtimes/runtime.h"

#include <dlfcn.h>
#include <string.h>

#include "daemon/runtimes/llama/llama_bench.h"
#include "formats/job/runtime_job.h"

static const Runtime *const RUNTIMES[] = {&RUNTIME_ONNXRUNTIME, &RUNTIME_LITERT, &RUNTIME_TFLITE};

const int TFLITE_TYPES[] = {
    [DTYPE_F32] = 1, [DTYPE_F16] = 10, [DTYPE_QASYMM8] = 3, [DTYPE_QASYMM8_SIGNED] = 9,
    [DTYPE_I32] = 2, [DTYPE_I64] = 4,  [DTYPE_BOOL] = 6,
};

static void add_device(json_t *devices, const char *id, const char *name, const json_t *config,
                       const char *key)
{
    json_t *library = json_object_get(config, key);
    if (library)
        json_array_append_new(devices,
                              json_pack("{s:s, s:s, s:s, s:O, s:s, s:O, s:s}", "id", id, "name",
                                        name, "type", "runtime", "driver", library, "fingerprint",
                                        id, "library", library, "config_key", key));
}

json_t *runtime_devices(const json_t *config)
{
    json_t *devices = json_array();
    for (size_t i = 0; i < COUNT_OF(RUNTIMES); i++) {
        const Runtime *runtime = RUNTIMES[i];
        CLEANUP(free) char *key = must_format("%s_library", runtime->id);
        add_device(devices, runtime->id, runtime->name, config, key);
    }
    add_device(devices, LLAMA_DEVICE, "llama.cpp", config, "llama_bench");
    return devices;
}

/* A path in a home folder is the likeliest mistake, since pip installs there. */
static const char *sandbox_hint(const char *path)
{
    static const char *const HIDDEN[] = {"/home/", "/root/", "/tmp/", "/var/tmp/"};
    for (size_t i = 0; i < COUNT_OF(HIDDEN); i++)
        if (strncmp(path, HIDDEN[i], strlen(HIDDEN[i])) == 0 && access(path, R_OK) != 0)
            return " (the systemd unit hides home and temporary folders; /opt is a good place)";
    return "";
}

static bool open_llama(json_t *device, Error *error)
{
    const char *program = json_get_string(device, "library");
    if (!llama_bench_check(program, error))
        return fail(error, error->kind, "%s%s", error->detail, sandbox_hint(program));
    json_object_set_new(device, "driver", json_string("llama-bench"));
    return true;
}

bool runtime_open(json_t *device, const json_t *config, const Runtime **ret, Error *error)
{
    const char *id = json_get_string(device, "id");
    if (strcmp(id, LLAMA_DEVICE) == 0)
        return open_llama(device, error);
    for (size_t i = 0; i < COUNT_OF(RUNTIMES); i++) {
        if (strcmp(RUNTIMES[i]->id, id) != 0)
            continue;
        CLEANUP(free) char *version = NULL;
        if (!RUNTIMES[i]->open(json_get_string(device, "library"), config, &version, error))
            return false;
        json_object_set_new(device, "driver", json_text(version));
        *ret = RUNTIMES[i];
        return true;
    }
    return fail(error, ERROR_INTERNAL, "there is no runtime \"%s\"", id);
}

bool library_open(const char *path, const char *kind, const Symbol *symbols, Error *error)
{
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return fail(error, ERROR_DEVICE, "%s does not load: %s%s", kind, dlerror(),
                    sandbox_hint(path));
    for (const Symbol *symbol = symbols; symbol->name; symbol++) {
        void *address = dlsym(library, symbol->name);
        if (!address)
            return fail(error, ERROR_DEVICE, "%s is not %s, or is too old: it has no function %s",
                        path, kind, symbol->name);
        memcpy(symbol->pointer, &address, sizeof address);
    }
    return true;
}

uint64_t port_bytes(const Port *port)
{
    return (uint64_t)shape_elements(&port->shape) * dtype_size(port->dtype);
}

bool port_set_type(Port *port, const int types[DTYPE_BOOL + 1], int type, Error *error)
{
    for (DType dtype = 0; dtype <= DTYPE_BOOL; dtype++) {
        port->dtype = dtype;
        if (types[dtype] == type)
            return true;
    }
    return fail(error, ERROR_UNSUPPORTED,
                "\"%.200s\" has the runtime's element type %d; a model's inputs and outputs must "
                "be f32, f16, 8-bit, i32, i64 or bool",
                port->name, type);
}

bool port_set_rank(Port *port, size_t rank, Error *error)
{
    if (rank > MAX_RANK)
        return fail(error, ERROR_UNSUPPORTED, "\"%.200s\" has %zu axes, over the limit of %d",
                    port->name, rank, MAX_RANK);
    port->shape = (Shape){.rank = (int)rank};
    return true;
}

bool spec_is_for_cpu(const SessionSpec *spec)
{
    return strcasecmp(spec->accelerator, "cpu") == 0;
}

void session_count_nodes(Session *session, const char *runner, bool is_cpu, int count)
{
    if (count <= 0)
        return;
    json_int_t earlier = json_integer_value(json_object_get(session->ran_on, runner));
    json_object_set_new(session->ran_on, runner, json_integer(earlier + count));
    *(is_cpu ? &session->cpu_nodes : &session->accelerated_nodes) += count;
}
