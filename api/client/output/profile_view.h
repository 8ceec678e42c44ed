/* Where a profiled job's time goes, as tables: totals by group, and then the slowest layers. */
#pragma once

#include "api/client/output/output.h"

/* What output_prepare reads into an Output's `profile`. */
extern const OptionGroup PROFILE_OPTIONS;

bool profile_options_read(const Invocation *invocation, ProfileOptions *ret, Error *error);

void profile_view(Output *output, const json_t *result);
