#include "ops/operators/support/block_rounding.h"

#include <math.h>

/* Covers the divisions of a device, which OpenCL lets be 2.5 units in the last place off. */
#define DIVISION_ERROR 0x1p-20

/* A kernel takes a group of smaller elements for zeros, since their step has no inverse. */
#define NEGLIGIBLE 1e-30

static void round_group(const double *values, const float *carried, int largest_code, float *moves,
                        float *doubts)
{
    double largest = 0, drift = 0;
    for (int i = 0; i < PACKED_GROUP; i++) {
        largest = MAX(largest, fabs(values[i]));
        drift = MAX(drift, carried ? carried[i] : 0);
    }
    double step = largest / largest_code;
    double step_doubt = (drift + DIVISION_ERROR * largest) / largest_code;
    for (int i = 0; i < PACKED_GROUP; i++) {
        double code = step > 0 ? rint(values[i] / step) : 0, move = code * step - values[i];
        double own = carried ? carried[i] : 0, rescaled = fabs(code) * step_doubt;
        bool keeps_code = fabs(move) + own + rescaled < (step - step_doubt) / 2;
        moves[i] = (float)move;
        doubts[i] = (float)(NEGLIGIBLE +
                            (keeps_code ? rescaled : fabs(move) + own + (step + step_doubt) / 2));
    }
}

void round_in_groups(const Bounding *bounding, float *ret_moves, float *ret_doubts)
{
    const Evaluation *expected = bounding->expected;
    const Tensor *input = node_input(expected->graph, expected->node, INPUT_DATA);
    const float *carried = bounding->carried[INPUT_DATA];
    int largest_code = bounding->summation == SUM_OF_WIDE_CODES ? 127 * 256 : 127;
    for (int64_t at = 0, end = shape_elements(&input->shape); at < end; at += PACKED_GROUP) {
        double values[PACKED_GROUP];
        for (int i = 0; i < PACKED_GROUP; i++)
            values[i] = element_get(input->dtype, expected->inputs[INPUT_DATA], at + i);
        round_group(values, carried ? carried + at : NULL, largest_code, ret_moves + at,
                    ret_doubts + at);
    }
}
