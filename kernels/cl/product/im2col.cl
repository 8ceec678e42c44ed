/* Writes each output pixel's window as one row of a matrix, a chunk per work-item. In NCHW the
 * matrix is stored by columns, like an image with a channel for each. */
#include "operands.cl"

__kernel void im2col(INPUT(input), Window w, OUTPUT(matrix))
{
    Extent extent = extent_of(w, w.in_c / w.groups, 0);
    int chunk = get_global_id(NCHW), row = get_global_id(1 - NCHW), group = get_global_id(2);
    if (chunk * DEPTH >= extent.words || row >= extent.rows || group >= w.groups)
        return;
    int tap = chunk / extent.chunks_per_tap, ky = tap / w.kernel_w, kx = tap - ky * w.kernel_w;
    Chunk words = {load_chunk(input, row_at(row, group, w, extent), ky * w.dilation_h,
                              kx * w.dilation_w, chunk - tap * extent.chunks_per_tap, w, extent)};

    int length = extent.words * WORD_CHANNELS, first = group * length + chunk * CHUNK_CHANNELS;
#if NCHW
    int pixels = w.out_h * w.out_w, n = row / pixels;
    int index = (n * w.groups * length + first) * pixels + row - n * pixels;
    UNROLL for (int i = 0; i < CHUNK_CHANNELS; i++)
    {
#if QUANTIZED
        matrix[index + i * pixels] = words.word[i / 4] >> (i % 4 * 8);
#else
        store_one(matrix, index + i * pixels, words.word[i]);
#endif
    }
#elif QUANTIZED
    *(__global ChunkWords *)(matrix + row * w.groups * length + first) = words.all;
#else
    STORE_WIDE(DEPTH, words.all, matrix + row * w.groups * length + first);
#endif
}
