/* Both C and OpenCL C, like arguments.h. */
#ifndef KERNEL_WALK_ARGUMENTS_H
#define KERNEL_WALK_ARGUMENTS_H

/* Visits a tensor in its stored order, and says where each element lies in up to two others. */
#define WALK_RANK 6
typedef struct {
    int count, rank;
    int sizes[WALK_RANK], first_strides[WALK_RANK], second_strides[WALK_RANK]; /* innermost first */
} Walk;

#define BINARY_ADD 0
#define BINARY_SUB 1
#define BINARY_MUL 2
#define BINARY_DIV 3
#define BINARY_MAXIMUM 4
#define BINARY_MINIMUM 5
#define BINARY_PRELU 6

#define UNARY_CLIP 0
#define UNARY_LEAKY_RELU 1
#define UNARY_LOGISTIC 2
#define UNARY_TANH 3
#define UNARY_HARD_SIGMOID 4
#define UNARY_HARD_SWISH 5
#define UNARY_EXP 6

#endif
