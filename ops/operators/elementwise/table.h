/* The element-wise operators. The reference, the kernels, the 8-bit tables, the schema and the
 * tests all come from these rows. Included once for each use, with ROW defined.
 *
 * A row has a name, a summary, and three expressions of the inputs x, y and z and the parameters
 * a and b: the result in C, the result in OpenCL C, and how far a right kernel may be from the
 * result r, in roundings of a float. Members of its Operator follow, where they are not the usual
 * ones: one input of any value, no parameters, and an 8-bit form that takes the nearest code.
 *
 * In OpenCL C the operands are vectors of the type T if all are floats, and otherwise scalars. An
 * error is twice the units in the last place that OpenCL's specification allows, and a little. */
/* clang-format off */
ROW(add, "input + input2, with broadcasting.",
    x + y, "x + y", 2 * fabs(r), ARITHMETIC(add, ADD_CODES), .gain_before = 0.5)
ROW(sub, "input - input2, with broadcasting.",
    x - y, "x - y", 2 * fabs(r), ARITHMETIC(sub, SUB_CODES))
ROW(mul, "input * input2, with broadcasting.",
    x * y, "x * y", 2 * fabs(r), ARITHMETIC(mul, MUL_CODES))
ROW(div, "input / input2, with broadcasting. Float only.",
    quotient(x, y), "x / y", 8 * fabs(r), TWO_INPUTS, .uses = {USE_ANY, USE_NONZERO},
    INTEGERS_TOO(div), FLOATS, .row.opencl_integer = "whole_quotient(x, y)")
ROW(pow, "input to the power of input2, with broadcasting. Float only.",
    pow(x, y), "pow(x, y)", 34 * fabs(r), PLAIN_PAIR, .uses = {USE_POSITIVE, USE_ANY})
ROW(fmod, "The remainder of input / input2, with the sign of input. No 8-bit form.",
    left_over(x, y), "fmod(x, y)", 0, PLAIN_PAIR, .uses = {USE_ANY, USE_NONZERO},
    INTEGERS_TOO(fmod), .row.opencl_integer = "whole_remainder(x, y)")
ROW(mod, "The remainder of input / input2, with the sign of input2. No 8-bit form.",
    left_over(x, y) + (overshoots(left_over(x, y), y) ? y : 0), "floored(T, fmod(x, y), y)",
    2 * fabs(r), PLAIN_PAIR, .uses = {USE_ANY, USE_NONZERO}, INTEGERS_TOO(mod),
    .row.opencl_integer = "floored(T, whole_remainder(x, y), y)")
ROW(squared_difference, "The square of input - input2, with broadcasting. No 8-bit form.",
    (x - y) * (x - y), "(x - y) * (x - y)", 5 * fabs(r), PLAIN_PAIR,
    INTEGERS_TOO(squared_difference))
ROW(maximum, "The larger of input and input2, with broadcasting.",
    x > y ? x : y, "x > y ? x : y", 0, ARITHMETIC(maximum, MAXIMUM_CODES),
    .scale_rule = SCALE_SHARED)
ROW(minimum, "The smaller of input and input2, with broadcasting.",
    x < y ? x : y, "x < y ? x : y", 0, ARITHMETIC(minimum, MINIMUM_CODES),
    .scale_rule = SCALE_SHARED)
ROW(equal, "Whether input = input2, with broadcasting.", x == y, "x == y", 0, COMPARES(equal))
ROW(not_equal, "The opposite of equal.", x != y, "x != y", 0, COMPARES(not_equal))
ROW(less, "Whether input < input2, with broadcasting.", x < y, "x < y", 0, COMPARES(less))
ROW(less_equal, "Whether input <= input2.", x <= y, "x <= y", 0, COMPARES(less_equal))
ROW(greater, "Whether input > input2.", x > y, "x > y", 0, COMPARES(greater))
ROW(greater_equal, "Whether input >= input2.", x >= y, "x >= y", 0, COMPARES(greater_equal))
ROW(and, "Whether both bools are true, or the bits that both integers have.",
    (int64_t)x & (int64_t)y, "x & y", 0, PLAIN_PAIR, LOGIC(and))
ROW(or, "Whether either bool is true, or the bits that either integer has.",
    (int64_t)x | (int64_t)y, "x | y", 0, PLAIN_PAIR, LOGIC(or))
ROW(xor, "Whether two bools differ, or the bits in which two integers do.",
    (int64_t)x ^ (int64_t)y, "x ^ y", 0, PLAIN_PAIR, LOGIC(xor))
ROW(not, "Whether a bool is false.", x == 0, "x == 0", 0, LOGIC(not), .row.tests = true)
ROW(is_nan, "Whether a float is NaN.", x != x, "isnan(x)", 0, FLOATS, .row.tests = true)
ROW(where, "input where the condition is true, and input2 elsewhere, with broadcasting.",
    z != 0 ? x : y, "z ? x : y", 0, FLOATS, INTEGERS_TOO(where), .row.bools = true,
    .min_inputs = 3, .max_inputs = 3, .operand = choice_operand,
    .uses = {USE_ANY, USE_ANY, USE_CONDITION})
ROW(prelu, "Multiplies negative values by the weights, with broadcasting.",
    x >= 0 ? x : x * y, "x >= (T)0 ? x : x * y", 2 * fabs(r), TWO_INPUTS, .fields = NO_FIELDS,
    .operand = slope_operand, .row.pair = &PRELU_CODES, .row.cheap = true, .gain_before = 2)
ROW(relu, "max(x, 0).",
    held(x, a, b), "x < (T)0 ? (T)0 : x", 0, CLAMPS, .row.fixed = {0, INFINITY})
ROW(relu6, "x, held between 0 and 6.",
    held(x, a, b), "held(T, x, 0, 6)", 0, CLAMPS, .row.fixed = {0, 6})
ROW(clip, "x, held between low and high.",
    held(x, a, b), "held(T, x, a, b)", 0, CLAMPS,
    FIELDS(A("low", "The least real value.", "-1e38"),
           B("high", "The greatest real value.", "1e38")),
    EXAMPLE(clip, ",\"params\":{\"low\":-0.5,\"high\":0.5}"))
ROW(leaky_relu, "x, or alpha*x below zero.",
    x >= 0 ? x : a * x, "x >= (T)0 ? x : a * x", 2 * fabs(r),
    FIELDS(A("alpha", "The slope below zero.", "0.01")),
    .row.code = leaky_relu_codes, .row.cheap = true, .gain_before = 2)
ROW(logistic, "The sigmoid, 1 / (1 + exp(-x)).",
    1 / (1 + (float)exp(-x)), "1.0f / (1.0f + exp(-x))", 24 * fabs(r), .row.output_range = {0, 1})
ROW(tanh, "The hyperbolic tangent.",
    tanh(x), "tanh(x)", 16 * fabs(r), .row.output_range = {-1, 1})
ROW(hard_sigmoid, "alpha*x + beta, held between 0 and 1.",
    held((float)(a * x) + (float)b, 0, 1), "held(T, a * x + b, 0, 1)",
    4 * fmin(fabs(a * x) + fabs(b), 1 + 2 * fabs(b)),
    FIELDS(A("alpha", "The slope.", "0.2"), B("beta", "The value at zero.", "0.5")))
ROW(hard_swish, "x * relu6(x + 3) / 6.",
    x * (held(x + 3, 0, 6) / 6), "x * (held(T, x + 3.0f, 0, 6) * (1.0f / 6))", 8 * fabs(r),
    .row.code = hard_swish_codes, .gain_before = 2)
ROW(gelu, "x times the share of a standard normal distribution that lies below x.",
    0.5 * x * erfc(-x * M_SQRT1_2), "0.5f * x * erfc(-x * M_SQRT1_2_F)", (40 + 2 * x * x) * fabs(r),
    .gain_before = 2, .has_many_constants = true)
ROW(gelu_tanh, "GELU as x/2 * (1 + tanh(sqrt(2/pi) * (x + 0.044715 * x^3))).",
    x / (1 + exp(-x * (1.5957691216057308 + 0.07135481627260025 * x * x))),
    "x / (1.0f + exp(-x * (1.5957691216f + 0.0713548163f * x * x)))",
    (24 + fmin(8 * fabs(x) * (1 + x * x / 20), 1000)) * fabs(r) + 0x1p-100 * fabs(x), .gain_before = 2)
ROW(silu, "x times its sigmoid, also called swish.",
    x / (1 + exp(-x)), "x / (1.0f + exp(-x))", 24 * fabs(r) + 0x1p-100 * fabs(x), .gain_before = 2)
ROW(elu, "x, or alpha * (exp(x) - 1) below zero.",
    x >= 0 ? x : a * expm1(x), "x >= (T)0 ? x : a * expm1(x)", 10 * fabs(r),
    FIELDS(A("alpha", "The size of the lowest value.", "1")))
ROW(softplus, "log(1 + exp(x)).", soft_plus(x), "soft_plus(T, x)", 16 * fabs(r))
ROW(mish, "x * tanh(softplus(x)).",
    x * tanh(soft_plus(x)), "x * tanh(soft_plus(T, x))", 32 * fabs(r) + 0x1p-100 * fabs(x))
ROW(neg, "-x.", -x, "-x", 0, INTEGERS_TOO(neg), .row.cheap = true)
ROW(abs, "The magnitude.",
    x <= 0 ? 0 - x : x, "fabs(x)", 0, INTEGERS_TOO(abs), .row.opencl_integer = "x < 0 ? -x : x")
ROW(sign, "-1, 0 or 1.",
    x > 0 ? 1 : x < 0 ? -1 : x, "x > (T)0 ? (T)1 : x < (T)0 ? (T)-1 : x", 0, INTEGERS_TOO(sign))
ROW(square, "x * x.", x * x, "x * x", 2 * fabs(r), INTEGERS_TOO(square))
ROW(floor, "Rounds down.", floor(x), "floor(x)", 0)
ROW(ceil, "Rounds up.", ceil(x), "ceil(x)", 0)
ROW(round, "Rounds to the nearest whole number, and halves to the even one.", rint(x), "rint(x)", 0)
ROW(erf, "The error function.", erf(x), "erf(x)", 34 * fabs(r), .has_many_constants = true)
ROW(sin, "The sine.", sin(x), "sin(x)", 10 * fabs(r))
ROW(cos, "The cosine.", cos(x), "cos(x)", 10 * fabs(r))
ROW(atan, "The inverse tangent.", atan(x), "atan(x)", 12 * fabs(r))
ROW(asinh, "The inverse hyperbolic sine.", asinh(x), "asinh(x)", 10 * fabs(r))
ROW(exp, "The exponential. Float only.", exp(x), "exp(x)", 16 * fabs(r), FLOATS)
ROW(log, "The natural logarithm. Float only.",
    log(x), "log(x)", 8 * fabs(r), FLOATS, .uses = {USE_POSITIVE})
ROW(expm1, "exp(x) - 1. Float only.", expm1(x), "expm1(x)", 8 * fabs(r), FLOATS)
ROW(log1p, "log(1 + x). Float only.",
    log1p(x), "log1p(x)", 6 * fabs(r), FLOATS, .uses = {USE_POSITIVE})
ROW(sqrt, "The square root. Float only.",
    sqrt(x), "sqrt(x)", 8 * fabs(r), FLOATS, .uses = {USE_POSITIVE})
ROW(rsqrt, "1 / sqrt(x). Float only.",
    1 / sqrt(x), "rsqrt(x)", 6 * fabs(r), FLOATS, .uses = {USE_POSITIVE})
ROW(reciprocal, "1 / x. Float only.",
    1.0 / x, "1.0f / x", 8 * fabs(r), FLOATS, .uses = {USE_NONZERO})
ROW(tan, "The tangent. Float only.", tan(x), "tan(x)", 12 * fabs(r), FLOATS)
ROW(asin, "The inverse sine. Float only.", asin(x), "asin(x)", 10 * fabs(r), FLOATS)
ROW(acos, "The inverse cosine. Float only.", acos(x), "acos(x)", 10 * fabs(r), FLOATS)
ROW(sinh, "The hyperbolic sine. Float only.", sinh(x), "sinh(x)", 10 * fabs(r), FLOATS)
ROW(cosh, "The hyperbolic cosine. Float only.", cosh(x), "cosh(x)", 10 * fabs(r), FLOATS)
ROW(acosh, "The inverse hyperbolic cosine. Float only.",
    acosh(x), "acosh(x)", 10 * fabs(r), FLOATS, .uses = {USE_ABOVE_ONE})
ROW(atanh, "The inverse hyperbolic tangent. Float only.",
    atanh(x), "atanh(x)", 12 * fabs(r), FLOATS)
ROW(cast, "Gives the stored numbers another type. Floats are cut towards zero, and integers wrap.",
    x, "x", 0, INTEGERS_TOO(cast), .fields = CAST_FIELDS, .infer = infer_cast,
    .row.converts = true, .row.casts = true, EXAMPLE(cast, ",\"params\":{\"to\":\"f16\"}"))
ROW(quantize, "Turns floats, or 8-bit codes, into codes of the output's scale.",
    x, "x", 0, .fields = QUANTIZE_FIELDS, .infer = infer_quantize, .row.converts = true,
    .row.code = requantize_codes)
ROW(dequantize, "Turns 8-bit codes into floats.",
    x, "x", 2 * fabs(r), .fields = DEQUANTIZE_FIELDS, .infer = infer_dequantize,
    .row.converts = true, EXAMPLE(dequantize, ",\"dtype\":\"qasymm8\""))
/* clang-format on */
