/* The generated text in front of a kernel: how it reaches its operands, and what is fused into it.
 *
 * A kernel takes OPERAND_PARAMETERS after its own, and sees each operand as an array of four
 * coordinates. It calls load_NAME(i0, i1, i2, i3, count) and store_output(values, i0, i1, i2, i3,
 * count). Those hide the operand's type, view and storage, and apply the step's head and tail.
 * Sizes, strides and parameters are arguments and not text, so that one program serves many layers.
 */
#pragma once

#include "base/buffer.h"
#include "kernels/cl/shared/arguments.h"
#include "kernels/recipe/recipe.h"

/* Elements in a buffer or an image. */
typedef struct {
    Argument buffer;
    DType dtype;
    View view;
} Place;

Place place_of(const Site *site, int tensor); /* which must be stored */

/* The image that a stored constant can be copied to, if any, and its place in that copy. */
Image2d constant_image(const Site *site, int tensor);
Place place_in_image(const Site *site, Place constant);

#define COORDINATES 4

/* How a kernel counts an operand's elements: in row-major order, by four coordinates. */
typedef struct {
    int32_t sizes[COORDINATES]; /* 0 for a coordinate that is always 0 */
    int width;                  /* neighbours along the last coordinate in one access */

    /* An access may start anywhere, and has only `count` elements. Otherwise it starts at a
     * multiple of `width`, and `count` is ignored. */
    bool ragged;

    /* If set, the operand has this shape, and is broadcast or permuted before it is counted. */
    const Shape *shape, *wider;
    const AxisList *order;
} Frame;

/* Starts zeroed, and ends in launch_prelude. */
typedef struct {
    Buffer text, parameters;
    Argument *pointers;
    int pointer_count;
    int32_t *numbers;
    int number_count;
} Prelude;

/* Defines load_NAME, HAS_NAME, the pointer NAME_at(i0, i1, i2, i3), and RAW_NAME: whether an access
 * is one aligned vector at that pointer. An image has IMAGE_NAME, and no pointer. */
void prelude_load(Prelude *prelude, const char *name, const Place *place, const Frame *frame);

/* Defines load_input for the root's first input. With a head, RAW_input is 0 and there is no
 * pointer. A head that is an RMS norm is left to the kernel: load_input gives the norm's input, and
 * load_gains its weights. */
void prelude_input(Prelude *prelude, const Site *site, const Frame *frame);

/* Defines store_output, for the root's results. `clamped` says that the kernel applies site_bounds.
 * In a step with no root the values are ignored. With a twin they are twice as wide: the root's,
 * and then the twin's. */
void prelude_output(Prelude *prelude, const Site *site, const Frame *frame, bool clamped);

/* Defines store_output with no tail. */
void prelude_store(Prelude *prelude, const Place *place, const Frame *frame);

/* For a kernel with several roots: the statements that apply one's tail to `value` in place, which
 * are equal for two tails that do the same. The caller frees them. NULL if there is nothing to do.
 */
char *prelude_tail(Prelude *prelude, const Site *site, const Frame *frame);

/* Gives the launch the text and, as its next arguments, the operands. */
void launch_prelude(Launch *launch, Prelude *prelude);

Divisor divisor_of(int64_t divisor);

/* The rest is shared by the generator's files. */

/* A short piece of OpenCL C. */
typedef struct {
    char text[40];
} Term;

PRINTF_LIKE(1) Term term(const char *format, ...);

/* Each adds an argument, and returns what the kernel calls it. */
Term prelude_int(Prelude *prelude, int32_t value);
Term prelude_float(Prelude *prelude, float value);
Term prelude_pointer(Prelude *prelude, Argument buffer, DType dtype, bool written);

/* "float4" for the values of a type; f16 is computed as float, and 8-bit codes as int. */
Term value_type(DType dtype, int width);

/* Add to `body` the statement that declares or stores `value`, at the position i0, i1, i2, i3. */
void emit_read(Prelude *prelude, Buffer *body, const char *value, const Place *place,
               const Frame *frame);
void emit_write(Prelude *prelude, Buffer *body, const char *value, const Place *place,
                const Frame *frame);

/* Defines name([value,] i0, i1, i2, i3, count). `value` is that parameter's type, or NULL for none.
 */
void emit_function(Prelude *prelude, const char *name, const char *result, const char *value,
                   const Buffer *body);
