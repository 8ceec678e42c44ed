/* Rotary position embedding (RoPE). Rows are indexed as [token, head of the cache, head of its
 * group, element], and rotations as [position, cosine or signed sine, element]. */

#define first_position(tokens, context) clamp(load_position(0, 0, 0, 0, 1), 0, (context) - (tokens))

INLINE float rotated(int token, int head, int member, int element, int position, int depth,
                     int interleaved, OPERAND_PARAMETERS)
{
    int middle = depth / 2;
    int partner = interleaved ? element ^ 1 : element < middle ? element + middle : element - middle;
    return load_rows(token, head, member, element, 1) * load_rotations(0, position, 0, element, 1) +
           load_rows(token, head, member, partner, 1) * load_rotations(0, position, 1, element, 1);
}
