#include "ops/operator.h"

#include <string.h>

const Operator *const OPERATORS[] = {
#define OPERATOR(name) &op_##name,
#include "ops/operators/list.h"
#undef OPERATOR
    NULL,
};

bool operator_find(const char *name, const Operator **ret, Error *error)
{
    const char *names[COUNT_OF(OPERATORS)];
    size_t count = 0;
    for (; OPERATORS[count]; count++) {
        names[count] = OPERATORS[count]->name;
        if (strcasecmp(name, names[count]) == 0) {
            *ret = OPERATORS[count];
            return true;
        }
    }
    return fail(error, ERROR_INVALID,
                "unknown operator \"%.100s\"; did you mean \"%s\"? /v1/ops lists them all", name,
                nearest_name(name, names, count));
}

Params operator_defaults(const Operator *op)
{
    Params params;
    memset(&params, 0,
           sizeof params); /* an initializer would clear only the union's first member */
    fields_set_defaults(op->fields, &params);
    return params;
}

InputUse operator_use(const Operator *op, int slot)
{
    slot = MIN(slot, LISTED_INPUTS - 1);
    while (slot > 0 && !op->uses[slot])
        slot--;
    return op->uses[slot];
}

int64_t no_macs(const Graph *graph, const Node *node)
{
    (void)graph, (void)node;
    return 0;
}

unsigned node_mixed_axes(const Graph *graph, const Node *node, int slot)
{
    const Operator *op = node->op;
    if (op->mixed_axes)
        return op->mixed_axes(graph, node, slot);
    if (op->kind == KIND_ELEMENT_WISE || op->kind == KIND_MOVEMENT)
        return 0;
    return slot == 0 ? ~(1U << op->batch_axis) : ~0U;
}

unsigned last_axis_only(const Graph *graph, const Node *node, int slot)
{
    return 1U << (node_input(graph, node, slot)->shape.rank - 1);
}
