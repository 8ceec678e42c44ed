/* One job for people to read: its facts, and its layers if it was profiled. */
#pragma once

#include "api/client/output/output.h"

void job_view(Output *output, const json_t *job);

/* "1.110 (1.070 to 1.150), slower", from a comparison or a part of one. The caller frees it. */
char *ratio_text(const json_t *comparison);
