/* The arithmetic of a product on packed weights, a piece at a time; see pieces.cl.
 *
 * With DOT, round_rows has made the input 8-bit codes, and `steps` has for each group its step and
 * the sum of its rounded elements. A Term is then a whole piece, and otherwise one of its sides. */
#include "pieces.cl"

#if DOT
#include "dot.cl"
#define TERMS_IN_PIECE 1
#define INPUT_PARAMETERS __global const uchar *restrict codes, __global const float2 *restrict steps,
#define INPUT_ARGUMENTS codes, steps,
typedef float Sum;
#define total_of(sum) (sum)

/* A piece's codes and factors. For weights the factors are the scale and offset, or Q6_K's two
 * scales. For the input they are its group's entry in `steps`. */
typedef struct {
    Words first, second;
    float2 factors;
} Term;

INLINE Term weight_term(Bytes row, uint start, int part)
{
    Side first, second;
    read_side(row, start, 0, &first);
    read_side(row, start, 1, &second);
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
    uint at = row * depth + start;
    return (Term){*(__global const Words *)(codes + at), *(__global const Words *)(codes + at + 16),
                  steps[at / 32]};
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
    int first = dot_run(x.first, w.first, 0);
#if PACKED_Q6_K
    return sum + x.factors.x * (w.factors.x * first + w.factors.y * dot_run(x.second, w.second, 0));
#else
    sum += x.factors.x * w.factors.x * dot_run(x.second, w.second, first);
#if HAS_OFFSET
    sum += x.factors.y * w.factors.y;
#endif
    return sum;
#endif
}

#else
#define TERMS_IN_PIECE 2
#define INPUT_PARAMETERS
#define INPUT_ARGUMENTS
typedef Run Term;
#define weight_term weights_at

INLINE Term input_term(int row, int depth, uint start, int part, OPERAND_PARAMETERS)
{
    return load_input(0, 0, row, start + 16 * part, RUN);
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
