/* How concat converts 8-bit inputs. */
#pragma once

#include "ops/graph.h"

/* What concat turns each stored byte of its input `slot` into. False where that is a plain copy. */
bool concat_table(const Graph *graph, const Node *node, int slot, uint8_t ret_table[256]);
