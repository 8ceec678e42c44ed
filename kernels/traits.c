#include "kernels/traits.h"

#include <string.h>

#include "base/text.h"

char *mali_model(const char *device_name)
{
    static const char *const PREFIXES[] = {"Mali-", "Mali ", "Immortalis-"};
    for (size_t i = 0; i < COUNT_OF(PREFIXES); i++) {
        const char *start = strcasestr(device_name, PREFIXES[i]);
        if (!start)
            continue;
        start += strlen(PREFIXES[i]);
        /* Early drivers give the G610's code name. */
        if (strncmp(start, "LODX", 4) == 0)
            return must_strdup("G610");
        return must_format("%.*s", (int)strcspn(start, " -("), start);
    }
    return NULL;
}

Architecture architecture_of(const char *device_name, bool gpu)
{
    if (!gpu)
        return ARCHITECTURE_CPU;
    CLEANUP(free) char *model = mali_model(device_name);
    if (!model)
        return ARCHITECTURE_OTHER_GPU;
    if (model[0] == 'T' && model[1] >= '0' && model[1] <= '9')
        return ARCHITECTURE_MIDGARD;
    return text_has_word("G31 G51 G52 G71 G72 G76", model) ? ARCHITECTURE_BIFROST
                                                           : ARCHITECTURE_VALHALL;
}

const char *architecture_name(Architecture architecture)
{
    static const char *const NAMES[] = {"cpu", "midgard", "bifrost", "valhall", "other"};
    return NAMES[architecture];
}

const char *dot_product_name(DotProduct dot)
{
    static const char *const NAMES[] = {"int32", "arm_dot", "arm_dot_acc", "khr_dot", "dp4a"};
    return NAMES[dot];
}

bool is_mali(const Traits *traits)
{
    return traits->architecture != ARCHITECTURE_CPU &&
           traits->architecture != ARCHITECTURE_OTHER_GPU;
}

bool local_memory_fits(const Traits *traits, uint64_t bytes)
{
    return bytes + 256 <= traits->local_limit;
}

bool has_images(const Traits *traits)
{
    return traits->images.width > 0 && traits->images.height > 0;
}

static int image_limit(const json_t *description, const char *name)
{
    return (int)MIN(json_get_number(json_object_get(description, "images"), name, 0), 1 << 20);
}

static bool has_extension(const json_t *description, const char *name)
{
    const json_t *extensions = json_object_get(description, "extensions");
    for (size_t i = 0; i < json_array_size(extensions); i++) {
        const char *listed = json_string_value(json_array_get(extensions, i));
        if (listed && strcmp(listed, name) == 0)
            return true;
    }
    return false;
}

static DotProduct dot_product_of(const json_t *description)
{
    if (has_extension(description, "cl_arm_integer_dot_product_accumulate_int8"))
        return DOT_ARM_ACCUMULATE;
    if (has_extension(description, "cl_arm_integer_dot_product_int8"))
        return DOT_ARM;
    if (json_get_number(description, "compute_capability", 0) >= 6.1)
        return DOT_PTX;
    if (has_extension(description, "cl_khr_integer_dot_product"))
        return DOT_KHRONOS;
    return DOT_MULTIPLY;
}

Traits traits_from(const json_t *description)
{
    /* max_launch_work keeps a launch well under the 500 ms after which Panfrost kills a job, even
     * for a plain kernel on the slowest GPU of each architecture. */
    static const Traits DEFAULTS[] = {
        [ARCHITECTURE_CPU] = {.preferred_group = 32, .max_tile = 256},
        [ARCHITECTURE_MIDGARD] = {.preferred_group = 32,
                                  .max_tile = 16,
                                  .flush_interval = 4,
                                  .max_launch_work = 1e8},
        [ARCHITECTURE_BIFROST] = {.preferred_group = 64,
                                  .max_tile = 32,
                                  .flush_interval = 8,
                                  .max_launch_work = 2.5e8},
        [ARCHITECTURE_VALHALL] = {.preferred_group = 64,
                                  .max_tile = 32,
                                  .flush_interval = 8,
                                  .max_launch_work = 1e9},
        [ARCHITECTURE_OTHER_GPU] = {.preferred_group = 128,
                                    .max_tile = 128,
                                    .max_launch_work = 1e11},
    };
    bool gpu = strcmp(json_get_string(description, "type"), "gpu") == 0;
    Architecture architecture = architecture_of(json_get_string(description, "name"), gpu);
    Traits traits = DEFAULTS[architecture];
    traits.architecture = architecture;
    traits.compute_units = (int)MAX(json_get_number(description, "compute_units", 1), 1);
    traits.max_group = (int)MAX(json_get_number(description, "max_work_group_size", 64), 1);
    const json_t *sides = json_object_get(description, "max_work_item_sizes");
    for (int i = 0; i < 3; i++) {
        int side = (int)json_integer_value(json_array_get(sides, i));
        traits.max_group_sides[i] = side > 0 ? side : traits.max_group;
    }
    traits.preferred_group = MIN(traits.preferred_group, traits.max_group);
    traits.local_limit = (uint64_t)json_get_number(description, "local_memory_bytes", 0);
    if (architecture == ARCHITECTURE_OTHER_GPU &&
        json_is_true(json_object_get(description, "dedicated_local_memory")))
        traits.local_bytes = traits.local_limit;
    traits.global_bytes = (uint64_t)json_get_number(description, "memory_bytes", 0);
    traits.max_allocation = (uint64_t)json_get_number(description, "max_allocation_bytes", 0);
    traits.unified_memory = json_is_true(json_object_get(description, "unified_memory"));
    traits.half_arithmetic = has_extension(description, "cl_khr_fp16");
    traits.dot = dot_product_of(description);
    traits.images = (ImageLimits){
        image_limit(description, "max_width"), image_limit(description, "max_height"),
        image_limit(description, "max_read"), image_limit(description, "max_written")};
    return traits;
}
