#include "kernels/runtime/opencl.h"

#include <dlfcn.h>

bool opencl_load(const char *library, OpenCl *ret, Error *error)
{
    /* Otherwise PoCL compiles each kernel again, at launch, for every work-group size. */
    setenv("POCL_WORK_GROUP_SPECIALIZATION", "0", false);

    void *handle = dlopen(library, RTLD_NOW | RTLD_LOCAL);
    if (!handle)
        return fail(error, ERROR_NOT_FOUND, "%s", dlerror());
    OpenCl cl;
#define LOAD(name)                                                                                 \
    cl.name = (__typeof__(cl.name))dlsym(handle, "cl" #name);                                      \
    if (!cl.name)                                                                                  \
        return fail(error, ERROR_UNSUPPORTED, "%s lacks cl" #name, library);
    OPENCL_FUNCTIONS(LOAD)
#undef LOAD
#define LOAD(name) cl.name = (__typeof__(cl.name))dlsym(handle, "cl" #name);
    OPENCL_IMAGE_FUNCTIONS(LOAD)
    OPENCL_USER_KERNEL_FUNCTIONS(LOAD)
#undef LOAD
    *ret = cl;
    return true;
}

const char *opencl_status_name(cl_int status)
{
#define NAMED(code)                                                                                \
    case code:                                                                                     \
        return #code
    switch (status) {
        NAMED(CL_DEVICE_NOT_FOUND);
        NAMED(CL_DEVICE_NOT_AVAILABLE);
        NAMED(CL_COMPILER_NOT_AVAILABLE);
        NAMED(CL_MEM_OBJECT_ALLOCATION_FAILURE);
        NAMED(CL_OUT_OF_RESOURCES);
        NAMED(CL_OUT_OF_HOST_MEMORY);
        NAMED(CL_BUILD_PROGRAM_FAILURE);
        NAMED(CL_MAP_FAILURE);
        NAMED(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
        NAMED(CL_INVALID_VALUE);
        NAMED(CL_INVALID_CONTEXT);
        NAMED(CL_INVALID_QUEUE_PROPERTIES);
        NAMED(CL_INVALID_COMMAND_QUEUE);
        NAMED(CL_INVALID_MEM_OBJECT);
        NAMED(CL_IMAGE_FORMAT_NOT_SUPPORTED);
        NAMED(CL_INVALID_IMAGE_SIZE);
        NAMED(CL_INVALID_BINARY);
        NAMED(CL_INVALID_BUILD_OPTIONS);
        NAMED(CL_INVALID_KERNEL_NAME);
        NAMED(CL_INVALID_ARG_INDEX);
        NAMED(CL_INVALID_ARG_VALUE);
        NAMED(CL_INVALID_ARG_SIZE);
        NAMED(CL_INVALID_KERNEL_ARGS);
        NAMED(CL_INVALID_WORK_GROUP_SIZE);
        NAMED(CL_INVALID_WORK_ITEM_SIZE);
        NAMED(CL_INVALID_BUFFER_SIZE);
        NAMED(CL_INVALID_GLOBAL_WORK_SIZE);
    default:
        return "an OpenCL error";
    }
#undef NAMED
}
