/* A product's input, rounded as ops/operators/support/block_rounding.h says. `steps` has each group's
 * step, and the sum of its rounded elements. `codes` has each group's two sides, 16 bytes each.
 *
 * A code of two CODE_BYTES is 256 times one signed byte plus another, so it takes two dot products.
 * Sides 2 and 3 are then the low bytes. Such rows are read by teams, whose neighbouring work-items
 * take neighbouring groups, so a row has each side of all its groups together. */
#if CODE_BYTES == 2
#define LARGEST_CODE (127 * 256)
#define side_at(row, groups, group, side) ((4 * (row) + (side)) * (groups) + (group))
#else
#define LARGEST_CODE 127
#define side_at(row, groups, group, side) (2 * ((row) * (groups) + (group)) + (side))
#endif
