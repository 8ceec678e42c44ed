#include <errno.h>
#include <string.h>

#include "tests/mock_kernel/mock_kernel.h"

#define INFO_REQUEST 0x0001
#define INFO_SAMPLE 0x0002
#define SAMPLE_CLOCK 0x2001
#define COMMAND_DISCARD 5
#define SAMPLE_COUNT 4
#define MOST_BLOCKS 80
/* Larger than a reader's own struct, as a later driver's may be. */
#define ITEM_SIZE (sizeof(KinstrSampleItem) + 8)
#define VALUES_OFFSET ((MOST_BLOCKS + 3) * ITEM_SIZE)

static bool is_counting, is_requested[BLOCK_KINDS];

static int counter_count(void)
{
    return (int)number_setting("block_counters");
}

int kinstr_list(KinstrList *list)
{
    /* The two requests that there are, with version 0 of each, and one clock. */
    KinstrBlockItem items[BLOCK_KINDS + 4] = {
        {INFO_REQUEST, .block_kind = 0, .instance_count = 1},
        {INFO_REQUEST, .block_kind = 1, .instance_count = 1},
        {INFO_SAMPLE, .block_kind = 1},
    };
    for (BlockKind kind = 0; kind < BLOCK_KINDS; kind++)
        items[3 + kind] = (KinstrBlockItem){KINSTR_INFO_BLOCK,
                                            .block_kind = kind,
                                            .set = text_setting_is("fault", "secondary"),
                                            .instance_count = block_instances(kind),
                                            .counter_count = counter_count(),
                                            .mask = {UINT64_MAX, UINT64_MAX}};
    KinstrList whole = {sizeof *items, sizeof items / sizeof *items, list->address};
    if (list->address &&
        (list->item_size != whole.item_size || list->item_count != whole.item_count))
        return -EINVAL;
    if (list->address)
        memcpy(pointer_to(list->address), items, sizeof items);
    *list = whole;
    return 0;
}

int kinstr_setup(KinstrSetup *setup)
{
    const KinstrBlockItem *items = pointer_to(setup->in.address);
    uint32_t count = setup->in.item_count;
    if (setup->in.item_size != sizeof *items || count < 2 || items[count - 1].type != 0 ||
        items[0].type != KINSTR_REQUEST_MODE || items[0].block_kind != 0)
        return -EINVAL;
    size_t sample_size = VALUES_OFFSET + MOST_BLOCKS * sizeof(uint64_t) * MAX_BLOCK_COUNTERS;
    int file = ring_open(sample_size, SAMPLE_COUNT);
    is_counting = false;
    memset(is_requested, 0, sizeof is_requested);
    for (const KinstrBlockItem *item = items + 1; item < items + count - 1; item++) {
        if (item->type != KINSTR_REQUEST_ENABLE || item->block_kind >= BLOCK_KINDS)
            return -EINVAL;
        is_requested[item->block_kind] = true;
        for (int i = 0; i < counter_count(); i++)
            ring.enabled[item->block_kind][i] = item->mask[i / 64] >> i % 64 & 1;
    }
    setup->out.item_size = ITEM_SIZE;
    setup->out.mapping_size = (uint32_t)sample_size * SAMPLE_COUNT;
    return file;
}

static uint8_t *add_item(uint8_t *next, KinstrSampleItem item)
{
    memcpy(next, &item, sizeof item);
    return next + ITEM_SIZE;
}

/* The first drivers with this interface numbered the cores by their places, with gaps. */
static int block_index(BlockKind kind, int instance)
{
    if (kind != BLOCK_CORE ||
        number_setting("minor") >= (text_setting_is("driver", "jm") ? 37 : 17))
        return instance;
    uint64_t cores = number_setting("core_mask");
    while (instance-- > 0)
        cores &= cores - 1;
    return __builtin_ctzll(cores);
}

static int take_sample(uint64_t tag)
{
    uint64_t launches;
    uint8_t *next = ring_write(&launches);
    if (!next)
        return -EBUSY;
    uint64_t *values = (void *)(next + VALUES_OFFSET);
    uint32_t flags = text_setting_is("fault", "failed") ? KINSTR_SAMPLE_FAILED : 0;
    next = add_item(next,
                    (KinstrSampleItem){KINSTR_SAMPLE_HEAD, .head = {ring.written, ring.written + 1,
                                                                    ring.written - 1, tag, flags}});
    next = add_item(next, (KinstrSampleItem){SAMPLE_CLOCK, .head = {1, launches}});
    for (BlockKind kind = 0; kind < BLOCK_KINDS; kind++) {
        for (int i = 0; is_requested[kind] && i < block_instances(kind); i++) {
            uint32_t offset = text_setting_is("fault", "outside")
                                  ? UINT32_MAX
                                  : (uint32_t)((uint8_t *)values - ring.memory);
            next = add_item(
                next, (KinstrSampleItem){KINSTR_SAMPLE_BLOCK,
                                         .block = {kind, block_index(kind, i), .offset = offset}});
            for (int counter = 0; counter < counter_count(); counter++)
                *values++ = counter_value(kind, i, counter, launches);
        }
    }
    return 0;
}

static int obey(const KinstrCommand *command)
{
    if (command->code == KINSTR_START) {
        ring.launches = launches_so_far();
        is_counting = true;
        return 0;
    }
    if (command->code == COMMAND_DISCARD) {
        ring.taken = ring.returned = ring.written;
        return 0;
    }
    /* The last place is kept for the sample that a stop takes. */
    if (command->code == KINSTR_SAMPLE_NOW && ring.written - ring.returned + 1 >= SAMPLE_COUNT)
        return -EBUSY;
    if (!is_counting || (command->code != KINSTR_STOP && command->code != KINSTR_SAMPLE_NOW))
        return -EINVAL;
    is_counting = command->code != KINSTR_STOP;
    return take_sample(command->tag);
}

int kinstr_ioctl(unsigned long request, void *argument)
{
    KinstrSample *sample = argument;
    if (request == KINSTR_COMMAND)
        return obey(argument);
    if (request == KINSTR_PUT_SAMPLE)
        return ring_put_back(sample->offset / ring.sample_size);
    int place = request == KINSTR_GET_SAMPLE ? ring_take() : -EINVAL;
    if (place < 0)
        return place;
    *sample = (KinstrSample){ring.taken - 1, (uint64_t)place * ring.sample_size};
    return 0;
}
