/* Another inference runtime, which a worker loads with dlopen. Each is one file that fills in a
 * Runtime, and declares the few entry points that it calls, so no header is needed to build. */
#pragma once

#include "formats/job/mapped_file.h"
#include "ops/tensor.h"

/* A model's input or output. */
typedef struct {
    char *name;
    DType dtype;
    Quant quant; /* a scale of 0 if the model states none */
    Shape shape; /* a size is -1 while it is open */
} Port;

/* One loaded model. A runtime embeds it as the first member of a struct of its own. */
typedef struct {
    Port *inputs, *outputs;
    int input_count, output_count;

    json_t *ran_on;                   /* {provider or delegate: how many nodes it runs} */
    int cpu_nodes, accelerated_nodes; /* of those */
    bool run_has_transfers;           /* `run` itself starts and ends in the host's memory */
    bool needs_transfers;             /* only a read shows that the accelerator has finished */
} Session;

typedef struct {
    const char *location; /* as the model names it */
    MappedFile file;
} DataFile;

/* What to run, and how. It outlives its session. */
typedef struct {
    MappedFile model;
    DataFile *data_files;
    size_t data_file_count;

    int threads;
    const char *accelerator;
    const char **option_names, **option_values;
    size_t option_count;
    const char *scratch_folder;
} SessionSpec;

typedef struct {
    const char *id, *name;
    size_t session_size;

    /* Once for the process. It checks the version, and gives it for the caller to free. */
    bool (*open)(const char *library, const json_t *config, char **ret_version, Error *error);

    /* In this order. `load` lists the ports, and `allocate` takes the shapes that the inputs have
     * been given since. `place` fills in `ran_on` once the inputs are written, and is NULL where
     * `allocate` has done that. */
    bool (*load)(Session *session, const SessionSpec *spec, Error *error);
    bool (*allocate)(Session *session, Error *error);
    bool (*write)(Session *session, int input, const void *data, Error *error);
    bool (*place)(Session *session, Error *error);
    bool (*run)(Session *session, Error *error);

    /* After a run. Looking updates the port of an output, which then says how much there is to
     * read. It is NULL where `allocate` has settled the outputs. */
    bool (*look)(Session *session, int output, Error *error);
    bool (*read)(Session *session, int output, void *ret_data, Error *error);

    void (*done)(Session *session); /* also after a failure */
} Runtime;

extern const Runtime RUNTIME_ONNXRUNTIME, RUNTIME_LITERT, RUNTIME_TFLITE;

/* The entries of the device list for the runtimes that a config names. It loads nothing. */
json_t *runtime_devices(const json_t *config);

/* Loads the runtime of such an entry, and adds its version to the entry. llama.cpp is a program
 * and no Runtime, so it is only tried. */
bool runtime_open(json_t *device, const json_t *config, const Runtime **ret, Error *error);

uint64_t port_bytes(const Port *port);
bool spec_is_for_cpu(const SessionSpec *spec);

/* The rest is for the runtimes' own files. */

/* An entry point, and the function pointer that is to hold it. A list ends with a NULL name. */
typedef struct {
    const char *name;
    void *pointer;
} Symbol;

/* `kind` says what the library was meant to be, such as "ONNX Runtime". It is never unloaded. */
bool library_open(const char *path, const char *kind, const Symbol *symbols, Error *error);

/* Sets the type from a runtime's own number, which `types` gives for each of ours. */
bool port_set_type(Port *port, const int types[DTYPE_BOOL + 1], int type, Error *error);
bool port_set_rank(Port *port, size_t rank, Error *error);

/* TfLiteType's numbers, which LiteRT shares. */
extern const int TFLITE_TYPES[DTYPE_BOOL + 1];

void session_count_nodes(Session *session, const char *runner, bool is_cpu, int count);
