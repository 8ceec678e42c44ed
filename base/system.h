/* What this host has to offer. */
#pragma once

#include <stdint.h>

/* The memory that one process may fill: most of RAM or of a cap on it, and what its pointers can
 * reach. */
uint64_t usable_memory_bytes(void);
