/* Answers the ioctls of Arm's driver on whichever file they are made. */
#include <dlfcn.h>
#include <errno.h>
#include <stdarg.h>
#include <string.h>

#include "tests/mock_kernel/mock_kernel.h"

#define PROPERTY_CORE_GROUPS 62
#define PROPERTY_FIRST_GROUP 64
#define PROPERTY_CORE_FEATURES 30

static enum { UNKNOWN, VERSION_CHECKED, READY } context;

static int check_version(unsigned long request, KbaseVersion *version)
{
    settings_load();
    context = UNKNOWN;
    if (!text_setting_is("driver", request == KBASE_VERSION_JM ? "jm" : "csf"))
        return -EPERM;
    *version = (KbaseVersion){request == KBASE_VERSION_JM ? 11 : 1, number_setting("minor")};
    context = VERSION_CHECKED;
    return 0;
}

static int describe_gpu(const KbaseProperties *query)
{
    const struct {
        uint32_t number, size_log2;
        uint64_t value;
    } properties[] = {
        {PROPERTY_L2_SLICES, 0, number_setting("l2_slices")},
        {PROPERTY_CORES_PRESENT, 3, number_setting("core_mask")},
        {PROPERTY_L2_FEATURES, 2, number_setting("bus_bits_log2") << 24 | 0x120306},
        {PROPERTY_CORE_FEATURES, 2, 4},
        {PROPERTY_CORE_GROUPS, 1, 1},
        {PROPERTY_FIRST_GROUP, 3, number_setting("core_mask")},
        {PROPERTY_GPU_ID, number_setting("gpu_id") >> 32 ? 3 : 2, number_setting("gpu_id")},
    };
    uint8_t bytes[256];
    uint32_t size = 0;
    for (size_t i = 0; i < sizeof properties / sizeof *properties; i++) {
        uint32_t key = properties[i].number << 2 | properties[i].size_log2;
        memcpy(bytes + size, &key, sizeof key);
        memcpy(bytes + size + sizeof key, &properties[i].value, sizeof(uint64_t));
        size += sizeof key + (1u << properties[i].size_log2);
    }
    if (query->size && query->size < size)
        return -EINVAL;
    if (query->size)
        memcpy(pointer_to(query->address), bytes, size);
    return (int)size;
}

static int device_ioctl(unsigned long request, void *argument)
{
    if (request == KBASE_VERSION_JM || request == KBASE_VERSION_CSF)
        return check_version(request, argument);
    if (request == KBASE_SET_FLAGS && context == VERSION_CHECKED) {
        context = READY;
        return 0;
    }
    if (context != READY)
        return -EPERM;
    if (request == KBASE_PROPERTIES)
        return describe_gpu(argument);
    if (request == KBASE_VINSTR_SETUP && json_is_true(setting("vinstr")))
        return vinstr_setup(argument);
    if (request == KBASE_KINSTR_LIST && json_is_true(setting("kinstr_prfcnt")))
        return kinstr_list(argument);
    if (request == KBASE_KINSTR_SETUP && json_is_true(setting("kinstr_prfcnt")))
        return kinstr_setup(argument);
    return -ENOTTY;
}

EXPORTED int mock_ioctl(int file, unsigned long request, ...) __asm__("ioctl");

int mock_ioctl(int file, unsigned long request, ...)
{
    va_list arguments;
    va_start(arguments, request);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);

    /* The kernel looks at 32 bits, and callers differ in how they extend them. */
    uint32_t code = (uint32_t)request;
    int result;
    if (_IOC_TYPE(code) == _IOC_TYPE(KBASE_SET_FLAGS))
        result = device_ioctl(code, argument);
    else if (_IOC_TYPE(code) == _IOC_TYPE(VINSTR_DUMP))
        result = file == ring.file ? vinstr_ioctl(code, argument) : -ENOTTY;
    else if (_IOC_TYPE(code) == _IOC_TYPE(KINSTR_COMMAND))
        result = file == ring.file ? kinstr_ioctl(code, argument) : -ENOTTY;
    else
        return ((__typeof__(ioctl) *)dlsym(RTLD_NEXT, "ioctl"))(file, request, argument);
    if (result >= 0)
        return result;
    errno = -result;
    return -1;
}
