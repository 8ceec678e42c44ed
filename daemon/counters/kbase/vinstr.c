/* The older of kbase's two interfaces to the counters. */
#include <string.h>

#include "daemon/counters/kbase/kbase.h"

#define BUFFER_COUNT 4 /* a power of two */
#define ALL_COUNTERS 0xffffu
#define BLOCK_BYTES (VINSTR_BLOCK_COUNTERS * sizeof(uint32_t))
/* A block starts with a time stamp and its mask. */
#define HEADER_COUNTERS 4

static unsigned first_core_block(const Gpu *gpu)
{
    return BLOCK_MEMORY + gpu->l2_slices;
}

static unsigned block_count(const Gpu *gpu)
{
    return first_core_block(gpu) + 64 - (unsigned)__builtin_clzll(gpu->core_mask);
}

static bool open_reader(int device, const Gpu *gpu, Reader *reader, Error *error)
{
    VinstrSetup setup = {BUFFER_COUNT, ALL_COUNTERS, ALL_COUNTERS, 0, ALL_COUNTERS};
    uint32_t buffer_size = 0;
    reader->descriptor = ioctl(device, KBASE_VINSTR_SETUP, &setup);
    if (reader->descriptor < 0 || ioctl(reader->descriptor, VINSTR_BUFFER_SIZE, &buffer_size) < 0)
        return fail_errno(error, "the driver refused to set up vinstr");
    if (buffer_size < block_count(gpu) * BLOCK_BYTES)
        return fail(error, ERROR_DEVICE, "vinstr's samples of %u bytes are too small for this GPU",
                    buffer_size);
    reader->stride = buffer_size;
    return reader_map(reader, reader->stride * BUFFER_COUNT, error);
}

/* False if a counter is full, since the driver then holds it there. */
static bool add_block(const uint8_t *block, double *totals)
{
    uint32_t values[VINSTR_BLOCK_COUNTERS];
    memcpy(values, block, sizeof values);
    bool fits = true;
    for (int i = HEADER_COUNTERS; i < VINSTR_BLOCK_COUNTERS; i++) {
        totals[i] += values[i];
        fits &= values[i] != UINT32_MAX;
    }
    return fits;
}

static bool add_buffer(const uint8_t *buffer, const Gpu *gpu, RawCounts *counts)
{
    bool fits = add_block(buffer, counts->of[BLOCK_FRONT_END]);
    unsigned first_core = first_core_block(gpu);
    for (unsigned i = BLOCK_MEMORY; i < block_count(gpu); i++)
        if (i < first_core || (gpu->core_mask >> (i - first_core) & 1))
            fits &= add_block(buffer + i * BLOCK_BYTES,
                              counts->of[i < first_core ? BLOCK_MEMORY : BLOCK_CORE]);
    return fits;
}

static bool sample(const Reader *reader, const Gpu *gpu, RawCounts *counts, Error *error)
{
    VinstrBuffer buffer = {0};
    if (ioctl(reader->descriptor, VINSTR_DUMP, 0) < 0)
        return fail_errno(error, "the driver refused to take a sample");
    if (!reader_wait(reader, error))
        return false;
    if (ioctl(reader->descriptor, VINSTR_GET_BUFFER, &buffer) < 0)
        return fail_errno(error, "the driver refused to hand over a sample");
    if (buffer.index >= BUFFER_COUNT)
        return fail(error, ERROR_DEVICE, "the driver's sample lies outside its buffers");
    bool fits = add_buffer(reader->memory + buffer.index * reader->stride, gpu, counts);
    if (ioctl(reader->descriptor, VINSTR_PUT_BUFFER, &buffer) < 0)
        return fail_errno(error, "the driver refused to take back a sample");
    return fits || fail(error, ERROR_TOO_LARGE, "a run is too long for vinstr's 32-bit counters");
}

const Interface VINSTR = {"vinstr", open_reader, sample};
