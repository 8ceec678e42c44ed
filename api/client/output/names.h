/* What to call a job. Each result is the caller's to free. */
#pragma once

#include "base/json.h"

/* The request, or for a `ck` job the job that it became. */
const json_t *job_definition(const json_t *job);

/* For people, such as "conv2d 1x56x56x64 filters=64 kernel=3 f32". Not yet printable. */
char *job_title(const json_t *job);

/* For machines, such as "conv2d-1x56x56x64-f32-nhwc-9a0c41d2-cl0". Other systems keep their
 * histories under it, so it must stay the same from release to release. */
char *job_key(const json_t *job, bool with_board);

/* The strings of a list, or the codes of a list of warnings, with spaces between. */
char *join_words(const json_t *list);
