/* How the devices of a suite compare. */
#pragma once

#include "api/client/output/output.h"

/* A row for each job whose workload ran on several devices, against the first job of that
 * workload. It adds nothing if there is none. */
void add_device_ratios(Output *output, const json_t *jobs);

/* Such as "ONNX Runtime 1.32.0, 4 threads, on CPUExecutionProvider"; the caller frees it. */
char *runtime_text(const json_t *runtime);
