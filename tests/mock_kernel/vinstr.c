#include <errno.h>
#include <time.h>

#include "tests/mock_kernel/mock_kernel.h"

#define VINSTR_CLEAR _IOW(0xbe, 0x11, uint32_t)
#define VINSTR_API_VERSION _IOW(0xbe, 0xff, uint32_t)
#define LEFT_OVER 12345 /* in the block of a place that has no core */

static int core_places(void)
{
    return 64 - __builtin_clzll(number_setting("core_mask"));
}

int vinstr_setup(const VinstrSetup *setup)
{
    if (!setup->buffer_count || (setup->buffer_count & (setup->buffer_count - 1)))
        return -EINVAL;
    size_t blocks = 2 + (size_t)block_instances(BLOCK_MEMORY) + (size_t)core_places();
    int file = ring_open(blocks * VINSTR_BLOCK_COUNTERS * sizeof(uint32_t), setup->buffer_count);
    uint32_t masks[] = {setup->front_end_mask, setup->tiler_mask, setup->memory_mask,
                        setup->core_mask};
    for (int kind = 0; kind < BLOCK_KINDS; kind++)
        for (int counter = 0; counter < VINSTR_BLOCK_COUNTERS; counter++)
            ring.enabled[kind][counter] = masks[kind] >> counter / 4 & 1;
    return file;
}

static int dump(void)
{
    uint64_t launches;
    uint32_t *next = (void *)ring_write(&launches);
    if (!next)
        return -EBUSY;
    for (BlockKind kind = 0; kind < BLOCK_KINDS; kind++) {
        int places = kind == BLOCK_CORE ? core_places() : block_instances(kind);
        for (int place = 0, instance = 0; place < places; place++) {
            bool exists = kind != BLOCK_CORE || (number_setting("core_mask") >> place & 1);
            for (int counter = 0; counter < VINSTR_BLOCK_COUNTERS; counter++) {
                uint64_t value =
                    exists ? counter_value(kind, instance, counter, launches) : LEFT_OVER;
                *next++ = value < UINT32_MAX ? (uint32_t)value : UINT32_MAX;
            }
            instance += exists;
        }
    }
    return 0;
}

static int get_buffer(VinstrBuffer *buffer)
{
    int place = ring_take();
    if (place < 0)
        return place;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_RAW, &now);
    *buffer = (VinstrBuffer){now.tv_sec * 1000000000ull + now.tv_nsec, 0,
                             text_setting_is("fault", "outside") ? 99 : place};
    return 0;
}

int vinstr_ioctl(unsigned long request, void *argument)
{
    switch (request) {
    case VINSTR_API_VERSION:
        *(uint32_t *)argument = 1;
        return 0;
    case VINSTR_BUFFER_SIZE:
        *(uint32_t *)argument = (uint32_t)ring.sample_size;
        return 0;
    case VINSTR_CLEAR:
        ring.launches = launches_so_far();
        return 0;
    case VINSTR_DUMP:
        return dump();
    case VINSTR_GET_BUFFER:
        return get_buffer(argument);
    case VINSTR_PUT_BUFFER:
        return ring_put_back(((VinstrBuffer *)argument)->index);
    default:
        return -EINVAL;
    }
}
