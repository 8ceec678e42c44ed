/* The newer of kbase's two interfaces to the counters. Its items may grow, so lists are walked by
 * the size that the driver gives. */
#include <string.h>

#include "daemon/counters/kbase/kbase.h"

#define MAX_LIST_BYTES 65536

static bool find_counter_count(int device, unsigned *ret, Error *error)
{
    KinstrList list = {0};
    if (ioctl(device, KBASE_KINSTR_LIST, &list) < 0)
        return fail_errno(error, "the driver refused to describe kinstr_prfcnt");
    uint64_t bytes = (uint64_t)list.item_size * list.item_count;
    if (list.item_size < sizeof(KinstrBlockItem) || bytes > MAX_LIST_BYTES)
        return fail(error, ERROR_UNSUPPORTED, "kinstr_prfcnt's description has an unknown form");
    CLEANUP(free) uint8_t *items = must_calloc((size_t)bytes + 1, 1);
    KinstrList filled = {list.item_size, list.item_count, (uintptr_t)items};
    if (ioctl(device, KBASE_KINSTR_LIST, &filled) < 0)
        return fail_errno(error, "the driver refused to describe kinstr_prfcnt");

    for (size_t i = 0; i < list.item_count; i++) {
        KinstrBlockItem item;
        memcpy(&item, items + i * list.item_size, sizeof item);
        if (item.type == KINSTR_INFO_BLOCK && item.block_kind == BLOCK_CORE &&
            item.set == KINSTR_PRIMARY_SET) {
            *ret = MIN(item.counter_count, MAX_BLOCK_COUNTERS);
            return true;
        }
    }
    return fail(error, ERROR_UNSUPPORTED, "the driver does not offer the primary set of counters");
}

static KinstrBlockItem enable_all(BlockKind kind, unsigned counter_count)
{
    return (KinstrBlockItem){.type = KINSTR_REQUEST_ENABLE,
                             .block_kind = kind,
                             .set = KINSTR_PRIMARY_SET,
                             .mask = {UINT64_MAX, counter_count > 64 ? UINT64_MAX : 0}};
}

static bool command(const Reader *reader, uint16_t code)
{
    KinstrCommand message = {.code = code};
    return ioctl(reader->descriptor, KINSTR_COMMAND, &message) >= 0;
}

static bool open_reader(int device, const Gpu *gpu, Reader *reader, Error *error)
{
    (void)gpu;
    if (!find_counter_count(device, &reader->counter_count, error))
        return false;
    KinstrBlockItem requests[] = {
        {KINSTR_REQUEST_MODE},
        enable_all(BLOCK_FRONT_END, reader->counter_count),
        enable_all(BLOCK_MEMORY, reader->counter_count),
        enable_all(BLOCK_CORE, reader->counter_count),
        {0},
    };
    KinstrSetup setup = {.in = {COUNT_OF(requests), sizeof *requests, (uintptr_t)requests}};
    reader->descriptor = ioctl(device, KBASE_KINSTR_SETUP, &setup);
    if (reader->descriptor < 0)
        return fail_errno(error, "the driver refused to set up kinstr_prfcnt");
    reader->stride = setup.out.item_size;
    if (reader->stride < sizeof(KinstrSampleItem))
        return fail(error, ERROR_UNSUPPORTED, "kinstr_prfcnt's samples have an unknown form");
    return reader_map(reader, setup.out.mapping_size, error) &&
           (command(reader, KINSTR_START) ||
            fail_errno(error, "the driver refused to start counting"));
}

static bool copy_mapped(const Reader *reader, uint64_t offset, void *ret, size_t size, Error *error)
{
    if (offset > reader->size || size > reader->size - offset)
        return fail(error, ERROR_DEVICE, "the driver's sample lies outside its buffers");
    memcpy(ret, reader->memory + offset, size);
    return true;
}

static bool add_sample(const Reader *reader, uint64_t offset, RawCounts *counts, Error *error)
{
    for (;; offset += reader->stride) {
        KinstrSampleItem item;
        if (!copy_mapped(reader, offset, &item, sizeof item, error))
            return false;
        if (item.type == 0)
            return true;
        if (item.type == KINSTR_SAMPLE_HEAD && (item.head.flags & KINSTR_SAMPLE_FAILED))
            return fail(error, ERROR_DEVICE, "the driver marked a sample as failed");
        if (item.type != KINSTR_SAMPLE_BLOCK || item.block.kind >= BLOCK_KINDS)
            continue;
        uint64_t values[MAX_BLOCK_COUNTERS];
        if (!copy_mapped(reader, item.block.offset, values, reader->counter_count * sizeof *values,
                         error))
            return false;
        for (unsigned i = 0; i < reader->counter_count; i++)
            counts->of[item.block.kind][i] += (double)values[i];
    }
}

static bool sample(const Reader *reader, const Gpu *gpu, RawCounts *counts, Error *error)
{
    (void)gpu;
    KinstrSample taken = {0};
    if (!command(reader, KINSTR_SAMPLE_NOW))
        return fail_errno(error, "the driver refused to take a sample");
    if (!reader_wait(reader, error))
        return false;
    if (ioctl(reader->descriptor, KINSTR_GET_SAMPLE, &taken) < 0)
        return fail_errno(error, "the driver refused to hand over a sample");
    return add_sample(reader, taken.offset, counts, error) &&
           (ioctl(reader->descriptor, KINSTR_PUT_SAMPLE, &taken) >= 0 ||
            fail_errno(error, "the driver refused to take back a sample"));
}

const Interface KINSTR_PRFCNT = {"kinstr_prfcnt", open_reader, sample};
