/* The parts of the interface of Arm's kernel driver (kbase, r21 and later) that counters need.
 * The numbers and layouts are those that Arm's libGPUCounters uses. */
#pragma once

#include <stdint.h>
#include <sys/ioctl.h>

/* On the device node. A GPU has a job manager (JM) or, from the G310 on, a command stream front end
 * (CSF), and the driver of each refuses the other's version check. */

typedef struct {
    uint16_t major, minor;
} KbaseVersion;

/* Filled with keys of 32 bits, each followed by its little-endian value. A key is the property's
 * number times four, plus the logarithm of the value's size. With no size, gives the size needed.
 */
typedef struct {
    uint64_t address;
    uint32_t size, flags;
} KbaseProperties;

enum {
    PROPERTY_L2_SLICES = 15,
    PROPERTY_CORES_PRESENT = 25,
    PROPERTY_L2_FEATURES = 29, /* its top byte is the logarithm of the bus's bits */
    PROPERTY_GPU_ID = 55,
};

/* A bit of a mask enables four counters. */
typedef struct {
    uint32_t buffer_count;
    uint32_t front_end_mask, core_mask, tiler_mask, memory_mask;
} VinstrSetup;

typedef struct {
    uint32_t item_size, item_count;
    uint64_t address;
} KinstrList;

typedef union {
    struct {
        uint32_t item_count, item_size;
        uint64_t address;
    } in;
    struct {
        uint32_t item_size, mapping_size;
    } out;
} KinstrSetup;

#define KBASE_VERSION_JM _IOWR(0x80, 0x00, KbaseVersion)
#define KBASE_VERSION_CSF _IOWR(0x80, 0x34, KbaseVersion)
#define KBASE_SET_FLAGS _IOW(0x80, 0x01, uint32_t)
#define KBASE_PROPERTIES _IOW(0x80, 0x03, KbaseProperties)
#define KBASE_VINSTR_SETUP _IOW(0x80, 0x08, VinstrSetup)
#define KBASE_KINSTR_LIST _IOWR(0x80, 0x38, KinstrList)
#define KBASE_KINSTR_SETUP _IOWR(0x80, 0x39, KinstrSetup)

#define KBASE_MONITOR_ONLY 2u /* the flag of a context that submits no work */

/* Counters come in blocks, one for each instance of a part of the GPU. */
typedef enum { BLOCK_FRONT_END, BLOCK_TILER, BLOCK_MEMORY, BLOCK_CORE, BLOCK_KINDS } BlockKind;

#define MAX_BLOCK_COUNTERS 128

/* On vinstr's descriptor. A buffer is blocks of 32-bit counters in the order of BlockKind, with one
 * for each L2 slice, and one for each place up to the last core, whether it has a core or not. */

#define VINSTR_BLOCK_COUNTERS 64

typedef struct {
    uint64_t time_ns;
    uint32_t event, index;
} VinstrBuffer;

#define VINSTR_BUFFER_SIZE _IOR(0xbe, 0x01, uint32_t)
#define VINSTR_DUMP _IOW(0xbe, 0x10, uint32_t)
#define VINSTR_GET_BUFFER _IOR(0xbe, 0x20, VinstrBuffer)
#define VINSTR_PUT_BUFFER _IOW(0xbe, 0x21, VinstrBuffer)

/* kinstr_prfcnt speaks in lists of typed items, which a zeroed item ends. Counters have 64 bits. */

enum {
    KINSTR_INFO_BLOCK = 0x0000,
    KINSTR_REQUEST_MODE = 0x1000, /* all zeros after the type means manual sampling */
    KINSTR_REQUEST_ENABLE = 0x1001,
    KINSTR_SAMPLE_HEAD = 0x2000,
    KINSTR_SAMPLE_BLOCK = 0x2002,
};

#define KINSTR_PRIMARY_SET 0
#define KINSTR_SAMPLE_FAILED (1u << 30)

typedef struct {
    uint16_t type, version;
    uint32_t padding;
    uint8_t block_kind, set;
    uint16_t more_padding;
    uint16_t instance_count, counter_count; /* zero in a request */
    uint64_t mask[2];
} KinstrBlockItem;

typedef struct {
    uint16_t type, version;
    uint32_t padding;
    union {
        struct {
            uint64_t start_ns, end_ns, sequence, tag;
            uint32_t flags, padding;
        } head;
        struct {
            uint8_t kind, index, set, padding;
            uint32_t state, offset;
        } block;
    };
} KinstrSampleItem;

enum { KINSTR_START = 1, KINSTR_STOP, KINSTR_SAMPLE_NOW };

typedef struct {
    uint16_t code, padding[3];
    uint64_t tag;
} KinstrCommand;

typedef struct {
    uint64_t sequence, offset;
} KinstrSample;

#define KINSTR_COMMAND _IOW(0xbf, 0x00, KinstrCommand)
#define KINSTR_GET_SAMPLE _IOR(0xbf, 0x01, KinstrSample)
#define KINSTR_PUT_SAMPLE _IOW(0xbf, 0x10, KinstrSample)

_Static_assert(sizeof(KinstrBlockItem) == 32 && sizeof(KinstrSampleItem) == 48,
               "the items have the kernel's sizes");
