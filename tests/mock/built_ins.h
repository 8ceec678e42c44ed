/* What some extensions add to OpenCL C, as plain source for a driver that lacks them. */
#pragma once

#define DOT(name, result, vector, extra, body)                                                     \
    "__attribute__((overloadable)) " result " " name "(" vector " a, " vector " b" extra ")"       \
    "{ " result " dot = a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w; return " body "; }\n"
#define DOTS(name, accumulator, body)                                                              \
    DOT(name, "int", "char4", accumulator(int), body)                                              \
    DOT(name, "uint", "uchar4", accumulator(uint), body)
#define NO_ACCUMULATOR(type) ""
#define ACCUMULATOR(type) ", " #type " sum"

#define PACKED_DOT(name, result, vector)                                                           \
    result " " name "(uint x, uint y) { " vector " a = as_" vector "(x), b = as_" vector "(y);"    \
           "return a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w; }\n"

/* Clang's _Float16 rounds as half does. The kernels paste type names together, so its stand-in gets
 * their macros too. */
#define HALF_ACCESS(n, load, store, space)                                                         \
    "__attribute__((overloadable)) float" n " " load "(size_t i, const " space " Half *p)"         \
    "{ return convert_float" n "(((const " space " Half" n " *)p)[i]); }\n"                        \
    "__attribute__((overloadable)) void " store "(float" n " x, size_t i, " space " Half *p)"      \
    "{ ((" space " Half" n " *)p)[i] = convert_Half" n "(x); }\n"
#define HALVES(n, attribute, convert, load, store)                                                 \
    "typedef _Float16 Half" n " " attribute ";\n#define half" n " Half" n "\n"                     \
    "#define convert_Half" n "(x) " convert "(x, Half" n ")\n"                                     \
    "__attribute__((overloadable)) float" n " convert_float" n "(Half" n " x)"                     \
    "{ return " convert "(x, float" n "); }\n" HALF_ACCESS(n, load, store, "__global")             \
        HALF_ACCESS(n, load, store, "__private")
#define HALF_VECTORS(n)                                                                            \
    HALVES(#n, "__attribute__((ext_vector_type(" #n ")))", "__builtin_convertvector",              \
           "vloada_half" #n, "vstorea_half" #n "_rte")

static const struct {
    const char *extension, *source;
} BUILT_INS[] = {
    {"cl_arm_integer_dot_product_int8",
     "#define cl_arm_integer_dot_product_int8 1\n" DOTS("arm_dot", NO_ACCUMULATOR, "dot")},
    {"cl_arm_integer_dot_product_accumulate_int8",
     "#define cl_arm_integer_dot_product_accumulate_int8 1\n" DOTS("arm_dot_acc", ACCUMULATOR,
                                                                   "sum + dot")},
    {"cl_arm_integer_dot_product_accumulate_saturate_int8",
     "#define cl_arm_integer_dot_product_accumulate_saturate_int8 1\n" DOTS(
         "arm_dot_acc_sat", ACCUMULATOR, "add_sat(sum, dot)")},
    {"cl_khr_integer_dot_product", PACKED_DOT("dot_4x8packed_uu_uint", "uint", "uchar4")
                                       PACKED_DOT("dot_4x8packed_ss_int", "int", "char4")},
    {"cl_khr_fp16", "#define cl_khr_fp16 1\n#define cast_to(x, type) ((type)(x))\n"
                    "#define FETCH_Half FETCH_half\n#define PUT_Half PUT_half\n"
                    "#define BY_Half BY_half\n#define VALUE_Half VALUE_half\n" HALVES(
                        "", "", "cast_to", "vload_half", "vstore_half_rte") HALF_VECTORS(2)
                        HALF_VECTORS(4) HALF_VECTORS(8) HALF_VECTORS(16)},
};
#define BUILT_IN_COUNT (sizeof BUILT_INS / sizeof BUILT_INS[0])
