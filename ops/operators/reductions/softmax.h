/* The table behind the 8-bit softmax. */
#pragma once

#include <stdint.h>

/* The fixed-point exponential of a code that lies 0 to 255 below its row's largest. */
void softmax_exp_table(float beta, float input_scale, int32_t ret_table[256]);
