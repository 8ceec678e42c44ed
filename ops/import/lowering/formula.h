/* Writes a formula as nested calls. After a failure the calls do nothing, and formula_end says so.
 */
#pragma once

#include "ops/import/lowering/lower.h"

typedef struct {
    Importer *importer;
    bool failed;
} Formula;

/* For a `lower_` function, less its first and last arguments: STEP(f, lower_cast, &x, DTYPE_F32).
 */
#define STEP(formula, function, ...)                                                               \
    __extension__({                                                                                \
        Value stepped = {.tensor = NO_TENSOR};                                                     \
        (formula)->failed =                                                                        \
            (formula)->failed || !function((formula)->importer, __VA_ARGS__, &stepped);            \
        stepped;                                                                                   \
    })

Value number(Formula *f, DType dtype, double value);
Value unary(Formula *f, const Operator *op, Value x);
Value binary(Formula *f, const Operator *op, Value x, Value y);
Value with_number(Formula *f, const Operator *op, Value x, double y);
Value choose(Formula *f, Value condition, Value x, Value y);
Value cast_to(Formula *f, Value x, DType dtype);
Value reshaped(Formula *f, Value x, Shape shape);
Value reduced(Formula *f, const Operator *op, Value x, unsigned axes); /* they stay, with size 1 */
Value part_of(Formula *f, Value x, int axis, int32_t begin, int32_t count);
Value permuted(Formula *f, Value x, AxisList order);
Value unsqueezed(Formula *f, Value x, int64_t axis);
Value gathered(Formula *f, Value x, Value indices, int axis);
Value filled(Formula *f, DType dtype, Shape shape, double value);
Value multiplied(Formula *f, Value a, Value b); /* of matrices */
Value joined(Formula *f, Value first, Value second, int axis);

/* 0, 1, 2 and so on, as i64, with `trailing` axes of size 1 after them. */
Value counting(Formula *f, int32_t count, int trailing);

/* Fails the formula, unless it has failed already. */
#define FORMULA_FAIL(formula, ...)                                                                 \
    ((formula)->failed = (formula)->failed || !fail((formula)->importer->error, __VA_ARGS__))

bool formula_end(const Formula *f, Value value, Value *ret);
