/* The loads and stores of access.cl, for an operand that is an image. IMAGE_at gives an element's
 * place: its index in a row, and that row. A texel is four elements. */
__constant sampler_t NEAREST =
    CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;

/* Splits an element's index in the whole image into its index in a row of `length`, and that row.
 * `factor` and `shift` are for `quotient`. */
INLINE int2 place_in_rows(int index, int length, int factor, int shift)
{
    int row = quotient(index, factor, shift);
    return (int2)(index - row * length, row);
}

INLINE int2 texel_of(int2 place)
{
    return (int2)(place.x >> 2, place.y);
}

#define FETCH_float(image, texel) read_imagef(image, NEAREST, texel)
#define FETCH_half FETCH_float
#define FETCH_uchar(image, texel) as_int4(read_imageui(image, NEAREST, texel))
#define FETCH_char(image, texel) read_imagei(image, NEAREST, texel)
#define FETCH_int FETCH_char
#define FETCH(stored, image, texel) JOIN(FETCH_, stored)(image, texel)

/* Image stores. A driver may round towards zero when it converts to half, so PUT_half rounds to
 * nearest first. */
#define PUT_float(image, texel, x) write_imagef(image, texel, x);
#define PUT_half(image, texel, x)                                                                  \
    {                                                                                              \
        float4 rounded = x;                                                                        \
        ROUND_TO_HALF(4, rounded)                                                                  \
        write_imagef(image, texel, rounded);                                                       \
    }
#define PUT_uchar(image, texel, x) write_imageui(image, texel, as_uint4(x));
#define PUT_char(image, texel, x) write_imagei(image, texel, x);

#define TEXELS_OF(stored, width)                                                                   \
    union {                                                                                        \
        VALUES(stored, width) all;                                                                 \
        VALUES(stored, 4) texel[width / 4];                                                        \
    }
#define EACH_TEXEL(i, width) UNROLL for (int i = 0; i < width / 4; i++)

#define FETCH_ELEMENT(target, stored, image, last)                                                 \
    {                                                                                              \
        int2 place = JOIN(image, _at)(i0, i1, i2, last);                                           \
        VALUES(stored, 4) four = FETCH(stored, image, texel_of(place));                            \
        target = place.x & 2 ? (place.x & 1 ? four.w : four.z) : (place.x & 1 ? four.y : four.x);  \
    }

#define READ_IMAGE_VECTOR(name, stored, width, image, count)                                       \
    TEXELS_OF(stored, width) name##_texels;                                                        \
    EACH_TEXEL(i, width)                                                                           \
    name##_texels.texel[i] =                                                                       \
        FETCH(stored, image, texel_of(JOIN(image, _at)(i0, i1, i2, i3 + 4 * i)));                  \
    VALUES(stored, width) name = name##_texels.all;
#define READ_IMAGE_SPLAT(name, stored, width, image, count)                                        \
    VALUES(stored, width) name;                                                                    \
    FETCH_ELEMENT(name, stored, image, i3)
#define READ_IMAGE_LANES(name, stored, width, image, count)                                        \
    LANES_OF(JOIN(VALUE_, stored), width) name##_lanes = {0};                                      \
    EACH_LANE(i, width, count) FETCH_ELEMENT(name##_lanes.lane[i], stored, image, i3 + i)          \
    VALUES(stored, width) name = name##_lanes.all;

/* Only whole vectors can be stored, since part of a texel cannot be written. */
#define WRITE_IMAGE_VECTOR(name, stored, width, image, count)                                      \
    TEXELS_OF(stored, width) written = {name};                                                     \
    EACH_TEXEL(i, width)                                                                           \
    JOIN(PUT_, stored)(image, texel_of(JOIN(image, _at)(i0, i1, i2, i3 + 4 * i)), written.texel[i])

/* Packs 8-bit codes into `words` 32-bit words, four to each, as a buffer holds them. */
#define pack_codes(words, codes) JOIN(PACK_CODES_, words)((codes) & 255)
#define PACK_CODES_1(bytes) as_int(convert_uchar4(bytes))
#define PACK_CODES_2(bytes) as_int2(convert_uchar8(bytes))
#define PACK_CODES_4(bytes) as_int4(convert_uchar16(bytes))
