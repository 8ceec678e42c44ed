#include "ops/import/lowering/order.h"

#include "base/memory.h"

typedef struct {
    int layer;
    size_t next_operand;
} Visit;

/* Lists the needed layers depth first, each after its operands, whether or not those are marked. */
static int walk(int count, const bool *needed, OperandMaker *maker, const void *context, int *ret)
{
    CLEANUP(free) bool *entered = must_calloc((size_t)count + 1, sizeof *entered);
    CLEANUP(free) Visit *stack = must_calloc((size_t)count + 1, sizeof *stack);
    int listed = 0;
    for (int first = 0; first < count; first++) {
        int depth = 0, next = needed[first] ? first : -1;
        do {
            if (next >= 0 && !entered[next]) {
                entered[next] = true;
                stack[depth++] = (Visit){next};
            }
            Visit *visit = &stack[MAX(depth - 1, 0)];
            if (depth > 0 && !maker(context, visit->layer, visit->next_operand++, &next)) {
                ret[listed++] = stack[--depth].layer;
                next = -1;
            }
        } while (depth > 0);
    }
    return listed;
}

int *order_layers(int count, bool *needed, OperandMaker *maker, const void *context, int *ret_count)
{
    int *order = must_calloc((size_t)count + 1, sizeof *order);
    *ret_count = walk(count, needed, maker, context, order);
    for (int i = 0; i < *ret_count; i++)
        needed[order[i]] = true;
    /* With all of them marked, the walk starts from each in the file's own order. */
    walk(count, needed, maker, context, order);
    return order;
}
