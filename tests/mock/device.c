/* What the platform and its device say they are, and the calls that make contexts and queues. */
#include "tests/mock/mock.h"

#define TEXT 0

typedef struct {
    cl_uint query;
    const char *setting;
    size_t size; /* of an integer, or TEXT */
} Property;

static const Property PROPERTIES[] = {
    {CL_PLATFORM_NAME, "platform_name", TEXT},
    {CL_PLATFORM_VENDOR, "vendor", TEXT},
    {CL_PLATFORM_VERSION, "platform_version", TEXT},
    {CL_DEVICE_NAME, "name", TEXT},
    {CL_DEVICE_VENDOR, "vendor", TEXT},
    {CL_DEVICE_VERSION, "version", TEXT},
    {CL_DRIVER_VERSION, "driver_version", TEXT},
    {CL_DEVICE_EXTENSIONS, "extensions", TEXT},
    {CL_DEVICE_VENDOR_ID, "vendor_id", sizeof(cl_uint)},
    {CL_DEVICE_MAX_CLOCK_FREQUENCY, "clock_mhz", sizeof(cl_uint)},
    {CL_DEVICE_MAX_COMPUTE_UNITS, "compute_units", sizeof(cl_uint)},
    {CL_DEVICE_GLOBAL_MEM_SIZE, "memory_bytes", sizeof(cl_ulong)},
    {CL_DEVICE_MAX_MEM_ALLOC_SIZE, "max_allocation_bytes", sizeof(cl_ulong)},
    {CL_DEVICE_MAX_WORK_GROUP_SIZE, "device_work_group", sizeof(size_t)},
    {CL_DEVICE_IMAGE_SUPPORT, "image_support", sizeof(cl_bool)},
    {CL_DEVICE_IMAGE2D_MAX_WIDTH, "image_width", sizeof(size_t)},
    {CL_DEVICE_IMAGE2D_MAX_HEIGHT, "image_height", sizeof(size_t)},
    {CL_DEVICE_MAX_READ_IMAGE_ARGS, "read_images", sizeof(cl_uint)},
    {CL_DEVICE_PROFILING_TIMER_RESOLUTION, "tick_ns", sizeof(size_t)},
};

static bool answer_from_settings(cl_uint query, size_t capacity, void *ret, size_t *ret_size,
                                 cl_int *ret_status)
{
    for (size_t i = 0; i < sizeof PROPERTIES / sizeof PROPERTIES[0]; i++) {
        const Property *property = &PROPERTIES[i];
        const json_t *value = property->query == query ? setting(property->setting) : NULL;
        if (!value)
            continue;
        uint64_t wide = (uint64_t)json_integer_value(value);
        uint32_t narrow = (uint32_t)wide;
        if (property->size == TEXT)
            *ret_status = answer(json_string_value(value), json_string_length(value) + 1, capacity,
                                 ret, ret_size);
        else
            *ret_status = answer(property->size == sizeof wide ? (void *)&wide : (void *)&narrow,
                                 property->size, capacity, ret, ret_size);
        return true;
    }
    return false;
}

static cl_device_type device_type(void)
{
    return setting_is("type", "gpu") ? CL_DEVICE_TYPE_GPU : CL_DEVICE_TYPE_CPU;
}

static cl_int get_platforms(cl_uint capacity, cl_platform_id *ret, cl_uint *ret_count)
{
    cl_int error = fault_for("clGetPlatformIDs", NULL).error;
    return error ? error : pocl.clGetPlatformIDs(capacity, ret, ret_count);
}

static cl_int get_platform_info(cl_platform_id platform, cl_platform_info query, size_t capacity,
                                void *ret, size_t *ret_size)
{
    cl_int status;
    if (answer_from_settings(query, capacity, ret, ret_size, &status))
        return status;
    return pocl.clGetPlatformInfo(platform, query, capacity, ret, ret_size);
}

static cl_int get_devices(cl_platform_id platform, cl_device_type type, cl_uint capacity,
                          cl_device_id *ret, cl_uint *ret_count)
{
    cl_int error = fault_for("clGetDeviceIDs", NULL).error;
    if (error || !(type & (device_type() | CL_DEVICE_TYPE_DEFAULT)))
        return error ? error : CL_DEVICE_NOT_FOUND;
    return pocl.clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, capacity, ret, ret_count);
}

static cl_int get_device_info(cl_device_id device, cl_device_info query, size_t capacity, void *ret,
                              size_t *ret_size)
{
    cl_int status;
    cl_device_type type = device_type();
    if (query == CL_DEVICE_TYPE)
        return answer(&type, sizeof type, capacity, ret, ret_size);
    if (answer_from_settings(query, capacity, ret, ret_size, &status))
        return status;
    return pocl.clGetDeviceInfo(device, query, capacity, ret, ret_size);
}

typedef void Notify(const char *message, const void *details, size_t size, void *context);

static cl_context create_context(const cl_context_properties *properties, cl_uint count,
                                 const cl_device_id *devices, Notify *notify, void *context,
                                 cl_int *ret_error)
{
    cl_int error = fault_for("clCreateContext", NULL).error;
    return error ? refuse(error, ret_error)
                 : pocl.clCreateContext(properties, count, devices, notify, context, ret_error);
}

static cl_int release_context(cl_context context)
{
    cl_int error = fault_for("clReleaseContext", NULL).error;
    return error ? error : pocl.clReleaseContext(context);
}

static cl_command_queue create_queue(cl_context context, cl_device_id device,
                                     cl_command_queue_properties properties, cl_int *ret_error)
{
    bool profiling = properties & CL_QUEUE_PROFILING_ENABLE;
    cl_int error = fault_for("clCreateCommandQueue", profiling ? "profiling" : "").error;
    return error ? refuse(error, ret_error)
                 : pocl.clCreateCommandQueue(context, device, properties, ret_error);
}

void override_device_calls(cl_icd_dispatch *table)
{
    table->clGetPlatformIDs = get_platforms;
    table->clGetPlatformInfo = get_platform_info;
    table->clGetDeviceIDs = get_devices;
    table->clGetDeviceInfo = get_device_info;
    table->clCreateContext = create_context;
    table->clReleaseContext = release_context;
    table->clCreateCommandQueue = create_queue;
}
