/* Block-quantized weights, for the readers that need their floats. */
#include "ops/import/lowering/formula.h"

static Value floats_of(Formula *f, const BlockWeights *weights, int32_t terms)
{
    int32_t rows = weights->scales.shape.dims[0], blocks = weights->scales.shape.dims[1];
    DType dtype = weights->scales.dtype;
    Value codes = unsqueezed(f, cast_to(f, weights->codes, DTYPE_I32), 2);
    if (weights->bits == 4)
        codes =
            joined(f, with_number(f, &op_and, codes, 15), with_number(f, &op_div, codes, 16), 2);
    codes = reshaped(f, cast_to(f, codes, dtype), (Shape){3, {rows, blocks, weights->block}});
    Value zero = weights->zero_points.name
                     ? unsqueezed(f, cast_to(f, weights->zero_points, dtype), 2)
                     : number(f, dtype, 1 << (weights->bits - 1));
    Value reals =
        binary(f, &op_mul, binary(f, &op_sub, codes, zero), unsqueezed(f, weights->scales, 2));
    int32_t padded = (int32_t)shape_span(&reals.shape, 1, reals.shape.rank);
    return part_of(f, reshaped(f, reals, (Shape){2, {rows, padded}}), 1, 0, terms);
}

bool lower_unpack(Importer *importer, const Value *x, Value *ret)
{
    Formula f = {importer};
    if (!x->blocks)
        return formula_end(&f, *x, ret);
    bool by_rows = value_is_dense(x);
    Value floats = floats_of(&f, x->blocks, x->shape.dims[by_rows]);
    return formula_end(&f, by_rows ? floats : permuted(&f, floats, (AxisList){2, {1, 0}}), ret);
}

bool lower_packed_rows(Importer *importer, const Value *x, const Value *rows, Value *ret)
{
    Formula f = {importer};
    BlockWeights chosen = *x->blocks;
    Value list = reshaped(&f, *rows, (Shape){1, {(int32_t)shape_elements(&rows->shape)}});
    chosen.codes = gathered(&f, chosen.codes, list, 0);
    chosen.scales = gathered(&f, chosen.scales, list, 0);
    if (chosen.zero_points.name)
        chosen.zero_points = gathered(&f, chosen.zero_points, list, 0);
    return formula_end(&f, floats_of(&f, &chosen, x->shape.dims[1]), ret);
}
