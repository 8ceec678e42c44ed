/* A language model's rates, for people. Each function adds nothing for another kind of job. */
#pragma once

#include "api/client/output/output.h"

/* From a result's `llm`. */
void add_llm_facts(Table *facts, const json_t *llm);

/* Two cells, which are empty without an `llm`: see RATE_HEADINGS. */
void add_rate_cells(Table *table, const json_t *llm);
#define RATE_HEADINGS ">Prefill t/s|>Decode t/s"

/* From a comparison's `phases`. */
void add_phase_facts(Table *facts, const char *prefix, const json_t *phases);
