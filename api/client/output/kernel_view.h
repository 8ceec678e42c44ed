/* What a result says of a user's own kernel. */
#pragma once

#include "api/client/output/output.h"
#include "api/client/output/text.h"

/* The best candidate's ratio, for a list of jobs; empty if there is none. */
Short kernel_summary(const json_t *kernel);

/* Each takes a result, and adds nothing if it has no `kernel`. `side` starts the titles: it is ""
 * or "Side B: ". */
void add_kernel_facts(Table *facts, const json_t *result, const char *side);
void add_kernel_candidates(Output *output, const json_t *result, const char *side);
