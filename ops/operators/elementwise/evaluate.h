/* The hooks that every row of the element-wise table has. */
#pragma once

#include "ops/operator.h"

bool element_wise_reference(const Evaluation *evaluation, Error *error);
bool element_wise_bound(const Bounding *bounding, Error *error);
