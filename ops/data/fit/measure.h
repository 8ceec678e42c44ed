/* The real values that an 8-bit node produces, before its output has a quantization. */
#pragma once

#include "ops/data/fit/interval.h"
#include "ops/reference.h"

/* Checks a node's quantization, then runs it. */
bool evaluate_checked(const Evaluation *evaluation, Error *error);

/* `evaluation` has the node's inputs but no output. `output` is the node's own tensor, whose
 * quantization is used for trials and then put back. */
bool measure_node(const Evaluation *evaluation, Tensor *output, Interval *ret, Error *error);
