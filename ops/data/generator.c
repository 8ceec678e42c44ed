#include "ops/data/generator.h"

#include <math.h>

#include "base/parallel.h"
#include "ops/data/synthesize.h"

#define ELEMENTS_PER_THREAD (1 << 18)
#define LARGEST_HALF 65504.0

Stream stream_named(uint64_t seed, const char *name)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325); /* FNV-1a */
    for (const unsigned char *byte = (const unsigned char *)name; *byte; byte++)
        hash = (hash ^ *byte) * UINT64_C(0x100000001b3);
    return (Stream){scramble(hash ^ scramble(seed))};
}

typedef struct {
    Tensor *tensor;
    Stream stream;
    double low, high;
} Filling;

static void fill_floats(void *context, int64_t begin, int64_t end)
{
    const Filling *filling = context;
    Stream stream = filling->stream;
    double low = filling->low, step = (filling->high - low) / 0x1p32;
    bool halves = filling->tensor->dtype == DTYPE_F16;
    void *data = filling->tensor->data;
    for (int64_t i = begin; i < end; i++) {
        float value = (float)(low + step * stream_bits(stream, i));
        if (halves)
            ((uint16_t *)data)[i] = float_to_half(value);
        else
            ((float *)data)[i] = value;
    }
}

static void fill_integers(void *context, int64_t begin, int64_t end)
{
    const Filling *filling = context;
    Stream stream = filling->stream;
    int64_t low = (int64_t)filling->low, count = (int64_t)filling->high - low + 1;
    size_t size = dtype_size(filling->tensor->dtype);
    void *data = filling->tensor->data;
    for (int64_t i = begin; i < end; i++) {
        int64_t value = low + stream_below(stream, i, count);
        if (size == 1)
            ((uint8_t *)data)[i] = (uint8_t)value;
        else if (size == 4)
            ((int32_t *)data)[i] = (int32_t)value;
        else
            ((int64_t *)data)[i] = value;
    }
}

static bool check_range(DType dtype, double low, double high, Error *error)
{
    double least = INT32_MIN, most = INT32_MAX;
    if (dtype_is_quantized(dtype)) {
        least = dtype_min_code(dtype);
        most = dtype_max_code(dtype);
    } else if (dtype == DTYPE_BOOL) {
        least = 0;
        most = 1;
    } else if (dtype_is_float(dtype)) {
        most = dtype == DTYPE_F16 ? LARGEST_HALF : __FLT_MAX__;
        least = -most;
    }
    if (!(low <= high))
        return fail(error, ERROR_INVALID, "the range [%g, %g] must have its lower end first", low,
                    high);
    if (low < least || high > most)
        return fail(error, ERROR_INVALID,
                    "the range [%g, %g] must lie within [%.10g, %.10g] for %s", low, high, least,
                    most, dtype_name(dtype));
    if (!dtype_is_float(dtype) && ceil(low) > floor(high))
        return fail(error, ERROR_INVALID, "the range [%g, %g] holds no whole number, as %s needs",
                    low, high, dtype_name(dtype));
    return true;
}

bool tensor_generate_range(Tensor *tensor, uint64_t seed, double low, double high, Error *error)
{
    if (!check_range(tensor->dtype, low, high, error) || !tensor_allocate(tensor, error))
        return false;

    bool floats = dtype_is_float(tensor->dtype);
    Filling filling = {tensor, stream_named(seed, tensor->name), floats ? low : ceil(low),
                       floats ? high : floor(high)};
    int64_t count = shape_elements(&tensor->shape);
    int threads = count > ELEMENTS_PER_THREAD ? usable_cores() : 1;
    parallel_for(threads, count, floats ? fill_floats : fill_integers, &filling);
    return true;
}
