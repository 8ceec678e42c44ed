/* Checks for shape inference. Importers fill in Params from untrusted files without going through
 * the field tables, so inference trusts no value. */
#pragma once

#include "ops/operator.h"
#include "ops/operators/support/fields.h"

/* The most codes that may be added up, so that a kernel's 32-bit sum holds them. */
#define MAX_SUMMED_CODES (1 << 23)

bool expect_rank(const Tensor *input, int rank, const char *axes, Error *error);
bool expect_float(const Tensor *input, Error *error);
bool expect_float_or_quantized(const Tensor *input, Error *error);
bool expect_float_or_integer(const Tensor *input, Error *error);
bool expect_image(const Tensor *input, Error *error); /* rank 4, and float or 8-bit */

/* Input `slot`, which must be there with this type; else NULL. `what` names it in the error. */
const Tensor *require_input(const Graph *graph, const Node *node, int slot, const char *what,
                            DType dtype, Error *error);

/* Checks the type and shape of input `slot`, if the node has it. */
bool expect_optional_input(const Graph *graph, const Node *node, int slot, const char *what,
                           DType dtype, const Shape *shape, Error *error);

/* For `return fail_param(error, "kernel", "...", ...)`. */
PRINTF_LIKE(3) void error_set_param(Error *error, const char *name, const char *format, ...);
#define fail_param(error, ...) (error_set_param(error, __VA_ARGS__), false)

/* Fails if the parameter has no value yet. */
bool require_param(int32_t value, const char *name, Error *error);

/* Gives a parameter the value that the weights imply; one that was given must agree. */
bool settle_param(int32_t *value, int32_t implied, const char *name, const Tensor *weights,
                  Error *error);

bool expect_finite(float value, const char *name, Error *error);

/* Checks an axis, and makes it non-negative. */
bool settle_axis(int32_t *axis, int rank, const char *name, Error *error);

/* Checks that a list has an entry for each axis; an empty one is filled with `fallback`. */
bool settle_list(AxisList *list, int rank, int32_t fallback, const char *name, Error *error);

/* Sets a dimension of the output that may have outgrown 32 bits. */
bool set_dimension(Tensor *output, int axis, int64_t size, Error *error);

/* The shape that both broadcast to, as in NumPy; false if there is none. */
bool broadcast_shapes(const Shape *a, const Shape *b, Shape *ret);

Operand weights_operand(const Tensor *first, Shape shape);

/* An `operand` hook for a second input like the first. */
bool twin_operand(const Params *params, const Tensor *first, int slot, Operand *ret, Error *error);
