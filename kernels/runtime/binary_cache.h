/* A disk cache of program binaries, each file starting with its checksum. The cache only saves
 * time, so nothing here fails: a damaged entry is treated as missing. */
#pragma once

#include "kernels/runtime/context.h"

/* A built program, or NULL. */
cl_program binary_cache_load(const Device *device, const Digest *key, const char *options);
void binary_cache_save(const Device *device, const Digest *key, cl_program program);

/* Some drivers crash when they load a binary that they wrote. binary_cache_guard keeps a marker
 * file on disk during loading. If binary_cache_recover finds one left behind, it deletes this
 * device's binaries, so that the crash does not repeat. */
void binary_cache_guard(const Device *device, bool loading);
void binary_cache_recover(const Device *device);
