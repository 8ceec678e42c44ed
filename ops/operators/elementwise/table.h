/* The element-wise operators. The reference, the kernels, the 8-bit tables, the schema and the
 * tests all come from these rows. Included once for each use, with ROW defined.
 *
 * A row has a name, a summary, and three expressions of the inputs x and y and the parameters a
 * and b: the result in C, the result in OpenCL C, and how far a right kernel may be from the result
 * r, in roundings of a float. Members of its Operator follow, where they are not the usual ones:
 * one input of any value, no parameters, and an 8-bit form that takes the nearest code.
 *
 * In OpenCL C the operands are vectors of the type T. The errors allow what its specification does:
 * 2.5 units in the last place for a division, 4 for exp, 5 for tanh and 16 for erfc. */
/* clang-format off */
ROW(add, "input + input2, with broadcasting.",
    x + y, "x + y", 2 * fabs(r), ARITHMETIC(add, ADD_CODES), .gain_before = 0.5)
ROW(sub, "input - input2, with broadcasting.",
    x - y, "x - y", 2 * fabs(r), ARITHMETIC(sub, SUB_CODES))
ROW(mul, "input * input2, with broadcasting.",
    x * y, "x * y", 2 * fabs(r), ARITHMETIC(mul, MUL_CODES))
ROW(div, "input / input2, with broadcasting. Float only.",
    quotient(x, y), "x / y", 8 * fabs(r), TWO_INPUTS, .uses = {USE_ANY, USE_NONZERO},
    .row.integer = integer_div, .row.float_only = true)
ROW(maximum, "The larger of input and input2, with broadcasting.",
    x > y ? x : y, "x > y ? x : y", 0, ARITHMETIC(maximum, MAXIMUM_CODES),
    .scale_rule = SCALE_SHARED)
ROW(minimum, "The smaller of input and input2, with broadcasting.",
    x < y ? x : y, "x < y ? x : y", 0, ARITHMETIC(minimum, MINIMUM_CODES),
    .scale_rule = SCALE_SHARED)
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
    x / 2 * erfc(-x * M_SQRT1_2), "0.5f * x * erfc(-x * M_SQRT1_2_F)", (40 + 2 * x * x) * fabs(r),
    .gain_before = 2)
ROW(exp, "The exponential. Float only.",
    exp(x), "exp(x)", 16 * fabs(r), .row.float_only = true)
ROW(quantize, "Turns floats, or 8-bit codes, into codes of the output's scale.",
    x, "x", 0, .fields = QUANTIZE_FIELDS, .infer = infer_quantize, .row.converts = true,
    .row.code = requantize_codes)
ROW(dequantize, "Turns 8-bit codes into floats.",
    x, "x", 2 * fabs(r), .fields = DEQUANTIZE_FIELDS, .infer = infer_dequantize,
    .row.converts = true, EXAMPLE(dequantize, ",\"dtype\":\"qasymm8\""))
/* clang-format on */
