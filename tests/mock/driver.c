/* Loads PoCL, and offers its functions with ours in their place. */
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/mock/mock.h"

#define VISIBLE __attribute__((visibility("default")))

typedef cl_int PlatformLister(cl_uint capacity, cl_platform_id *ret, cl_uint *ret_count);

cl_icd_dispatch pocl;
static cl_icd_dispatch mocked;
static cl_platform_id platform;

/* Every object of an ICD starts with a pointer to its driver's functions. */
static cl_icd_dispatch *pocl_table(void)
{
    return *(cl_icd_dispatch **)platform;
}

__attribute__((constructor)) static void load_pocl(void)
{
    void *library = dlopen("libpocl.so.2", RTLD_NOW | RTLD_NODELETE);
    void *(*find)(const char *) = library ? dlsym(library, "clGetExtensionFunctionAddress") : NULL;
    PlatformLister *list = find ? find("clIcdGetPlatformIDsKHR") : NULL;
    if (!list || list(1, &platform, NULL) != CL_SUCCESS) {
        fputs("the mock OpenCL driver needs PoCL (libpocl.so.2)\n", stderr);
        abort();
    }
    pocl = *pocl_table();
    pocl.clGetPlatformIDs = list;
    mocked = pocl;
    override_device_calls(&mocked);
    override_buffer_calls(&mocked);
    override_program_calls(&mocked);
    override_queue_calls(&mocked);
}

/* dlsym asks an indirect function where it is, which spares writing out each signature. */
#define EXPORT(name)                                                                               \
    __attribute__((used)) static __typeof__(name) *find_##name(void)                               \
    {                                                                                              \
        return mocked.name;                                                                        \
    }                                                                                              \
    VISIBLE __typeof__(name)(name) __attribute__((ifunc("find_" #name)));
#include "tests/mock/exports.h"
#undef EXPORT

/* The ICD loader calls through the objects, which are PoCL's, so PoCL's table must become ours. */
static cl_int list_platforms_for_loader(cl_uint capacity, cl_platform_id *ret, cl_uint *ret_count)
{
    char *table = (char *)pocl_table();
    size_t offset = (uintptr_t)table % (size_t)sysconf(_SC_PAGESIZE);
    if (mprotect(table - offset, offset + sizeof mocked, PROT_READ | PROT_WRITE) < 0)
        return CL_OUT_OF_HOST_MEMORY;
    *pocl_table() = mocked;
    return mocked.clGetPlatformIDs(capacity, ret, ret_count);
}

VISIBLE void *clGetExtensionFunctionAddress(const char *func_name)
{
    if (strcmp(func_name, "clIcdGetPlatformIDsKHR") == 0)
        return list_platforms_for_loader;
    if (strcmp(func_name, "clGetPlatformInfo") == 0)
        return mocked.clGetPlatformInfo;
    return pocl.clGetExtensionFunctionAddress(func_name);
}
