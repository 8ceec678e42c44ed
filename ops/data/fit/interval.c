#include "ops/data/fit/interval.h"

#include <math.h>

#include "ops/quant.h"

void interval_include(Interval *interval, double value)
{
    if (!isfinite(value))
        return;
    interval->low = MIN(interval->low, value);
    interval->high = MAX(interval->high, value);
}

double interval_peak(Interval interval)
{
    return MAX(-interval.low, interval.high);
}

Interval interval_after(Interval interval, Activation activation)
{
    RealRange bounds = activation_bounds(activation);
    return (Interval){MAX(interval.low, bounds.low), MIN(interval.high, bounds.high)};
}

Interval interval_of_quant(Quant quant, DType dtype)
{
    return (Interval){(double)quant.scale * (dtype_min_code(dtype) - quant.zero_point),
                      (double)quant.scale * (dtype_max_code(dtype) - quant.zero_point)};
}

float bounded_scale(double scale)
{
    return (float)CLAMP(scale, 0x1p-50, 0x1p50);
}

Quant quant_covering(Interval interval, DType dtype, const int32_t *zero_point)
{
    int32_t least = dtype_min_code(dtype), most = dtype_max_code(dtype);
    if (interval.low == interval.high)
        interval.high = 1;
    if (!zero_point) {
        double width = interval.high - interval.low;
        return (Quant){bounded_scale(width / 255),
                       least + (int32_t)(-interval.low / width * 255 + 0.5)};
    }
    double below = *zero_point > least ? interval.low / (least - *zero_point) : 0;
    double above = *zero_point < most ? interval.high / (most - *zero_point) : 0;
    double scale = MAX(below, above);
    return (Quant){bounded_scale(scale > 0 ? scale : interval_peak(interval) / 255), *zero_point};
}

void encode_reals(const float *reals, Tensor *tensor, Quant quant, int64_t first, int64_t count,
                  int64_t stride)
{
    /* A bias leaves half of the accumulator to the products. */
    bool is_bias = tensor->dtype == DTYPE_I32;
    double least = is_bias ? -0x1p30 : dtype_min_code(tensor->dtype);
    double most = is_bias ? 0x1p30 : dtype_max_code(tensor->dtype);
    for (int64_t i = 0, at = first; i < count; i++, at += stride) {
        double steps = isnan(reals[at]) ? 0 : round((double)reals[at] / quant.scale);
        int32_t code = (int32_t)CLAMP(steps + quant.zero_point, least, most);
        if (is_bias)
            ((int32_t *)tensor->data)[at] = code;
        else
            ((uint8_t *)tensor->data)[at] = (uint8_t)code;
    }
}
