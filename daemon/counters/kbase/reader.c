#include <errno.h>
#include <poll.h>
#include <sys/mman.h>

#include "daemon/counters/kbase/kbase.h"

#define SAMPLE_TIMEOUT_MS 2000

bool reader_map(Reader *reader, size_t size, Error *error)
{
    void *memory = mmap(NULL, size, PROT_READ, MAP_PRIVATE, reader->descriptor, 0);
    if (memory == MAP_FAILED)
        return fail_errno(error, "cannot map the driver's samples");
    reader->memory = memory;
    reader->size = size;
    return true;
}

bool reader_wait(const Reader *reader, Error *error)
{
    struct pollfd wanted = {reader->descriptor, POLLIN};
    return TEMP_FAILURE_RETRY(poll(&wanted, 1, SAMPLE_TIMEOUT_MS)) > 0 ||
           fail(error, ERROR_DEVICE, "the driver gave no sample within %d ms", SAMPLE_TIMEOUT_MS);
}

void reader_close(Reader *reader)
{
    if (reader->memory)
        munmap((void *)reader->memory, reader->size);
    if (reader->descriptor >= 0)
        close(reader->descriptor);
    *reader = (Reader){.descriptor = -1};
}
