/* A convolution as a matrix product: a row for each output pixel, a column for each filter.
 *
 * The sum runs over words. A word is one float channel or four 8-bit ones, so every type shares
 * this code. DEPTH words make a chunk, which is one load; each tap's channels are padded to whole
 * chunks. Weights are packed as [group][column block][word][WEIGHT_BLOCK]; with
 * WEIGHT_IMAGE, each word is a row of an image, and a texel has four columns.
 *
 * POINTWISE: rows are the input's own pixels. */
#if QUANTIZED
#define WORD int
#define WORD_CHANNELS 4
typedef int PackedWord;
#elif HALF_MATH
#define WORD half
#define WORD_CHANNELS 1
typedef half PackedWord;
#else
#define WORD float
#define WORD_CHANNELS 1
typedef Stored PackedWord;
#endif
#define CHUNK_CHANNELS (DEPTH * WORD_CHANNELS)

typedef WORD Word;
typedef WIDE(WORD, V) Words;
typedef WIDE(WORD, DEPTH) ChunkWords;
typedef union {
    ChunkWords all;
    Word word[DEPTH];
} Chunk;

#if F16 && !HALF_MATH
#define load_words(width, pointer) LOAD(half, width, pointer)
#else
#define load_words(width, pointer) (*(__global const WIDE(WORD, width) *)(pointer))
#endif

typedef struct {
    int rows, columns, padded_columns; /* columns and channels are one group's */
    int channels, chunks_per_tap, words;
} Extent;

INLINE Extent extent_of(Window w, int channels, int columns)
{
    Extent extent;
    extent.rows = w.batch * w.out_h * w.out_w;
    extent.columns = columns;
    extent.padded_columns = DIV_UP((uint)columns, WEIGHT_BLOCK) * WEIGHT_BLOCK;
    extent.channels = channels;
    extent.chunks_per_tap = DIV_UP((uint)channels, CHUNK_CHANNELS);
    extent.words = w.kernel_h * w.kernel_w * extent.chunks_per_tap * DEPTH;
    return extent;
}

/* Where a row's window begins, which may be in the padding: x and y, its pixel's index in z, and
 * its first channel in w. Not a struct, since Rusticl 25.0 loses all but the last of an array of
 * returned structs. */
typedef int4 Row;

INLINE Row row_at(int row, int group, Window w, Extent extent)
{
    /* Rows past the end repeat the last, and are not stored. */
    uint pixel = min(row, extent.rows - 1);
    Row at = (Row)(0, 0, pixel, group * extent.channels);
#if !POINTWISE
    uint line = pixel / (uint)w.out_w, n = line / (uint)w.out_h;
    at.y = (line - n * w.out_h) * w.stride_h - w.pad_top;
    at.x = (pixel - line * w.out_w) * w.stride_w - w.pad_left;
    at.z = (n * w.in_h + at.y) * w.in_w + at.x;
#endif
    return at;
}

INLINE Word padding_word(Window w)
{
#if QUANTIZED
    return (w.in_zero & 255) * 0x01010101u;
#else
    return 0;
#endif
}

/* Loads one chunk of a row. Padding reads as the zero point. Channels past the last may do so too,
 * since their weights are zero. */
INLINE ChunkWords load_chunk(Row row, int dy, int dx, int chunk, Window w, Extent extent,
                             OPERAND_PARAMETERS)
{
    int pixel = row.z + dy * w.in_w + dx, channel = row.w + chunk * CHUNK_CHANNELS;
    int count = extent.channels - chunk * CHUNK_CHANNELS;
    bool inside = POINTWISE || is_inside(w, row.y + dy, row.x + dx);
    Word zero = padding_word(w);
#if RAW_input
    return inside ? load_words(DEPTH, input_at(0, 0, pixel, channel)) : (ChunkWords)zero;
#elif QUANTIZED && IMAGE_input
    return inside ? pack_codes(DEPTH, load_input(0, 0, pixel, channel, count)) : (ChunkWords)zero;
#elif QUANTIZED
    Chunk gathered;
    UNROLL for (int i = 0; i < DEPTH; i++)
    {
        gathered.word[i] = 0;
        UNROLL for (int j = 4 * i; j < 4 * i + 4; j++)
            gathered.word[i] |=
                (uint)((inside && j < count ? *input_at(0, 0, pixel, channel + j) : zero) & 255)
                << (8 * (j & 3));
    }
    return gathered.all;
#else
    return inside ? CONVERT_WIDE(WORD, DEPTH, load_input(0, 0, pixel, channel, count))
                  : (ChunkWords)zero;
#endif
}

/* The index of a column's first packed word. Columns past the end repeat the last V, and are not
 * stored. */
INLINE int weight_index(int column, int group, Extent extent)
{
    uint packed = group * extent.padded_columns + min(column, extent.padded_columns - V);
#if WEIGHT_IMAGE
    return packed / 4;
#else
    return packed / WEIGHT_BLOCK * extent.words * WEIGHT_BLOCK + packed % WEIGHT_BLOCK;
#endif
}

/* weight_words gives one word of the V columns that start at a weight_index. */
#if WEIGHT_IMAGE
#define WEIGHTS_PARAMETER __read_only image2d_t weights
INLINE Words weight_words(WEIGHTS_PARAMETER, int index, int word)
{
    TEXELS_OF(VALUE, V) words;
    EACH_TEXEL(i, V) words.texel[i] = FETCH(VALUE, weights, (int2)(index + i, word));
    return CONVERT(WORD, words.all);
}
#else
#define WEIGHTS_PARAMETER __global const PackedWord *restrict weights
#define weight_words(weights, index, word) load_words(V, weights + (index) + (word) * WEIGHT_BLOCK)
#endif
