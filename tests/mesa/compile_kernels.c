/* Names the first OpenCL device, and then builds a kernel for each file named on standard input.
 * A file holds the kernel's name, its build options and its source, the first two on a line each.
 * "= built" or "= failed" follows whatever the compiler printed. Nothing is run. */
#include <CL/cl.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Mesa's shim cannot export a fence, and Rusticl then crashes; this stands in for libdrm's call. */
int drmSyncobjExportSyncFile(int device, uint32_t handle, int *ret_fence);
int drmSyncobjExportSyncFile(int device, uint32_t handle, int *ret_fence)
{
    (void)device, (void)handle;
    *ret_fence = open("/dev/null", O_RDONLY | O_CLOEXEC);
    return 0;
}

static bool build(cl_context context, cl_device_id device, char *text)
{
    const char *name = strsep(&text, "\n"), *options = strsep(&text, "\n");
    cl_program program = clCreateProgramWithSource(context, 1, (const char *[]){text}, NULL, NULL);
    clBuildProgram(program, 1, &device, options, NULL, NULL);
    cl_kernel kernel = clCreateKernel(program, name, NULL);
    if (kernel) {
        clReleaseKernel(kernel);
    } else {
        static char log[1 << 16];
        clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, sizeof log, log, NULL);
        puts(log);
    }
    clReleaseProgram(program);
    return kernel != NULL;
}

static bool build_file(cl_context context, cl_device_id device, const char *path)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    char *text = NULL;
    size_t size = 0;
    bool built = getdelim(&text, &size, '\0', file) > 0 && build(context, device, text);
    free(text);
    fclose(file);
    return built;
}

int main(void)
{
    cl_platform_id platform;
    cl_device_id device;
    char line[4096];
    if (clGetPlatformIDs(1, &platform, NULL) != CL_SUCCESS ||
        clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU, 1, &device, NULL) != CL_SUCCESS ||
        clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof line, line, NULL) != CL_SUCCESS) {
        puts("OpenCL has no GPU");
        return 1;
    }
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    printf("= %s\n", line);
    while (fflush(NULL) == 0 && fgets(line, sizeof line, stdin)) {
        line[strcspn(line, "\n")] = '\0';
        bool built = build_file(context, device, line);
        printf("\n= %s\n", built ? "built" : "failed");
    }
    return 0;
}
