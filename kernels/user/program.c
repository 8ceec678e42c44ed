#include "kernels/user/program.h"

#include <string.h>

static bool compile(Device *device, const UserKernel *kernel, UserProgram *built, Error *error)
{
    cl_int status;
    built->program = device->cl.CreateProgramWithSource(
        device->context, 1, (const char *[]){kernel->source}, NULL, &status);
    if (!device_check(device, status, "clCreateProgramWithSource", error))
        return false;
    CLEANUP(free) char *options = must_format("%s %s", kernel->macros, built->options);
    status = device->cl.BuildProgram(built->program, 1, &device->id, options, NULL, NULL);
    if (status == CL_SUCCESS)
        return true;
    CLEANUP(free) char *log = program_build_log(device, built->program);
    return fail(error, ERROR_INVALID, "the build failed with %s; its log says:\n%s",
                opencl_status_name(status), log);
}

/* The names of a program's kernels, separated by semicolons. Empty on OpenCL 1.1, which cannot list
 * them. */
static char *kernel_names(const Device *device, cl_program program)
{
    size_t size = 0;
    device->cl.GetProgramInfo(program, CL_PROGRAM_KERNEL_NAMES, 0, NULL, &size);
    char *names = must_calloc(size + 1, 1);
    if (size)
        device->cl.GetProgramInfo(program, CL_PROGRAM_KERNEL_NAMES, size, names, NULL);
    return names;
}

static bool find_kernel(Device *device, const char *name, UserProgram *built, Error *error)
{
    CLEANUP(free) char *names = kernel_names(device, built->program);
    if (!name && (!*names || strchr(names, ';')))
        return fail(error, ERROR_INVALID,
                    "kernel.name must say which kernel to run; the driver lists %s",
                    *names ? names : "none");
    built->name = must_strdup(name ?: names);
    cl_int status;
    built->kernel = device->cl.CreateKernel(built->program, built->name, &status);
    if (status == CL_INVALID_KERNEL_NAME)
        return fail(error, ERROR_INVALID, "the source has no kernel \"%s\"; the driver lists %s",
                    built->name, *names ? names : "none");
    return device_check(device, status, "clCreateKernel", error);
}

static bool check_arguments(Device *device, const UserProgram *built, int count,
                            const char *arguments, Error *error)
{
    cl_uint taken = 0;
    cl_int status =
        device->cl.GetKernelInfo(built->kernel, CL_KERNEL_NUM_ARGS, sizeof taken, &taken, NULL);
    return device_check(device, status, "clGetKernelInfo", error) &&
           (taken == (cl_uint)count ||
            fail(error, ERROR_INVALID, "kernel %s must take %d global pointers (%s), and takes %u",
                 built->name, count, arguments, taken));
}

UserProgram user_program_build(Device *device, const UserKernel *kernel, const char *options,
                               int argument_count, const char *arguments)
{
    UserProgram built = {must_strdup(options)};
    Error error;
    if (!compile(device, kernel, &built, &error) ||
        !find_kernel(device, kernel->name, &built, &error) ||
        !check_arguments(device, &built, argument_count, arguments, &error))
        built.failure = must_strdup(error.detail);
    return built;
}

void user_program_done(Device *device, UserProgram *program)
{
    if (program->kernel)
        device->cl.ReleaseKernel(program->kernel);
    if (program->program)
        device->cl.ReleaseProgram(program->program);
    free(program->options);
    free(program->name);
    free(program->failure);
}
