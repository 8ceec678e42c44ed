#include "ops/operator.h"

#include <strings.h>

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
    /* Operators without these fields still get neutral values, for code that reads any window. */
    Params params = {.stride = {1, 1}, .dilation = {1, 1}, .groups = 1};
    fields_set_defaults(op->fields, &params);
    return params;
}
