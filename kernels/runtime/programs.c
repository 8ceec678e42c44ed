/* A device's programs: from memory, else from the binary cache, else from source. */
#include <pthread.h>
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

char *program_build_log(const Device *device, cl_program program)
{
    size_t size = 0;
    if (program)
        device->cl.GetProgramBuildInfo(program, device->id, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    char *log = must_calloc(size + 1, 1);
    if (size)
        device->cl.GetProgramBuildInfo(program, device->id, CL_PROGRAM_BUILD_LOG, size, log, NULL);
    return log;
}

static char *build_failure(const Device *device, cl_program program, const KernelSource *source,
                           cl_int status)
{
    CLEANUP(free) char *log = program_build_log(device, program);
    return must_format("building kernel %s with%s failed with %s; the build log says: %s",
                       source->kernel, source->options, opencl_status_name(status), log);
}

static void compile(const Device *device, const KernelSource *source, Compiled *entry)
{
    CLEANUP(free) char *text = kernel_source(source->file, source->prelude);
    CLEANUP(free) char *options = kernel_options(&device->traits, source);
    cl_int status;
    cl_program program = device->cl.CreateProgramWithSource(device->context, 1,
                                                            (const char *[]){text}, NULL, &status);
    if (status == CL_SUCCESS)
        status = device->cl.BuildProgram(program, 1, &device->id, options, NULL, NULL);
    if (status == CL_SUCCESS) {
        /* Some drivers compile only when a kernel is first created. */
        cl_kernel kernel = device->cl.CreateKernel(program, source->kernel, &status);
        if (kernel)
            device->cl.ReleaseKernel(kernel);
        /* Asking for the binary also makes PoCL generate code now, and not in a timed launch. */
        binary_cache_save(device, &entry->key, program);
        entry->program = program;
        return;
    }
    entry->failure = build_failure(device, program, source, status);
    if (program)
        device->cl.ReleaseProgram(program);
}

static char *record_key(const Compiled *entry)
{
    return must_format("program %.32s", entry->key.hex);
}

/* The "failure" or "suspicion" recorded if compiling this program once crashed or hung the worker,
 * or NULL. See on_compile in DeviceOptions. */
static const char *recorded(const Device *device, const Compiled *entry, const char *member)
{
    CLEANUP(free) char *key = record_key(entry);
    return json_string_value(json_object_get(json_object_get(device->tuning, key), member));
}

static void report_compile(const Device *device, const Compiled *entry, const char *kernel)
{
    static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
    CLEANUP(free) char *key = record_key(entry);
    pthread_mutex_lock(&turn);
    if (device->on_compile)
        device->on_compile(device->tuning_context, key, kernel);
    pthread_mutex_unlock(&turn);
}

static char *kernel_label(const KernelSource *source)
{
    return must_format("kernel %s with%s", source->kernel, source->options);
}

static void compile_watched(const Device *device, const KernelSource *source, Compiled *entry)
{
    CLEANUP(free) char *label = kernel_label(source);
    report_compile(device, entry, label);
    compile(device, source, entry);
    report_compile(device, entry, NULL);
}

static void forbid_if_recorded(const Device *device, const KernelSource *source, Compiled *entry)
{
    const char *failure = recorded(device, entry, "failure");
    if (!failure)
        return;
    CLEANUP(free) char *label = kernel_label(source);
    entry->is_forbidden = true;
    entry->failure = must_format("the driver's compiler %s while it built %s; `nnbench tuning "
                                 "delete` lets it try again",
                                 failure, label);
}

static bool is_pending(const Compiled *entry)
{
    return !entry->program && !entry->failure;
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
        if (is_pending(&batch->entries[i]))
            compile_watched(batch->device, batch->sources[i], &batch->entries[i]);
}

static void compile_suspects(const Batch *batch)
{
    for (size_t i = 0; i < batch->count; i++)
        if (is_pending(&batch->entries[i]) &&
            recorded(batch->device, &batch->entries[i], "suspicion"))
            compile_watched(batch->device, batch->sources[i], &batch->entries[i]);
}

/* Returns how many are left to compile. */
static int load_cached(const Batch *batch)
{
    int missing = 0;
    binary_cache_guard(batch->device, true);
    for (size_t i = 0; i < batch->count; i++) {
        CLEANUP(free) char *options = kernel_options(&batch->device->traits, batch->sources[i]);
        Compiled *entry = &batch->entries[i];
        forbid_if_recorded(batch->device, batch->sources[i], entry);
        if (is_pending(entry))
            entry->program = binary_cache_load(batch->device, &entry->key, options);
        missing += is_pending(entry);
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
    compile_suspects(&batch);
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

void programs_warn_of_forbidden(const Device *device, json_t *warnings)
{
    const char *first = NULL;
    int count = 0;
    for (size_t i = 0; i < device->program_count; i++)
        if (device->programs[i].is_forbidden && count++ == 0)
            first = device->programs[i].failure;
    if (first)
        warning_add(warnings, "compiler_failed",
                    "The job goes without %d of its programs, and so may be slower: %s.", count,
                    first);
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
