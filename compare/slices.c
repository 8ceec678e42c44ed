#include "compare/slices.h"

#include <float.h>
#include <math.h>
#include <nettle/base64.h>
#include <string.h>

#define SLICES_PER_RESULT 512
#define FEWEST_SLICES 8 /* of one output */

#define NUMBER_BYTES 3
#define SLICE_BYTES ((size_t)STAT_COUNT * NUMBER_BYTES)
#define SLICE_CHARACTERS BASE64_ENCODE_RAW_LENGTH(SLICE_BYTES)

typedef struct {
    double min, max, squares, signed_sum;
    int64_t count;
} Sums;

/* One axis, and where on it the walk through the values is. */
typedef struct {
    int64_t size, count;
    int64_t position, slice, next_start;
    Sums sums[MAX_SLICES];
} Cut;

/* Divides `left` slices among the axes, shortest first. A short axis gets one slice per position if
 * that leaves some for the others, because its positions tend to mean different things, such as a
 * box's coordinates and its score. */
static void share_slices(Cut *cuts, int rank, int64_t left)
{
    for (int waiting = rank; waiting > 0; waiting--) {
        Cut *shortest = cuts;
        for (int axis = 0; axis < rank; axis++)
            if (!cuts[axis].count && (shortest->count || cuts[axis].size < shortest->size))
                shortest = &cuts[axis];
        bool fits = shortest->size <= (waiting > 1 ? left * 15 / 16 : left);
        shortest->count = MAX(fits ? shortest->size : left / waiting, 1);
        left -= shortest->size > 1 ? shortest->count : 0;
    }
}

/* Moves to the next position along the axis, and returns whether it wrapped round to the start. */
static bool advance(Cut *cut)
{
    if (++cut->position < cut->next_start)
        return false;
    bool wraps = cut->position == cut->size;
    cut->position = wraps ? 0 : cut->position;
    cut->slice = wraps ? 0 : cut->slice + 1;
    cut->next_start = slice_start(cut->slice + 1, cut->count, cut->size);
    return wraps;
}

static void add_value(Sums *sums, double value, double with_sign)
{
    sums->min = sums->count ? MIN(sums->min, value) : value;
    sums->max = sums->count ? MAX(sums->max, value) : value;
    sums->squares += value * value;
    sums->signed_sum += with_sign;
    sums->count++;
}

static void pack_number(double value, uint8_t *ret_bytes)
{
    float single = (float)CLAMP(value, -FLT_MAX, FLT_MAX);
    uint32_t bits;
    memcpy(&bits, &single, sizeof bits);
    for (int i = 0; i < NUMBER_BYTES; i++)
        ret_bytes[i] = (uint8_t)(bits >> (24 - 8 * i));
}

static double unpack_number(const uint8_t *bytes)
{
    uint32_t bits = 0;
    for (int i = 0; i < NUMBER_BYTES; i++)
        bits |= (uint32_t)bytes[i] << (24 - 8 * i);
    float single;
    memcpy(&single, &bits, sizeof single);
    return single;
}

static json_t *cut_json(const Cut *cut, int shown_axis)
{
    char text[MAX_SLICES * SLICE_CHARACTERS + 1] = "";
    for (int64_t i = 0; i < cut->count; i++) {
        const Sums *sums = &cut->sums[i];
        double count = (double)MAX(sums->count, 1);
        Slice slice = {
            {sums->min, sums->max, sqrt(sums->squares / count), sums->signed_sum / sqrt(count)}};
        uint8_t bytes[SLICE_BYTES];
        for (size_t which = 0; which < STAT_COUNT; which++)
            pack_number(slice.of[which], bytes + which * NUMBER_BYTES);
        base64_encode_raw(text + i * SLICE_CHARACTERS, SLICE_BYTES, bytes);
    }
    return json_pack("{s:i, s:I, s:s}", "axis", shown_axis, "size", (json_int_t)cut->size, "values",
                     text);
}

json_t *slices_summarize(const SlicedValues *values, int output_count)
{
    int rank = MAX(values->rank, 1);
    CLEANUP(free) Cut *cuts = must_calloc(rank, sizeof *cuts);
    int64_t elements = 1, not_finite = 0;
    for (int axis = 0; axis < rank; axis++) {
        cuts[axis].size = values->rank ? values->sizes[axis] : 1;
        elements *= cuts[axis].size;
    }
    share_slices(cuts, rank, CLAMP(SLICES_PER_RESULT / output_count, FEWEST_SLICES, MAX_SLICES));
    for (int axis = 0; axis < rank; axis++)
        cuts[axis].next_start = slice_start(1, cuts[axis].count, cuts[axis].size);

    for (int64_t i = 0; i < elements; i++) {
        double value = values->value_at(values->context, i);
        double with_sign = position_is_negative(i) ? -value : value;
        not_finite += !isfinite(value);
        bool carries = true;
        for (int axis = rank - 1; axis >= 0; axis--) {
            if (isfinite(value))
                add_value(&cuts[axis].sums[cuts[axis].slice], value, with_sign);
            carries = carries && advance(&cuts[axis]);
        }
    }

    json_t *axes = json_array();
    for (int axis = 0; axis < rank; axis++)
        if (cuts[axis].size > 1 || (elements == 1 && axis == 0))
            json_array_append_new(axes, cut_json(&cuts[axis], values->shown_axes[axis]));
    return json_pack("{s:I, s:o}", "not_finite", (json_int_t)not_finite, "axes", axes);
}

size_t slices_read(const json_t *axis, Slice ret[MAX_SLICES])
{
    const char *text = json_get_string(axis, "values");
    size_t length = strlen(text), count = length / SLICE_CHARACTERS;
    double size = json_get_number(axis, "size", 0);
    if (length % SLICE_CHARACTERS || count > MAX_SLICES || size < (double)count || size > INT32_MAX)
        return 0;
    for (size_t i = 0; i < count; i++) {
        struct base64_decode_ctx decoder;
        uint8_t bytes[BASE64_DECODE_LENGTH(SLICE_CHARACTERS)];
        size_t decoded = sizeof bytes;
        base64_decode_init(&decoder);
        if (!base64_decode_update(&decoder, &decoded, bytes, SLICE_CHARACTERS,
                                  text + i * SLICE_CHARACTERS) ||
            decoded != SLICE_BYTES)
            return 0;
        for (size_t which = 0; which < STAT_COUNT; which++) {
            ret[i].of[which] = unpack_number(bytes + which * NUMBER_BYTES);
            if (!isfinite(ret[i].of[which]))
                return 0;
        }
    }
    return count;
}
