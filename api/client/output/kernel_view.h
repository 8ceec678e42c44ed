/* What a result says of a user's own kernel. */
#pragma once

#include "api/client/output/output.h"

/* Each takes a result, and adds nothing if it has no `kernel`. `side` starts the titles: it is ""
 * or "Side B: ". */
void add_kernel_facts(Table *facts, const json_t *result, const char *side);
void add_kernel_candidates(Output *output, const json_t *result, const char *side);
