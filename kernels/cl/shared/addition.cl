/* The arithmetic of `add`, alone or fused into a convolution. */
INLINE Values add_values(Values first, Values second, Addition addition)
{
#if QUANTIZED
    Factor a = addition.first, b = addition.second;
    Ints sum = scale_down((first - addition.first_zero) << 20, a.fraction, a.exponent) +
               scale_down((second - addition.second_zero) << 20, b.fraction, b.exponent);
    Factor out = addition.sum;
    return to_code(out.exponent > 0 ? rescale(sum, out.fraction, out.exponent)
                                    : scale_down(sum, out.fraction, out.exponent),
                   addition.bounds);
#else
    return activate(first + addition.second_gain * second, addition.bounds);
#endif
}
