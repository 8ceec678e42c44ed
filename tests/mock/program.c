/* Programs and kernels. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/mock/built_ins.h"
#include "tests/mock/mock.h"

#define MAX_SOURCES 64
#define MAX_KERNELS 4096
#define FAILED_BUILD_LOG "mock: error: this build was told to fail"

static cl_program failed_program;

typedef struct {
    cl_kernel kernel;
    cl_mem output;
} KernelOutput;

static KernelOutput outputs[MAX_KERNELS];

static void keep_text(const char *name, const char *text)
{
    char path[PATH_MAX];
    FILE *file = setting("keep_program") && path_in_folder(name, path) ? fopen(path, "we") : NULL;
    if (file) {
        fputs(text, file);
        fclose(file);
    }
}

static cl_program create_from_source(cl_context context, cl_uint count, const char **sources,
                                     const size_t *lengths, cl_int *ret_error)
{
    if (count > MAX_SOURCES)
        return refuse(CL_OUT_OF_HOST_MEMORY, ret_error);
    keep_text("source", sources[0]);
    const char *all[BUILT_IN_COUNT + MAX_SOURCES];
    size_t all_lengths[BUILT_IN_COUNT + MAX_SOURCES] = {0};
    cl_uint total = 0;
    const char *extensions = json_string_value(setting("extensions"));
    for (size_t i = 0; extensions && i < BUILT_IN_COUNT; i++)
        if (strstr(extensions, BUILT_INS[i].extension))
            all[total++] = BUILT_INS[i].source;
    for (cl_uint i = 0; i < count; i++) {
        all_lengths[total] = lengths ? lengths[i] : 0;
        all[total++] = sources[i];
    }
    return pocl.clCreateProgramWithSource(context, total, all, all_lengths, ret_error);
}

static cl_program create_from_binary(cl_context context, cl_uint count, const cl_device_id *devices,
                                     const size_t *lengths, const unsigned char **binaries,
                                     cl_int *ret_statuses, cl_int *ret_error)
{
    cl_int error = fault_for("clCreateProgramWithBinary", NULL).error;
    return error ? refuse(error, ret_error)
                 : pocl.clCreateProgramWithBinary(context, count, devices, lengths, binaries,
                                                  ret_statuses, ret_error);
}

static cl_int build(cl_program program, cl_uint count, const cl_device_id *devices,
                    const char *options, void (*notify)(cl_program, void *), void *context)
{
    counters()->builds++;
    keep_text("options", options);
    failed_program = fault_for("clBuildProgram", options).error ? program : NULL;
    char *with_argument_info; /* so that a kernel's output can be told from its inputs */
    if (failed_program ||
        asprintf(&with_argument_info, "%s -cl-kernel-arg-info", options ? options : "") < 0)
        return CL_BUILD_PROGRAM_FAILURE;
    cl_int status =
        pocl.clBuildProgram(program, count, devices, with_argument_info, notify, context);
    free(with_argument_info);
    return status;
}

static cl_int get_build_info(cl_program program, cl_device_id device, cl_program_build_info query,
                             size_t capacity, void *ret, size_t *ret_size)
{
    if (program == failed_program && query == CL_PROGRAM_BUILD_LOG)
        return answer(FAILED_BUILD_LOG, sizeof FAILED_BUILD_LOG, capacity, ret, ret_size);
    return pocl.clGetProgramBuildInfo(program, device, query, capacity, ret, ret_size);
}

size_t work_group_limit(void)
{
    size_t device = (size_t)setting_integer("device_work_group");
    size_t kernel = (size_t)setting_integer("kernel_work_group");
    device = device ? device : SIZE_MAX;
    return kernel && kernel < device ? kernel : device;
}

static cl_int get_work_group_info(cl_kernel kernel, cl_device_id device,
                                  cl_kernel_work_group_info query, size_t capacity, void *ret,
                                  size_t *ret_size)
{
    cl_int status = pocl.clGetKernelWorkGroupInfo(kernel, device, query, capacity, ret, ret_size);
    size_t *size = ret;
    if (!status && query == CL_KERNEL_WORK_GROUP_SIZE && size && *size > work_group_limit())
        *size = work_group_limit();
    return status;
}

/* The kernel's entry in `outputs`, or with NULL a free one; NULL if there is none. */
static KernelOutput *find_output(cl_kernel kernel)
{
    for (size_t i = 0; i < MAX_KERNELS; i++)
        if (outputs[i].kernel == kernel)
            return &outputs[i];
    return NULL;
}

cl_mem kernel_output(cl_kernel kernel)
{
    return find_output(kernel) ? find_output(kernel)->output : NULL;
}

/* A kernel writes its global pointers that are not const, and its write-only images. */
static bool is_written(cl_kernel kernel, cl_uint index)
{
    cl_kernel_arg_address_qualifier space;
    cl_kernel_arg_type_qualifier type;
    cl_kernel_arg_access_qualifier access = CL_KERNEL_ARG_ACCESS_NONE;
    pocl.clGetKernelArgInfo(kernel, index, CL_KERNEL_ARG_ACCESS_QUALIFIER, sizeof access, &access,
                            NULL);
    if (access != CL_KERNEL_ARG_ACCESS_NONE)
        return access == CL_KERNEL_ARG_ACCESS_WRITE_ONLY;
    return !pocl.clGetKernelArgInfo(kernel, index, CL_KERNEL_ARG_ADDRESS_QUALIFIER, sizeof space,
                                    &space, NULL) &&
           !pocl.clGetKernelArgInfo(kernel, index, CL_KERNEL_ARG_TYPE_QUALIFIER, sizeof type, &type,
                                    NULL) &&
           space == CL_KERNEL_ARG_ADDRESS_GLOBAL && !(type & CL_KERNEL_ARG_TYPE_CONST);
}

static cl_int set_argument(cl_kernel kernel, cl_uint index, size_t size, const void *value)
{
    if (size == sizeof(cl_mem) && value && is_written(kernel, index)) {
        KernelOutput *entry = find_output(kernel) ? find_output(kernel) : find_output(NULL);
        if (entry)
            *entry = (KernelOutput){kernel, *(const cl_mem *)value};
    }
    return pocl.clSetKernelArg(kernel, index, size, value);
}

static cl_int release_kernel(cl_kernel kernel)
{
    if (find_output(kernel))
        find_output(kernel)->kernel = NULL;
    return pocl.clReleaseKernel(kernel);
}

const char *kernel_label(cl_kernel kernel)
{
    static char label[8192];
    cl_program program;
    cl_device_id device;
    label[0] = '\0';
    pocl.clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, 256, label, NULL);
    size_t length = strlen(label);
    if (pocl.clGetKernelInfo(kernel, CL_KERNEL_PROGRAM, sizeof(cl_program), &program, NULL) ||
        pocl.clGetProgramInfo(program, CL_PROGRAM_DEVICES, sizeof(cl_device_id), &device, NULL))
        return label;
    label[length++] = ' ';
    label[length] = '\0';
    pocl.clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_OPTIONS, sizeof label - length,
                               label + length, NULL);
    return label;
}

void override_program_calls(cl_icd_dispatch *table)
{
    table->clCreateProgramWithSource = create_from_source;
    table->clCreateProgramWithBinary = create_from_binary;
    table->clBuildProgram = build;
    table->clGetProgramBuildInfo = get_build_info;
    table->clGetKernelWorkGroupInfo = get_work_group_info;
    table->clSetKernelArg = set_argument;
    table->clReleaseKernel = release_kernel;
}
