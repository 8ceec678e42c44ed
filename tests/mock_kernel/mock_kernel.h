/* A Mali's kernel drivers, for LD_PRELOAD. tests/support/mock_kernel.py explains the settings.
 * The GPU that it poses as counts the launches of the mock OpenCL driver. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "daemon/counters/kbase/abi.h"

#define EXPORTED __attribute__((visibility("default")))

static inline void *pointer_to(uint64_t address)
{
    union {
        uintptr_t address;
        void *pointer;
    } both = {(uintptr_t)address};
    return both.pointer;
}

void settings_load(void);
json_t *setting(const char *name);
uint64_t number_setting(const char *name);
bool text_setting_is(const char *name, const char *text);

uint64_t launches_so_far(void);

/* These return what an ioctl does, or minus an errno. */
int vinstr_setup(const VinstrSetup *setup);
int vinstr_ioctl(unsigned long request, void *argument);
int kinstr_list(KinstrList *list);
int kinstr_setup(KinstrSetup *setup);
int kinstr_ioctl(unsigned long request, void *argument);

/* The one reader: a ring of samples, each of which is written, then taken, then put back. */
typedef struct {
    int file;
    uint8_t *memory;
    size_t sample_size, sample_count;
    uint64_t written, taken, returned;
    uint64_t launches; /* at the last sample */
    bool enabled[BLOCK_KINDS][MAX_BLOCK_COUNTERS];
} Ring;

extern Ring ring;

int ring_open(size_t sample_size, size_t sample_count);
/* Zeroed room for the next sample, or NULL if the ring is full. */
uint8_t *ring_write(uint64_t *ret_launches);
int ring_take(void); /* the sample's place */
int ring_put_back(uint64_t place);

int block_instances(BlockKind kind);
uint64_t counter_value(BlockKind kind, int instance, int counter, uint64_t launches);
