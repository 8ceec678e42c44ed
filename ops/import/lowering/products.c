/* Matrix products. */
#include "ops/import/lowering/formula.h"

/* Where a row of x is a flattened, transposed image, reorders the weights and not the row. */
static bool match_stored_order(Importer *importer, Value *x, Value *weights)
{
    View row = value_axis(x, 1);
    int count = row.count;
    if (value_is_dense(x) || !value_is_constant(weights) || count >= MAX_RANK)
        return true;
    Shape parts = {.rank = 1 + count};
    AxisList order = {.count = 1 + count};
    for (int i = 0; i < count; i++) {
        int place = 1;
        for (int other = 0; other < count; other++)
            place += row.runs[other].stride > row.runs[i].stride;
        parts.dims[1 + i] = row.runs[i].size;
        order.values[place] = 1 + i;
    }
    Value *matrices[] = {x, weights};
    for (int i = 0; i < 2; i++) {
        Value *matrix = matrices[i];
        Shape shape = matrix->shape;
        parts.dims[0] = shape.dims[0];
        if (!lower_reshape(importer, matrix, &parts, matrix))
            return false;
        *matrix = value_transposed(matrix, &order);
        if (!lower_reshape(importer, matrix, &shape, matrix))
            return false;
    }
    return true;
}

bool lower_fully_connected(Importer *importer, const Value *x, const Value *weights,
                           const Value *bias, const Params *given, Value *ret)
{
    if (x->shape.rank != 2 || weights->shape.rank != 2 ||
        x->shape.dims[1] != weights->shape.dims[1] || shape_elements(&x->shape) == 0)
        return fail(importer->error, ERROR_INVALID, "rows %s do not fit weights %s",
                    shape_text(&x->shape).text, shape_text(&weights->shape).text);
    Value rows = *x, matrix = *weights, offsets;
    if (!match_stored_order(importer, &rows, &matrix))
        return false;
    /* The operator flattens by itself. */
    if (!value_is_constant(&rows) && value_is_dense(&rows)) {
        Value stored = value_of_tensor(importer->graph, rows.tensor);
        if (stored.shape.rank > 1 && stored.shape.dims[0] == rows.shape.dims[0])
            rows = stored;
    }
    matrix.role = ROLE_WEIGHTS;
    if (bias) {
        offsets = *bias;
        offsets.role = ROLE_BIAS;
    }
    Params params = given ? *given : operator_defaults(&op_fully_connected);
    params.matrix.units = matrix.shape.dims[0];
    params.bias = bias != NULL;
    return importer_emit(importer, &op_fully_connected, &params,
                         (const Value *[]){&rows, &matrix, bias ? &offsets : NULL}, 3, ret);
}

static bool multiply_blocks(Importer *importer, const Value *x, const BlockWeights *weights,
                            Value *ret)
{
    Params params = operator_defaults(&op_block_matmul);
    params.matrix.bits = weights->bits;
    params.matrix.block = weights->block;
    Value parts[] = {weights->codes, weights->scales, weights->zero_points};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        parts[i].role = ROLE_WEIGHTS;
    return importer_emit(importer, &op_block_matmul, &params,
                         (const Value *[]){x, parts, parts + 1, parts[2].name ? parts + 2 : NULL},
                         4, ret);
}

/* The graph has no product of integers, nor of empty tensors. */
static bool multiply_by_elements(Importer *importer, const Value *a, const Value *b, DType dtype,
                                 Value *ret)
{
    Formula f = {importer};
    Value terms = binary(&f, &op_mul, unsqueezed(&f, *a, -1), unsqueezed(&f, *b, -3));
    unsigned axis = 1U << MAX(terms.shape.rank - 2, 0);
    return formula_end(
        &f, cast_to(&f, STEP(&f, lower_reduce, &op_reduce_sum, &terms, axis, false), dtype), ret);
}

/* Both have at least two axes. */
static bool multiply_matrices(Importer *importer, const Value *a, const Value *b, bool keeps_sums,
                              Value *ret)
{
    int last = a->shape.rank - 1;
    bool has_weights = value_is_constant(b) && b->shape.rank == 2;
    Params params = operator_defaults(has_weights ? &op_fully_connected : &op_matmul);
    params.keeps_sums = keeps_sums;
    if (a->shape.dims[last] != b->shape.dims[b->shape.rank - 2])
        return fail(importer->error, ERROR_INVALID, "%s cannot be multiplied with %s",
                    shape_text(&a->shape).text, shape_text(&b->shape).text);
    Value transposed = b->blocks ? value_transposed(b, &(AxisList){2, {1, 0}}) : *b;
    if (b->blocks && value_is_dense(&transposed) && !value_is_empty(a))
        return multiply_blocks(importer, a, b->blocks, ret);
    if (b->blocks)
        return lower_unpack(importer, b, &transposed) &&
               multiply_matrices(importer, a, &transposed, keeps_sums, ret);
    if (dtype_is_integer(a->dtype) || value_is_empty(a) || value_is_empty(b))
        return multiply_by_elements(importer, a, b, keeps_sums ? DTYPE_I32 : a->dtype, ret);
    if (!has_weights) {
        int rank = MAX(a->shape.rank, b->shape.rank);
        Value first = value_with_rank(a, rank), second = value_with_rank(b, rank);
        return importer_emit(importer, &op_matmul, &params, (const Value *[]){&first, &second}, 2,
                             ret);
    }
    Shape flat = {2, {(int32_t)shape_span(&a->shape, 0, last), a->shape.dims[last]}};
    Shape result = a->shape;
    result.dims[last] = b->shape.dims[1];
    Value weights = value_transposed(b, &(AxisList){2, {1, 0}}), rows;
    return lower_reshape(importer, a, &flat, &rows) &&
           lower_fully_connected(importer, &rows, &weights, NULL, &params, ret) &&
           lower_reshape(importer, ret, &result, ret);
}

bool lower_matmul(Importer *importer, const Value *a, const Value *b, bool keeps_sums, Value *ret)
{
    if (a->shape.rank == 0 || b->shape.rank == 0)
        return fail(importer->error, ERROR_INVALID, "an operand is a scalar");
    /* A vector is a row on the left and a column on the right, and loses that axis again. */
    bool row = a->shape.rank == 1, column = b->shape.rank == 1;
    Value first, second;
    return lower_unsqueeze(importer, a, (int64_t[]){0}, row, &first) &&
           lower_unsqueeze(importer, b, (int64_t[]){1}, column, &second) &&
           multiply_matrices(importer, &first, &second, keeps_sums, ret) &&
           lower_squeeze(importer, ret, (row + 2U * column) << (ret->shape.rank - 2), ret);
}
