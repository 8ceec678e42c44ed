#include "base/clock.h"

#include <errno.h>
#include <time.h>

double monotonic_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

int64_t calendar_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

void sleep_ms(double duration_ms)
{
    if (duration_ms <= 0)
        return;
    struct timespec left = {.tv_sec = (time_t)(duration_ms / 1e3)};
    left.tv_nsec = (long)((duration_ms - (double)left.tv_sec * 1e3) * 1e6);
    while (nanosleep(&left, &left) < 0 && errno == EINTR)
        continue;
}
