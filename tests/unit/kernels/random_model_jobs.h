/* Kinds of random job for the operators that imported models add. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

char *random_transpose_conv(uint64_t *random, bool nchw);
char *random_matmul(uint64_t *random, bool nchw);
char *random_binary(uint64_t *random, bool nchw);
char *random_unary(uint64_t *random, bool nchw);
char *random_float_only(uint64_t *random, bool nchw);
char *random_conversion(uint64_t *random, bool nchw);
char *random_mean(uint64_t *random, bool nchw);
char *random_arg_max(uint64_t *random, bool nchw);
char *random_pad(uint64_t *random, bool nchw);
char *random_nearest(uint64_t *random, bool nchw);
char *random_slice(uint64_t *random, bool nchw);
