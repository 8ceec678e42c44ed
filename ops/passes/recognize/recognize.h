/* Finds the layers that a model's exporter took apart, and puts them together again. Unlike the
 * other passes, these can change an 8-bit result, so they are for uploaded models alone. The
 * graph's constants must have their data. */
#pragma once

#include "ops/graph.h"

/* Layer and RMS normalization, GELU and attention, in floats. */
void recognize_layers(Graph *graph);

/* Runs the float layers of a QDQ model on its codes, and warns of those that must stay in float.
 * `floats` is the type in which the rest will run. */
void recover_8_bit_layers(Graph *graph, DType floats, json_t *warnings);

/* An importer leaves their scales on the floats that it made from codes, for the pass above. */
void forget_scales_of_floats(Graph *graph);
