/* Whether two results have the same outputs, and if not, where they differ. */
#pragma once

#include "base/json.h"

/* Ordered from best to worst, so that the verdict on several outputs is their MAX. */
typedef enum { OUTPUTS_MATCH, OUTPUTS_UNKNOWN, OUTPUTS_DIFFER } OutputVerdict;

/* Integer outputs are compared by checksum. Floats differ in their last bits between kernels, so
 * they are compared by their slice statistics (slices.h); without those, they can be shown to
 * differ but not to match. Unless the outputs match, this appends up to a few {"name", "match",
 * "detail"} to `differences`, which may be NULL. */
OutputVerdict compare_outputs(const json_t *result_a, const json_t *result_b, json_t *differences);

/* As "outputs_match" has it: true, null or false. */
json_t *output_verdict_json(OutputVerdict verdict);

/* Sets "outputs_match" and "output_differences". */
OutputVerdict add_output_comparison(json_t *comparison, const json_t *result_a,
                                    const json_t *result_b);
