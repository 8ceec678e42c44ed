/* OpenCL through dlopen. Many boards ship libmali without an ICD file or symbol versions, so
 * nothing is linked, and only OpenCL 1.1's entry points are needed. Images need 1.2's. */
#pragma once

#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#include <CL/cl.h>

#include "base/json.h"

#define OPENCL_FUNCTIONS(X)                                                                        \
    X(GetPlatformIDs)                                                                              \
    X(GetPlatformInfo)                                                                             \
    X(GetDeviceIDs)                                                                                \
    X(GetDeviceInfo)                                                                               \
    X(CreateContext)                                                                               \
    X(ReleaseContext)                                                                              \
    X(CreateCommandQueue)                                                                          \
    X(ReleaseCommandQueue)                                                                         \
    X(CreateBuffer)                                                                                \
    X(ReleaseMemObject)                                                                            \
    X(CreateProgramWithSource)                                                                     \
    X(CreateProgramWithBinary)                                                                     \
    X(BuildProgram)                                                                                \
    X(GetProgramInfo)                                                                              \
    X(GetProgramBuildInfo)                                                                         \
    X(ReleaseProgram)                                                                              \
    X(CreateKernel)                                                                                \
    X(SetKernelArg)                                                                                \
    X(GetKernelWorkGroupInfo)                                                                      \
    X(ReleaseKernel)                                                                               \
    X(EnqueueNDRangeKernel)                                                                        \
    X(EnqueueReadBuffer)                                                                           \
    X(EnqueueWriteBuffer)                                                                          \
    X(EnqueueMapBuffer)                                                                            \
    X(EnqueueUnmapMemObject)                                                                       \
    X(GetEventInfo)                                                                                \
    X(GetEventProfilingInfo)                                                                       \
    X(ReleaseEvent)                                                                                \
    X(Flush)                                                                                       \
    X(Finish)

/* Optional entry points: NULL where the library lacks them. */
#define OPENCL_IMAGE_FUNCTIONS(X)                                                                  \
    X(CreateImage) X(GetSupportedImageFormats) X(EnqueueReadImage) X(EnqueueWriteImage)

/* Also optional. Only a user's own kernel needs them. */
#define OPENCL_USER_KERNEL_FUNCTIONS(X) X(CreateSubBuffer) X(GetKernelInfo)

typedef struct {
#define DECLARE(name) __typeof__(cl##name) *(name);
    OPENCL_FUNCTIONS(DECLARE)
    OPENCL_IMAGE_FUNCTIONS(DECLARE)
    OPENCL_USER_KERNEL_FUNCTIONS(DECLARE)
#undef DECLARE
} OpenCl;

/* The library stays loaded for good: drivers do not survive dlclose. */
bool opencl_load(const char *library, OpenCl *ret, Error *error);

const char *opencl_status_name(cl_int status);

typedef struct {
    OpenCl cl;
    cl_platform_id platform;
    cl_device_id id;
    json_t *description;
} FoundDevice;

/* Every device, in the order of its id. `warnings` may be NULL. */
size_t opencl_find_devices(const json_t *libraries, json_t *warnings, FoundDevice **ret);
void found_devices_free(FoundDevice *devices, size_t count);

json_t *opencl_describe(const OpenCl *cl, cl_platform_id platform, cl_device_id device);
