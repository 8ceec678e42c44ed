/* A device's programs: from memory, else from the binary cache, else from source. */
#include <stdatomic.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/parallel.h"
#include "kernels/runtime/binary_cache.h"
#include "kernels/runtime/sources.h"

Digest program_key(const KernelSource *source)
{
    CLEANUP(free)
    char *text = must_format("%s %s %s %s %s", kernel_source_hash(), source->file, source->kernel,
                             source->options, source->prelude ?: "");
    return digest_of(text, strlen(text));
}

static Compiled *find_program(const Device *device, const Digest *key)
{
    for (size_t i = 0; i < device->program_count; i++)
        if (strcmp(device->programs[i].key.hex, key->hex) == 0)
            return &device->programs[i];
    return NULL;
}

bool program_is_built(const Device *device, const KernelSource *source)
{
    Digest key = program_key(source);
    return find_program(device, &key);
}

/* KERNEL_name lets a file hold several kernels and have only one compiled. */
static char *build_options(const Device *device, const KernelSource *source)
{
    return must_format("-w -DPTX=%d -DCPU=%d -DKERNEL_%s%s", device->traits.dot == DOT_PTX,
                       device->traits.architecture == ARCHITECTURE_CPU, source->kernel,
                       source->options);
}

static char *build_failure(const Device *device, cl_program program, const KernelSource *source,
                           cl_int status)
{
    size_t size = 0;
    if (program)
        device->cl.GetProgramBuildInfo(program, device->id, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    CLEANUP(free) char *log = must_calloc(size + 1, 1);
    if (size)
        device->cl.GetProgramBuildInfo(program, device->id, CL_PROGRAM_BUILD_LOG, size, log, NULL);
    return must_format("building kernel %s with%s failed with %s; the build log says: %s",
                       source->kernel, source->options, opencl_status_name(status), log);
}

static void compile(const Device *device, const KernelSource *source, Compiled *entry)
{
    CLEANUP(free) char *text = kernel_source(source->file, source->prelude);
    CLEANUP(free) char *options = build_options(device, source);
    cl_int status;
    cl_program program = device->cl.CreateProgramWithSource(device->context, 1,
                                                            (const char *[]){text}, NULL, &status);
    if (status == CL_SUCCESS)
        status = device->cl.BuildProgram(program, 1, &device->id, options, NULL, NULL);
    if (status == CL_SUCCESS) {
        /* Asking for the binary also makes PoCL generate code now, and not in a timed launch. */
        binary_cache_save(device, &entry->key, program);
        entry->program = program;
        return;
    }
    entry->failure = build_failure(device, program, source, status);
    if (program)
        device->cl.ReleaseProgram(program);
}

/* The new entries of the device's programs, and their sources. */
typedef struct {
    const Device *device;
    Compiled *entries;
    const KernelSource **sources;
    size_t count;
    atomic_size_t next;
} Batch;

static void compile_some(void *context, int64_t begin, int64_t end)
{
    (void)begin, (void)end;
    Batch *batch = context;
    for (size_t i; (i = atomic_fetch_add(&batch->next, 1)) < batch->count;)
        if (!batch->entries[i].program)
            compile(batch->device, batch->sources[i], &batch->entries[i]);
}

/* Returns how many are left to compile. */
static int load_cached(const Batch *batch)
{
    int missing = 0;
    binary_cache_guard(batch->device, true);
    for (size_t i = 0; i < batch->count; i++) {
        CLEANUP(free) char *options = build_options(batch->device, batch->sources[i]);
        Compiled *entry = &batch->entries[i];
        entry->program = binary_cache_load(batch->device, &entry->key, options);
        missing += !entry->program;
    }
    binary_cache_guard(batch->device, false);
    return missing;
}

void programs_build(Device *device, const KernelSource *sources, size_t count)
{
    CLEANUP(free) const KernelSource **wanted = must_calloc(count, sizeof(KernelSource *));
    size_t first = device->program_count, added = 0;
    for (size_t i = 0; i < count; i++) {
        Digest key = program_key(&sources[i]);
        if (find_program(device, &key))
            continue;
        *APPEND(device->programs, device->program_count) =
            (Compiled){.key = key, .last_use = device->program_uses};
        wanted[added++] = &sources[i];
    }
    if (added == 0)
        return;
    Batch batch = {device, &device->programs[first], wanted, added};
    int missing = load_cached(&batch);
    if (missing == 0)
        return;

    double start_ms = monotonic_ms();
    int threads = MIN(device->build_threads, missing);
    parallel_for(threads, threads, compile_some, &batch);
    device->compile_ms += monotonic_ms() - start_ms;
    if (getenv("NNBENCHD_LOG_TUNING"))
        log_info("tuning built %d programs, the first of %s: %.0f ms", missing, wanted[0]->file,
                 monotonic_ms() - start_ms);
    if (device->program_cache && device->program_cache_bytes)
        folder_trim(device->program_cache, device->program_cache_bytes);
}

bool kernel_create(Device *device, const KernelSource *source, cl_kernel *ret, Error *error)
{
    programs_build(device, source, 1);
    Digest key = program_key(source);
    Compiled *entry = find_program(device, &key);
    if (!entry->program)
        return fail(error, ERROR_DEVICE, "%s", entry->failure);
    entry->last_use = ++device->program_uses;
    cl_int status;
    *ret = device->cl.CreateKernel(entry->program, source->kernel, &status);
    return device_check(device, status, "clCreateKernel", error);
}

static void compiled_done(Device *device, Compiled *entry)
{
    if (entry->program)
        device->cl.ReleaseProgram(entry->program);
    free(entry->failure);
}

static int most_wanted_first(const void *left, const void *right)
{
    const Compiled *a = left, *b = right;
    if (!a->program != !b->program)
        return a->program ? -1 : 1;
    return (a->last_use < b->last_use) - (a->last_use > b->last_use);
}

void programs_tidy(Device *device)
{
    if (device->program_count)
        qsort(device->programs, device->program_count, sizeof(Compiled), most_wanted_first);
    while (device->program_count > (size_t)device->kept_programs ||
           (device->program_count && !device->programs[device->program_count - 1].program))
        compiled_done(device, &device->programs[--device->program_count]);
}

void programs_release(Device *device)
{
    for (size_t i = 0; i < device->program_count; i++)
        compiled_done(device, &device->programs[i]);
    free(device->programs);
}
