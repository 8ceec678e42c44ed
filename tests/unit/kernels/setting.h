/* The numbers in the environment that widen a random test. */
#pragma once

#include <stdlib.h>

static inline int setting(const char *name, int fallback)
{
    const char *text = getenv(name);
    return text ? (int)strtol(text, NULL, 10) : fallback;
}
