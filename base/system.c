#include "base/system.h"

#include "base/memory.h"

uint64_t usable_memory_bytes(void)
{
    uint64_t ram = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    return MIN(ram / 4 * 3, (uint64_t)(SIZE_MAX / 2));
}
