/* Turns a driver's answers about a device into its entry in /v1/devices. */
#include <stdio.h>
#include <string.h>

#include "base/sha256.h"
#include "base/text.h"
#include "kernels/runtime/opencl.h"
#include "kernels/traits.h"

#define COMPUTE_CAPABILITY_MAJOR_NV 0x4000
#define COMPUTE_CAPABILITY_MINOR_NV 0x4001
#define MAX_ANSWER 16384

typedef struct {
    const OpenCl *cl;
    cl_platform_id platform;
    cl_device_id device;
} Asked;

static json_t *trimmed(char *text)
{
    for (size_t length = strlen(text); length && text[length - 1] == ' ';)
        text[--length] = '\0';
    return json_text(text + strspn(text, " "));
}

static json_t *device_text(const Asked *asked, cl_device_info query)
{
    char text[MAX_ANSWER] = "";
    asked->cl->GetDeviceInfo(asked->device, query, sizeof text - 1, text, NULL);
    return trimmed(text);
}

static json_t *platform_text(const Asked *asked, cl_platform_info query)
{
    char text[MAX_ANSWER] = "";
    asked->cl->GetPlatformInfo(asked->platform, query, sizeof text - 1, text, NULL);
    return trimmed(text);
}

/* Reads an integer property of 32 or 64 bits. Our hosts are little-endian, so either can be read
 * into a zeroed 64-bit variable. */
static json_int_t device_number(const Asked *asked, cl_device_info query)
{
    cl_ulong number = 0;
    asked->cl->GetDeviceInfo(asked->device, query, sizeof number, &number, NULL);
    return (json_int_t)MIN(number, (cl_ulong)INT64_MAX);
}

static void describe_extensions(const Asked *asked, json_t *description)
{
    CLEANUP(json_decref) json_t *answer = device_text(asked, CL_DEVICE_EXTENSIONS);
    CLEANUP(free) char *listed = must_strdup(json_string_value(answer));
    json_object_set_new(description, "fp16", json_boolean(text_has_word(listed, "cl_khr_fp16")));
    if (text_has_word(listed, "cl_nv_device_attribute_query")) {
        json_int_t tenths = 10 * device_number(asked, COMPUTE_CAPABILITY_MAJOR_NV) +
                            device_number(asked, COMPUTE_CAPABILITY_MINOR_NV);
        json_object_set_new(description, "compute_capability", json_real((double)tenths / 10));
    }
    json_t *extensions = json_array();
    char *rest;
    for (char *name = strtok_r(listed, " ", &rest); name; name = strtok_r(NULL, " ", &rest))
        json_array_append_new(extensions, json_string(name));
    json_object_set_new(description, "extensions", extensions);
}

static void describe_limits(const Asked *asked, json_t *description)
{
    static const struct {
        const char *name;
        cl_device_info query;
    } NUMBERS[] = {
        {"compute_units", CL_DEVICE_MAX_COMPUTE_UNITS},
        {"max_work_group_size", CL_DEVICE_MAX_WORK_GROUP_SIZE},
        {"memory_bytes", CL_DEVICE_GLOBAL_MEM_SIZE},
        {"max_allocation_bytes", CL_DEVICE_MAX_MEM_ALLOC_SIZE},
        {"local_memory_bytes", CL_DEVICE_LOCAL_MEM_SIZE},
        {"timer_resolution_ns", CL_DEVICE_PROFILING_TIMER_RESOLUTION},
    };
    for (size_t i = 0; i < COUNT_OF(NUMBERS); i++)
        json_object_set_new(description, NUMBERS[i].name,
                            json_integer(device_number(asked, NUMBERS[i].query)));
    size_t sides[8] = {0};
    asked->cl->GetDeviceInfo(asked->device, CL_DEVICE_MAX_WORK_ITEM_SIZES, sizeof sides, sides,
                             NULL);
    json_object_set_new(
        description, "max_work_item_sizes",
        json_pack("[I,I,I]", (json_int_t)sides[0], (json_int_t)sides[1], (json_int_t)sides[2]));
    json_object_set_new(description, "dedicated_local_memory",
                        json_boolean(device_number(asked, CL_DEVICE_LOCAL_MEM_TYPE) == CL_LOCAL));
    json_object_set_new(description, "unified_memory",
                        json_boolean(device_number(asked, CL_DEVICE_HOST_UNIFIED_MEMORY)));
}

/* The device's image limits, or null if it has no images. The version is checked too, because an
 * ICD loader exports clCreateImage even if the driver behind it predates OpenCL 1.2. */
static json_t *image_limits(const Asked *asked, const char *version)
{
    const OpenCl *cl = asked->cl;
    bool too_old =
        strncmp(version, "OpenCL 1.0", 10) == 0 || strncmp(version, "OpenCL 1.1", 10) == 0;
    if (too_old || !cl->CreateImage || !cl->GetSupportedImageFormats || !cl->EnqueueReadImage ||
        !cl->EnqueueWriteImage || !device_number(asked, CL_DEVICE_IMAGE_SUPPORT))
        return json_null();
    return json_pack("{s:I,s:I,s:I,s:I}", "max_width",
                     device_number(asked, CL_DEVICE_IMAGE2D_MAX_WIDTH), "max_height",
                     device_number(asked, CL_DEVICE_IMAGE2D_MAX_HEIGHT), "max_read",
                     device_number(asked, CL_DEVICE_MAX_READ_IMAGE_ARGS), "max_written",
                     device_number(asked, CL_DEVICE_MAX_WRITE_IMAGE_ARGS));
}

/* A hash that identifies the device and its driver. It includes the device and platform versions,
 * because Mali's driver version is only "2.1", and the pointer size, because a 32-bit process
 * cannot use a 64-bit one's binaries. */
static json_t *fingerprint_of(const json_t *description)
{
    CLEANUP(free)
    char *identity = must_format("%s\n%s\n%s\n%s\n%g\n%zu", json_get_string(description, "name"),
                                 json_get_string(description, "version"),
                                 json_get_string(description, "driver_version"),
                                 json_get_string(description, "platform_version"),
                                 json_get_number(description, "compute_units", 0), sizeof(void *));
    return json_stringn(digest_of(identity, strlen(identity)).hex, 16);
}

json_t *opencl_describe(const OpenCl *cl, cl_platform_id platform, cl_device_id device)
{
    Asked asked = {cl, platform, device};
    /* A simulator claims to be every type of device, so a GPU must not also claim to be a CPU. */
    bool gpu = (device_number(&asked, CL_DEVICE_TYPE) &
                (CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_CPU)) == CL_DEVICE_TYPE_GPU;
    json_t *description = json_pack(
        "{s:o,s:s,s:o,s:o,s:o,s:o,s:o}", "name", device_text(&asked, CL_DEVICE_NAME), "type",
        gpu ? "gpu" : "cpu", "vendor", device_text(&asked, CL_DEVICE_VENDOR), "version",
        device_text(&asked, CL_DEVICE_VERSION), "driver_version",
        device_text(&asked, CL_DRIVER_VERSION), "platform", platform_text(&asked, CL_PLATFORM_NAME),
        "platform_version", platform_text(&asked, CL_PLATFORM_VERSION));
    const char *name = json_get_string(description, "name");
    CLEANUP(free) char *model = gpu ? mali_model(name) : NULL;
    json_object_set_new(description, "driver",
                        json_sprintf("%s (driver %s)", json_get_string(description, "version"),
                                     json_get_string(description, "driver_version")));
    json_object_set_new(description, "gpu_model", json_text(model));
    json_object_set_new(description, "architecture",
                        json_string(architecture_name(architecture_of(name, gpu))));
    describe_limits(&asked, description);
    json_object_set_new(description, "images",
                        image_limits(&asked, json_get_string(description, "version")));
    describe_extensions(&asked, description);
    json_object_set_new(description, "fingerprint", fingerprint_of(description));
    return description;
}
