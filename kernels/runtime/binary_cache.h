/* Program binaries on disk, each behind its own checksum. The cache only saves time, so nothing
 * here fails: a damaged entry is no entry. */
#pragma once

#include "kernels/runtime/context.h"

/* A built program, or NULL. */
cl_program binary_cache_load(const Device *device, const Digest *key, const char *options);
void binary_cache_save(const Device *device, const Digest *key, cl_program program);

/* Some drivers crash on a binary that they wrote. Loading is marked on disk while it lasts, and a
 * process that finds the mark drops this device's binaries, so the crash does not repeat. */
void binary_cache_guard(const Device *device, bool loading);
void binary_cache_recover(const Device *device);
