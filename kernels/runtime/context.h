/* An open device: its context, queue, buffers and programs. Internal to kernels/. */
#pragma once

#include "base/sha256.h"
#include "kernels/device.h"
#include "kernels/recipe/recipe.h"
#include "kernels/runtime/opencl.h"

typedef struct {
    Digest key;
    cl_program program; /* NULL if the build failed */
    char *failure;
    bool is_forbidden; /* the compiler crashed or hung on it before */
    uint64_t last_use;
} Compiled;

struct Device {
    OpenCl cl;
    cl_device_id id;
    cl_context context;
    cl_command_queue queue;                        /* the current queue: one of the next two */
    cl_command_queue plain_queue, profiling_queue; /* the second may be NULL */
    cl_kernel ballast;                             /* see bound_time; NULL until it is needed */
    bool has_event_clock;                          /* event timestamps passed device_test_clock */
    char *clock_problem;
    double clock_test_due_ms;
    bool lost;
    unsigned unflushed; /* launches since the last wait */
    json_t *description;
    Traits traits;
    uint64_t memory_budget;

    Compiled *programs;
    size_t program_count;
    uint64_t program_uses;
    int kept_programs, build_threads;
    char *program_cache;
    uint64_t program_cache_bytes;
    double compile_ms; /* so far: callers take differences */

    json_t *tuning;
    void (*on_tuning)(void *context, const char *key, const json_t *record);
    void (*on_compile)(void *context, const char *key, const char *kernel);
    void *tuning_context;
};

/* Turns the status of the driver call `call` into an error. */
bool device_check(Device *device, cl_int status, const char *call, Error *error);

/* Waits for everything that was enqueued. A failure marks the device as lost. */
bool device_finish(Device *device, Error *error);

/* Call it after each launch. It flushes the queue as often as the device needs. */
void device_count_launch(Device *device, bool is_piece);

/* Whether a run that is timed by the wall clock, and should take this long, records events. */
bool run_takes_events(const Device *device, double expected_ms);

/* Sends commands to the profiling queue, if there is one, until the next device_finish. Nothing
 * else goes there, because some drivers wait after each command on such a queue. */
void device_record_times(Device *device);

/* Stores a tuning record, which it takes over, and notes in it which clock measured it. */
void device_remember(Device *device, const char *key, json_t *record);

/* The tuning record under `key`; borrowed. NULL if there is none, or if it may have been measured
 * by a bad clock. */
json_t *device_recall(const Device *device, const char *key);

/* No launch is this quick, so a shorter time comes from a bad clock. */
#define SHORTEST_LAUNCH_MS 1e-4

bool buffer_create(Device *device, uint64_t bytes, cl_mem *ret, Error *error);
void buffer_release(Device *device, cl_mem buffer);
bool buffer_write(Device *device, cl_mem buffer, const void *data, size_t bytes, Error *error);
bool buffer_read(Device *device, cl_mem buffer, void *ret_data, size_t bytes, Error *error);

/* Lets `fill` write a buffer's contents: in place where memory is unified. */
typedef void BufferFill(const void *context, void *data, size_t bytes);
bool buffer_fill(Device *device, cl_mem buffer, size_t bytes, BufferFill *fill, const void *context,
                 Error *error);
BufferFill fill_with_byte;
bool buffer_set(Device *device, cl_mem buffer, size_t bytes, uint8_t byte, Error *error);

/* A mapping for reading, which may stay while kernels read the buffer. */
bool buffer_map(Device *device, cl_mem buffer, size_t bytes, void **ret_data, Error *error);
void buffer_unmap(Device *device, cl_mem buffer, void *data);

char *program_build_log(const Device *device, cl_program program); /* the caller frees it */
Digest program_key(const KernelSource *source);
bool program_is_built(const Device *device, const KernelSource *source);

/* Builds, in parallel, the programs that are not built yet. A failure is reported later, by
 * kernel_create. */
void programs_build(Device *device, const KernelSource *sources, size_t count);

/* Warns of the programs that were wanted since programs_tidy, but had crashed the compiler. */
void programs_warn_of_forbidden(const Device *device, json_t *warnings);

/* Lets failed builds be tried again, and drops the programs that have been unused for longest. */
void programs_tidy(Device *device);
void programs_release(Device *device);

bool kernel_create(Device *device, const KernelSource *source, cl_kernel *ret, Error *error);
