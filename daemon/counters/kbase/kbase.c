/* Opens Arm's kernel driver, learns which GPU it has, and chooses an interface to the counters. */
#include "daemon/counters/kbase/kbase.h"

#include <fcntl.h>
#include <inttypes.h>

#define VERSION(major, minor) ((major) << 16 | (minor))
#define FIRST_ARCHITECTURE_WITHOUT_VINSTR 11
#define T600_PRODUCT 0x6956
#define MAX_L2_SLICES 64

typedef struct {
    unsigned long version_check;
    int kinstr_from, vinstr_below;
} FrontEnd;

static const FrontEnd FRONT_ENDS[] = {
    {KBASE_VERSION_JM, VERSION(11, 34), VERSION(11, 40)},
    {KBASE_VERSION_CSF, VERSION(1, 10), VERSION(1, 21)},
};

typedef struct {
    CounterSource base;
    int device;
    const FrontEnd *front_end;
    int version;
    Gpu gpu;
    const Interface *interface;
    Reader reader;
} KbaseSource;

/* Asked for version 0.0, the driver answers with its own. */
static bool shake_hands(KbaseSource *source, const char *path, Error *error)
{
    for (size_t i = 0; i < COUNT_OF(FRONT_ENDS) && !source->version; i++) {
        KbaseVersion version = {0};
        source->front_end = &FRONT_ENDS[i];
        if (ioctl(source->device, source->front_end->version_check, &version) >= 0)
            source->version = VERSION(version.major & INT16_MAX, version.minor);
    }
    if (!source->version)
        return fail(error, ERROR_UNSUPPORTED, "%s is not Arm's driver, or is older than r21", path);
    uint32_t flags = KBASE_MONITOR_ONLY;
    return ioctl(source->device, KBASE_SET_FLAGS, &flags) >= 0 ||
           fail_errno(error, "the driver refused a context for monitoring");
}

static uint64_t little_endian(const uint8_t *bytes, int size)
{
    uint64_t value = 0;
    while (size-- > 0)
        value = value << 8 | bytes[size];
    return value;
}

/* 0 if it is missing. */
static uint64_t find_property(const uint8_t *bytes, int size, unsigned wanted)
{
    for (int at = 0; at + 4 <= size;) {
        uint64_t key = little_endian(bytes + at, 4);
        int value_size = 1 << (key & 3);
        at += 4 + value_size;
        if (key >> 2 == wanted && at <= size)
            return little_endian(bytes + at - value_size, value_size);
    }
    return 0;
}

/* An id of 64 bits has 15 where one of 32 has its architecture. Midgard's follow no scheme. */
static unsigned architecture_of(uint64_t id)
{
    unsigned architecture = id >> 28 & 0xf;
    if (architecture == 0xf)
        return (unsigned)(id >> 56);
    return id >> 16 == T600_PRODUCT ? 0 : architecture;
}

static bool identify_gpu(int device, Gpu *ret, Error *error)
{
    KbaseProperties query = {0};
    int size = ioctl(device, KBASE_PROPERTIES, &query);
    CLEANUP(free) uint8_t *bytes = must_calloc((size_t)MAX(size, 1), 1);
    query = (KbaseProperties){(uintptr_t)bytes, (uint32_t)size};
    if (size < 0 || ioctl(device, KBASE_PROPERTIES, &query) < 0)
        return fail_errno(error, "the driver refused to describe the GPU");

    uint64_t id = find_property(bytes, size, PROPERTY_GPU_ID);
    uint64_t slices = find_property(bytes, size, PROPERTY_L2_SLICES);
    unsigned bus_bits_log2 = find_property(bytes, size, PROPERTY_L2_FEATURES) >> 24 & 0xff;
    *ret = (Gpu){id, find_property(bytes, size, PROPERTY_CORES_PRESENT), architecture_of(id),
                 (unsigned)slices, bus_bits_log2 < 16 ? (1u << bus_bits_log2) / 8 : 0};
    if (!gpu_has_known_counters(ret))
        return fail(
            error, ERROR_UNSUPPORTED,
            "those of the GPU with id 0x%" PRIx64 " are unknown; the G71 to the G1 are known", id);
    return (ret->core_mask && ret->bus_bytes && slices > 0 && slices <= MAX_L2_SLICES) ||
           fail(error, ERROR_DEVICE, "the driver does not say what cores and bus the GPU has");
}

static bool try_interface(KbaseSource *source, const Interface *interface, Error *error)
{
    reader_close(&source->reader);
    source->interface = interface;
    source->base.name = interface->name;
    return interface->open(source->device, &source->gpu, &source->reader, error);
}

/* Where there are both, vinstr comes first, because the first kinstr_prfcnt had faults. */
static bool open_interface(KbaseSource *source, Error *error)
{
    bool has_vinstr = source->version < source->front_end->vinstr_below &&
                      source->gpu.architecture < FIRST_ARCHITECTURE_WITHOUT_VINSTR;
    if (has_vinstr && try_interface(source, &VINSTR, error))
        return true;
    bool has_kinstr = !has_vinstr || source->version >= source->front_end->kinstr_from;
    return has_kinstr && try_interface(source, &KINSTR_PRFCNT, error);
}

static bool read_counts(CounterSource *base, Counts *ret, Error *error)
{
    const KbaseSource *source = (KbaseSource *)base;
    RawCounts raw = {{{0}}};
    if (!source->interface->sample(&source->reader, &source->gpu, &raw, error))
        return false;
    *ret = gpu_interpret(&source->gpu, &raw);
    return true;
}

static void free_source(CounterSource *base)
{
    KbaseSource *source = (KbaseSource *)base;
    reader_close(&source->reader);
    close(source->device);
    free(source);
}

bool kbase_source_open(const char *node_path, CounterSource **ret, Error *error)
{
    int device = open(node_path, O_RDONLY | O_CLOEXEC);
    if (device < 0)
        return fail_errno(error, "cannot open %s", node_path);
    KbaseSource *source = must_calloc(1, sizeof *source);
    *source = (KbaseSource){
        .base = {NULL, "Arm's driver counted no busy cycle", read_counts, free_source},
        .device = device,
        .reader.descriptor = -1,
    };
    if (!shake_hands(source, node_path, error) || !identify_gpu(device, &source->gpu, error) ||
        !open_interface(source, error)) {
        free_source(&source->base);
        return false;
    }
    *ret = &source->base;
    return true;
}
