/* What vinstr and kinstr_prfcnt have in common. A reader's descriptor is a file in memory, which
 * can be mapped and polled as the driver's can. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/mock_kernel/mock_kernel.h"

Ring ring;

int ring_open(size_t sample_size, size_t sample_count)
{
    if (ring.memory)
        munmap(ring.memory, ring.sample_size * ring.sample_count);
    ring = (Ring){memfd_create("samples", MFD_CLOEXEC), NULL, sample_size, sample_count,
                  .launches = launches_so_far()};
    size_t size = sample_size * sample_count;
    if (ftruncate(ring.file, (off_t)size) < 0)
        abort();
    ring.memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, ring.file, 0);
    return ring.file;
}

uint8_t *ring_write(uint64_t *ret_launches)
{
    if (ring.written - ring.returned == ring.sample_count)
        return NULL;
    uint64_t launches = launches_so_far();
    *ret_launches = text_setting_is("fault", "silent") ? 0 : launches - ring.launches;
    ring.launches = launches;
    uint8_t *sample = ring.memory + ring.written++ % ring.sample_count * ring.sample_size;
    return memset(sample, 0, ring.sample_size);
}

int ring_take(void)
{
    if (ring.taken == ring.written)
        return -EAGAIN;
    return ring.taken == ring.returned ? (int)(ring.taken++ % ring.sample_count) : -EBUSY;
}

int ring_put_back(uint64_t place)
{
    if (ring.taken == ring.returned)
        return -EPERM;
    if (place != ring.returned % ring.sample_count)
        return -EINVAL;
    ring.returned++;
    return 0;
}

int block_instances(BlockKind kind)
{
    if (kind == BLOCK_CORE)
        return __builtin_popcountll(number_setting("core_mask"));
    return kind == BLOCK_MEMORY ? (int)number_setting("l2_slices") : 1;
}

/* Every counter of every instance has its own rate, so that reading a wrong one shows. */
uint64_t counter_value(BlockKind kind, int instance, int counter, uint64_t launches)
{
    json_t *rate = json_array_get(json_array_get(setting("rates"), kind), (size_t)counter);
    uint64_t each = (uint64_t)json_integer_value(rate) * (uint64_t)(instance + 1);
    return ring.enabled[kind][counter] ? each * launches : 0;
}
