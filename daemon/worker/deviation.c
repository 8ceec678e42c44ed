#include "daemon/worker/deviation.h"

#include <math.h>

#include "ops/data/synthesize.h"
#include "ops/quant.h"

/* A mask's stand-in for infinity is still this large in f16 once a score has been added to it. */
#define MASKED_IN_F16 6e4

static bool both_mean_infinity(double wanted, double found)
{
    return fabs(wanted) >= AS_GOOD_AS_INFINITE && found * copysign(1, wanted) >= MASKED_IN_F16;
}

void deviation_add(Deviation *deviation, Values in_f32, Values in_type, Activation activation)
{
    /* Where the f32 graph has 8-bit values too, such as pixels, they are plain numbers. */
    bool has_codes =
        dtype_is_quantized(in_type.tensor->dtype) && dtype_is_float(in_f32.tensor->dtype);
    Quant quant = has_codes ? in_type.tensor->quant : (Quant){1, 0};
    RealRange bounds = activation_bounds(activation);
    Deviation sum = *deviation;
    for (int64_t i = 0, count = shape_elements(&in_f32.tensor->shape); i < count; i++) {
        double wanted = element_get(in_f32.tensor->dtype, in_f32.data, i);
        double found =
            (element_get(in_type.tensor->dtype, in_type.data, i) - quant.zero_point) * quant.scale;
        if (both_mean_infinity(wanted, found))
            continue;
        sum.not_finite |= !isfinite(wanted) || !isfinite(found);
        wanted = CLAMP(wanted, bounds.low, bounds.high);
        found = CLAMP(found, bounds.low, bounds.high);
        sum.signal += wanted * wanted;
        sum.noise += (found - wanted) * (found - wanted);
        sum.energy += found * found;
        sum.dot += found * wanted;
        sum.max_abs_error = MAX(sum.max_abs_error, fabs(found - wanted));
    }
    *deviation = sum;
}

double deviation_snr_db(const Deviation *deviation)
{
    if (deviation->not_finite)
        return -SNR_LIMIT_DB;
    double snr_db =
        deviation->noise > 0 ? 10 * log10(deviation->signal / deviation->noise) : SNR_LIMIT_DB;
    return CLAMP(snr_db, -SNR_LIMIT_DB, SNR_LIMIT_DB);
}

static double cosine(const Deviation *deviation)
{
    double norms = sqrt(deviation->signal) * sqrt(deviation->energy);
    if (deviation->noise == 0)
        return 1;
    return norms > 0 ? CLAMP(deviation->dot / norms, -1, 1) : 0;
}

json_t *deviation_json(const Deviation *deviation, const char *name)
{
    bool known = !deviation->not_finite;
    json_t *figures = json_pack("{s:o}", "name", json_text(name));
    json_set_number(figures, "snr_db", known ? deviation_snr_db(deviation) : NAN);
    json_set_number(figures, "cosine", known ? cosine(deviation) : NAN);
    json_set_number(figures, "max_abs_error", known ? deviation->max_abs_error : NAN);
    return figures;
}
