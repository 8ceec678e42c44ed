/* What the choice of kernels needs to know of a device. It comes from the device's description
 * alone, so a plan can be checked against a device that is not there. */
#pragma once

#include <stdint.h>

#include "base/json.h"

typedef enum {
    ARCHITECTURE_CPU,
    ARCHITECTURE_MIDGARD,
    ARCHITECTURE_BIFROST,
    ARCHITECTURE_VALHALL, /* and Arm's later generations */
    ARCHITECTURE_OTHER_GPU,
} Architecture;

/* How four 8-bit products are summed. */
typedef enum { DOT_MULTIPLY, DOT_ARM, DOT_ARM_ACCUMULATE, DOT_KHRONOS, DOT_PTX } DotProduct;

/* The limits on 2D RGBA images; all 0 on a device that has none. */
typedef struct {
    int width, height;      /* in texels */
    int reads, writes;      /* image arguments that one kernel may read and write */
    unsigned missing_types; /* a bit for each DType that has no format */
} ImageLimits;

typedef struct {
    Architecture architecture;
    int compute_units;
    int max_group, max_group_sides[3];
    int preferred_group;
    int max_tile;         /* the accumulators that fit a work-item's registers */
    uint64_t local_bytes; /* 0 where local memory is no faster than global */
    uint64_t local_limit; /* what there is, fast or not */
    uint64_t global_bytes, max_allocation;
    bool unified_memory;
    bool half_arithmetic;
    DotProduct dot;
    ImageLimits images;
    int flush_interval;     /* launches between flushes; 0 for none */
    double max_launch_work; /* multiply-accumulates; 0 for no limit */
} Traits;

Traits traits_from(const json_t *description);

bool is_mali(const Traits *traits);
bool has_images(const Traits *traits);

/* Whether a work-group can have so much local memory, beside what the driver takes for itself. */
bool local_memory_fits(const Traits *traits, uint64_t bytes);

Architecture architecture_of(const char *device_name, bool gpu);
const char *architecture_name(Architecture architecture);
const char *dot_product_name(DotProduct dot);

/* "G52" from "Mali-G52 r1p0". The caller frees it; NULL if the name is no Mali's. */
char *mali_model(const char *device_name);
