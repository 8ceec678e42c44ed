/* The arithmetic of a product on packed weights, a piece at a time; see pieces.cl.
 *
 * With DOT the input is codes (see input_codes.cl). A Term is then a whole piece, and otherwise
 * one of its sides.
 *
 * A step with a twin has two MATRICES. A work-item's COLUMNS sums are then OUTPUTS columns of the
 * root's, followed by the same columns of the twin's. */
#include "pieces.cl"

#define OUTPUTS (COLUMNS / MATRICES)
#define MATRIX_PARAMETERS                                                                          \
    int rows, int columns, int depth, __global const uchar *restrict weights,                      \
        __global const uchar *restrict twin_weights,
#define fetch_column(matrix, column, start, ret)                                                   \
    fetch_piece(MATRICES > 1 && (matrix) ? twin_weights : weights, columns, depth,                 \
                min(column, columns - 1), start, ret)

#if PREPARES
#define PREPARED __local
#include "prepare.cl"
#define INPUT_PARAMETERS PREPARED_PARAMETERS
#define INPUT_ARGUMENTS PREPARED_ARGUMENTS
#elif DOT
#include "input_codes.cl"
#define PREPARED __global
#define INPUT_PARAMETERS __global const uint4 *restrict codes, __global const float2 *restrict steps,
#define INPUT_ARGUMENTS codes, steps,
#else
#define INPUT_PARAMETERS
#define INPUT_ARGUMENTS
#endif

#if DOT
#include "dot.cl"
#define TERMS_IN_PIECE 1
typedef float Sum;
#define total_of(sum) (sum)

/* A piece's codes and factors. For weights the factors are the scale and offset, or Q6_K's two
 * scales. For the input they are its group's entry in `steps`. */
typedef struct {
    Words first, second;
    float2 factors;
#if CODE_BYTES == 2
    Words low_first, low_second;
#endif
} Term;

INLINE Term weight_term(const Piece *piece, uint start, int part)
{
    Side first, second;
    unpack_side(piece, start, 0, &first);
    unpack_side(piece, start, 1, &second);
#if PACKED_Q6_K
    return (Term){first.codes, second.codes, (float2)(first.scale, second.scale)};
#else
    /* The offset multiplies the whole group's input sum, so only the group's first piece includes
     * it. */
    return (Term){first.codes, second.codes, (float2)(first.scale, start % 16 ? 0 : first.offset)};
#endif
}

INLINE Term input_term(int row, int depth, uint start, int part, INPUT_PARAMETERS OPERAND_PARAMETERS)
{
    uint groups = (uint)depth / 32, group = start / 32;
#define run_of(side) ((PREPARED const Words *)(codes + side_at(row, groups, group, side)))[start % 16 / RUN]
#if CODE_BYTES == 2
    return (Term){run_of(0), run_of(1), steps[row * groups + group], run_of(2), run_of(3)};
#else
    return (Term){run_of(0), run_of(1), steps[row * groups + group]};
#endif
}

INLINE int dot_run(Words a, Words b, int sum)
{
    sum = dot_word(a.y, b.y, dot_word(a.x, b.x, sum));
#if WORDS == 4
    sum = dot_word(a.w, b.w, dot_word(a.z, b.z, sum));
#endif
    return sum;
}

INLINE Sum add_product(Sum sum, Term x, Term w)
{
#if PACKED_Q6_K
    int first = dot_run(x.first, w.first, 0), second = dot_run(x.second, w.second, 0);
#if CODE_BYTES == 2
    first = dot_run(x.low_first, w.first, 256 * first);
    second = dot_run(x.low_second, w.second, 256 * second);
#endif
    return sum + x.factors.x * (w.factors.x * first + w.factors.y * second);
#else
    int both = dot_run(x.second, w.second, dot_run(x.first, w.first, 0));
#if CODE_BYTES == 2
    both = dot_run(x.low_second, w.second, dot_run(x.low_first, w.first, 256 * both));
#endif
    sum += x.factors.x * w.factors.x * both;
#if HAS_OFFSET
    sum += x.factors.y * w.factors.y;
#endif
    return sum;
#endif
}

#else
#define TERMS_IN_PIECE 2
typedef Run Term;
#define weight_term weights_of

INLINE Term input_term(int row, int depth, uint start, int part, INPUT_PARAMETERS OPERAND_PARAMETERS)
{
#if PREPARES
    return ((__local const Run *)floats)[(start + 16 * part) / RUN];
#else
    return load_input(0, 0, row, start + 16 * part, RUN);
#endif
}

#if RUN == 16
/* On a CPU the sum stays a vector, and its lanes are added only at the end. */
typedef float8 Sum;

INLINE Sum add_product(Sum sum, Term x, Term w)
{
    sum += x.lo * w.lo;
    return sum + x.hi * w.hi;
}

INLINE float total_of(Sum sum)
{
    float4 folded = sum.lo + sum.hi;
    return folded.x + folded.y + folded.z + folded.w;
}
#else
typedef float Sum;
#define total_of(sum) (sum)
#define add_four(sum, a, b) (sum + a.s0 * b.s0 + a.s1 * b.s1 + a.s2 * b.s2 + a.s3 * b.s3)

INLINE Sum add_product(Sum sum, Term x, Term w)
{
#if RUN == 8
    sum = add_four(sum, x.hi, w.hi);
#endif
    return add_four(sum, x, w);
}
#endif
#endif
