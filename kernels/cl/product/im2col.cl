/* Writes each output pixel's window as one row of a matrix, a chunk per work-item. If PLANAR, the
 * matrix is stored by columns, like an image with a channel for each. */
#include "rows.cl"

__kernel void im2col(Window w, __global Stored *restrict matrix, OPERAND_PARAMETERS)
{
    Extent extent = extent_of(w, w.in_c / w.groups, 0);
    int chunk = get_global_id(PLANAR), row = get_global_id(1 - PLANAR), group = get_global_id(2);
    if (chunk * DEPTH >= extent.words || row >= extent.rows || group >= w.groups)
        return;
    int tap = chunk / extent.chunks_per_tap, ky = tap / w.kernel_w, kx = tap - ky * w.kernel_w;
    Chunk words = {load_chunk(row_at(row, group, w, extent), ky * w.dilation_h, kx * w.dilation_w,
                              chunk - tap * extent.chunks_per_tap, w, extent, OPERAND_ARGUMENTS)};

    int length = extent.words * WORD_CHANNELS, first = group * length + chunk * CHUNK_CHANNELS;
#if PLANAR
    int pixels = w.out_h * w.out_w, n = row / pixels;
    int index = (n * w.groups * length + first) * pixels + row - n * pixels;
    UNROLL for (int i = 0; i < CHUNK_CHANNELS; i++)
    {
#if QUANTIZED
        matrix[index + i * pixels] = words.word[i / 4] >> (i % 4 * 8);
#else
        STORE(STORED, 1, words.word[i], matrix + index + i * pixels);
#endif
    }
#elif QUANTIZED
    *(__global ChunkWords *)(matrix + row * w.groups * length + first) = words.all;
#else
    STORE(STORED, DEPTH, words.all, matrix + row * w.groups * length + first);
#endif
}
