/* Time, always in milliseconds. */
#pragma once

#include <stdint.h>

/* For every duration and deadline: boards have no RTC, so their calendar time jumps. */
double monotonic_ms(void);

/* Since the Unix epoch; only to show to people. */
int64_t calendar_ms(void);

void sleep_ms(double duration_ms);
