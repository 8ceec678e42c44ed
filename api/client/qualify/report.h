/* The file that `nnbench qualify` writes, and its summary for the terminal. The file is meant to be
 * published, so it holds no token, no lease and no address of the daemon. */
#pragma once

#include "base/buffer.h"
#include "base/json.h"

/* From the answers of /v1/daemon and /v1/devices, one of those devices, and the checks to run.
 * `narrowed_to` is the options that left others out. */
json_t *qualification_new(const json_t *daemon, const json_t *devices, const json_t *device,
                          json_t *narrowed_to, json_t *checks);

/* Drops what a check that passed does not need to show. */
void qualification_trim(json_t *check);

/* Brings the counts and the verdict up to date, and replaces the file. */
bool qualification_save(json_t *report, const char *path, Error *error);

void qualification_summarize(const json_t *report, const char *path, Buffer *text);
