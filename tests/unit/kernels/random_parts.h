/* What random jobs are made of. The macros use a `draw` in scope. */
#pragma once

#include "base/buffer.h"
#include "tests/unit/kernels/random_jobs.h"

#define ANY(low, high) random_between(draw->random, low, high)
#define PICK(type, ...) (((type[]){__VA_ARGS__})[ANY(0, COUNT_OF(((type[]){__VA_ARGS__})) - 1)])

/* Integers and bools, which a job's `dtype` cannot name. */
static inline bool is_whole(DType dtype)
{
    return !(JOB_TYPES >> dtype & 1);
}

/* Kernels take different paths for counts that their vectors divide. */
int channel_count(const Draw *draw);

const char *activation(const Draw *draw);

/* Mostly images. Planes suit vectors now and then, too. */
Shape any_shape(const Draw *draw, int least_rank);

/* Shrinks some of the first `axes` axes to 1, and may drop the first. */
Shape repeated(const Draw *draw, Shape shape, int axes);

/* These are in the layout's order. */
ShapeText as_written(const Draw *draw, Shape shape);
ShapeText image(const Draw *draw, int smallest, int channels);

/* The members of a declaration that give it this type, and values that fill it. */
const char *typed(const Draw *draw, DType dtype);

/* A graph that is being written around a root. Every item in the lists ends with a comma. */
typedef struct {
    Buffer inputs, layers, operands;
} Parts;

/* The root's inputs, in order; `more` has further members of the declaration. The first may get a
 * head, and any may be a transposed or sliced view. */
void add_first(const Draw *draw, Parts *parts, Shape shape, const char *more);
void add_operand(const Draw *draw, Parts *parts, const char *name, Shape shape, const char *more);

/* The jobs below free `params`. */

/* Adds the root, whose output has the type `result`, with any tail and maybe a concat. */
char *finish_job(const Draw *draw, Parts *parts, const char *op, char *params, DType result);

/* The same for a root with one input, and generated weights. */
char *fused_job(const Draw *draw, const char *op, ShapeText input, char *params);

char *operator_job(const char *op, ShapeText input, char *params);
