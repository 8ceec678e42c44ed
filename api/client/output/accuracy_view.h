/* What a job's type loses against f32, for people. All give nothing for a NULL `accuracy`. */
#pragma once

#include "api/client/output/output.h"
#include "api/client/output/text.h"

void add_accuracy_facts(Table *facts, const json_t *accuracy);

/* The first output's signal to noise and the top-1 agreement, for a list of jobs. */
Short accuracy_summary(const json_t *accuracy);

/* A table of the layers that lose most. */
void add_lossy_layers(Output *output, const json_t *accuracy);
