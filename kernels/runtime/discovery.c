/* Finds OpenCL devices, and says what to do where the expected ones are missing. */
#include <glob.h>
#include <string.h>

#include "kernels/device.h"
#include "kernels/runtime/opencl.h"

#define MAX_PLATFORMS 16
#define MAX_DEVICES 16

static const char *const LOADER_NAMES[] = {"libOpenCL.so.1", "libOpenCL.so"};
static const char *const MALI_NAMES[] = {"libMaliOpenCL.so.1", "libmali.so.1", "libmali.so",
                                         "libMali.so", "libGLES_mali.so"};

typedef struct {
    FoundDevice *devices;
    size_t count;
    bool has_empty_arm_platform;
} Search;

/* One device can be reached twice: through the loader, and by its library's name. */
static bool is_known(const Search *search, cl_device_id id, const json_t *description)
{
    for (size_t i = 0; i < search->count; i++)
        if (search->devices[i].id == id && json_equal(search->devices[i].description, description))
            return true;
    return false;
}

static void search_platform(Search *search, const OpenCl *cl, cl_platform_id platform)
{
    cl_device_id ids[MAX_DEVICES];
    cl_uint count = 0;
    if (cl->GetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, MAX_DEVICES, ids, &count) != CL_SUCCESS)
        count = 0;
    char name[256] = "";
    cl->GetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof name - 1, name, NULL);
    search->has_empty_arm_platform |= count == 0 && strstr(name, "ARM");
    for (cl_uint i = 0; i < MIN(count, MAX_DEVICES); i++) {
        CLEANUP(json_decref) json_t *description = opencl_describe(cl, platform, ids[i]);
        if (!is_known(search, ids[i], description))
            *APPEND(search->devices, search->count) =
                (FoundDevice){*cl, platform, ids[i], TAKE(description)};
    }
}

static bool search_library(Search *search, const char *library, Error *error)
{
    OpenCl cl;
    if (!opencl_load(library, &cl, error))
        return false;
    cl_platform_id platforms[MAX_PLATFORMS];
    cl_uint count = 0;
    if (cl.GetPlatformIDs(MAX_PLATFORMS, platforms, &count) != CL_SUCCESS)
        count = 0;
    for (cl_uint i = 0; i < MIN(count, MAX_PLATFORMS); i++)
        search_platform(search, &cl, platforms[i]);
    return true;
}

static void search_first_of(Search *search, const char *const *names, size_t count)
{
    Error ignored;
    for (size_t i = 0; i < count; i++)
        if (search_library(search, names[i], &ignored))
            return;
}

static bool is_gpu(const FoundDevice *device)
{
    return strcmp(json_get_string(device->description, "type"), "gpu") == 0;
}

static bool goes_before(const FoundDevice *a, const FoundDevice *b)
{
    if (is_gpu(a) != is_gpu(b))
        return is_gpu(a);
    return strcmp(json_get_string(a->description, "platform"),
                  json_get_string(b->description, "platform")) < 0;
}

/* Sorts GPUs first, then by platform name, because the loader's own order follows a directory
 * listing and can change. The sort is stable, to keep each driver's order. */
static void sort_devices(Search *search)
{
    for (size_t i = 1; i < search->count; i++) {
        FoundDevice moved = search->devices[i];
        size_t place = i;
        for (; place > 0 && goes_before(&moved, &search->devices[place - 1]); place--)
            search->devices[place] = search->devices[place - 1];
        search->devices[place] = moved;
    }
}

static Search search_all(const json_t *libraries, json_t *warnings)
{
    Search search = {0};
    for (size_t i = 0; i < json_array_size(libraries); i++) {
        const char *library = json_string_value(json_array_get(libraries, i));
        Error error;
        if (library && !search_library(&search, library, &error) && warnings)
            warning_add(warnings, "opencl_library", "cannot use an OpenCL library: %s",
                        error.detail);
    }
    search_first_of(&search, LOADER_NAMES, COUNT_OF(LOADER_NAMES));
    search_first_of(&search, MALI_NAMES, COUNT_OF(MALI_NAMES));
    sort_devices(&search);
    for (size_t i = 0; i < search.count; i++)
        json_object_set_new(search.devices[i].description, "id", json_sprintf("cl%zu", i));
    return search;
}

size_t opencl_find_devices(const json_t *libraries, json_t *warnings, FoundDevice **ret)
{
    Search search = search_all(libraries, warnings);
    *ret = search.devices;
    return search.count;
}

void found_devices_free(FoundDevice *devices, size_t count)
{
    for (size_t i = 0; i < count; i++)
        json_decref(devices[i].description);
    free(devices);
}

static bool has_match(const char *root, const char *pattern)
{
    CLEANUP(free) char *path = must_format("%s/%s", root, pattern);
    glob_t matches;
    bool found = glob(path, GLOB_BRACE, NULL, &matches) == 0;
    globfree(&matches);
    return found;
}

/* Says how to make a Mali usable. The advice goes by which Linux driver has the GPU, and not by the
 * installed libraries, since a libmali may be left over from another set-up. */
static void warn_of_unusable_mali(const Search *search, json_t *warnings, const char *sysfs_root)
{
    if (has_match(sysfs_root, "class/misc/mali[0-9]*"))
        warning_add(warnings, "mali_unusable",
                    "this board has a Mali, but OpenCL does not offer it, so no time here is the "
                    "GPU's: install libmali (or name it in opencl_libraries) and let this user "
                    "open /dev/mali0; `nnbenchd --check` says more");
    else if (has_match(sysfs_root, MESA_MALI_PATTERN))
        warning_add(warnings, "mali_unusable",
                    "this board has a Mali, but OpenCL does not offer it, so no time here is the "
                    "GPU's: install mesa-opencl-icd, set RUSTICL_ENABLE=panfrost and let this user "
                    "open /dev/dri/renderD* (group render); `nnbenchd --check` says more");
    else if (search->has_empty_arm_platform)
        warning_add(warnings, "mali_unusable",
                    "Arm's OpenCL platform has no device, so no time here is a Mali's: check that "
                    "this user can open /dev/mali0, and that libmali was built for this GPU and "
                    "kernel driver");
}

json_t *devices_list(const json_t *libraries, const char *sysfs_root)
{
    json_t *warnings = json_array(), *devices = json_array();
    Search search = search_all(libraries, warnings);
    FoundDevice *found = search.devices;
    size_t count = search.count;
    bool has_mali = false;
    for (size_t i = 0; i < count; i++) {
        json_array_append(devices, found[i].description);
        has_mali |= json_is_string(json_object_get(found[i].description, "gpu_model"));
    }
    found_devices_free(found, count);
    if (!has_mali)
        warn_of_unusable_mali(&search, warnings, sysfs_root);
    if (count == 0)
        warning_add(
            warnings, "no_opencl",
            "no OpenCL device was found, so only device cpu is served: install your GPU's "
            "driver (libmali or mesa-opencl-icd), or pocl-opencl-icd for OpenCL on the CPU");
    return json_pack("{s:o,s:o}", "devices", devices, "warnings", warnings);
}
