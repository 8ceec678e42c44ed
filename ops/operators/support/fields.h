/* The field types and table entries that operators share. */
#pragma once

#include "ops/params.h"

/* The most for a kernel, stride, dilation, padding or size along one axis. */
#define MAX_EXTENT (1 << 24)

extern const FieldType field_size2;     /* Size2; 0 counts as not given */
extern const FieldType field_padding;   /* Padding */
extern const FieldType field_axis_list; /* AxisList; an empty one counts as not given */

extern const Choice ACTIVATION_CHOICES[];
extern const Field NO_FIELDS[];

/* The start of a table entry for a member of the same name, in one of the structs of Params. */
/* NOLINTNEXTLINE(bugprone-macro-parentheses): a member's name cannot have them. */
#define PARAM(group, member, type) #member, &field_##type, offsetof(Params, group.member)

/* clang-format off */
#define COUNT_RANGE .min = 1, .max = MAX_ELEMENTS
#define AXIS_RANGE .min = -MAX_RANK, .max = MAX_RANK - 1

#define KERNEL_FIELD {PARAM(window, kernel, size2), "The window's size: a number or [h,w]."}
#define STRIDE_FIELD {PARAM(window, stride, size2), "The step between windows: a number or [h,w].", "1"}
#define DILATION_FIELD \
    {PARAM(window, dilation, size2), "The step between a window's taps: a number or [h,w].", "1"}
#define PAD_FIELD \
    {PARAM(window, pad, padding), "A number, [top,bottom,left,right], \"same\" or \"valid\".", "0"}
#define BIAS_FIELD \
    {"bias", &field_bool, offsetof(Params, bias), "Whether a bias is added.", "true"}
#define ACTIVATION_FIELD \
    {"activation", &field_choice, offsetof(Params, activation), \
     "Clamps the result.", "\"none\"", .choices = ACTIVATION_CHOICES}
/* clang-format on */
