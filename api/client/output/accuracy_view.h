/* What a job's type loses against f32, for people. Both do nothing for a NULL `accuracy`. */
#pragma once

#include "api/client/output/output.h"

void add_accuracy_facts(Table *facts, const json_t *accuracy);

/* A table of the layers that lose most. */
void add_lossy_layers(Output *output, const json_t *accuracy);
