/* Files may list their layers in any order, and may have some that nothing needs. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Says which layer writes an operand of `layer`, or -1. False once there are no more operands. */
typedef bool OperandMaker(const void *context, int layer, size_t operand, int *ret_maker);

/* `needed` marks the layers that are wanted for themselves, and gains those that they depend on.
 * The result lists all of these, each after its operands, and the caller frees it. A file that is
 * in order stays so. In a cycle, some layer comes before one that it reads from. */
int *order_layers(int count, bool *needed, OperandMaker *maker, const void *context,
                  int *ret_count);
