/* Strided copies, which carry out everything that only moves elements. */
#pragma once

#include "kernels/recipe.h"

/* Where each logical position of some shape lies in a buffer, in elements. */
typedef struct {
    Argument buffer;
    int32_t offset, strides[MAX_RANK];
} View;

View view_in_order(Argument buffer, const Shape *shape, Layout layout);
View view_of_input(const Site *site, int slot);
View view_of_output(const Site *site);

typedef struct {
    Shape shape;
    DType dtype;
    View from, to;
    bool wide;      /* move up to 16 bytes per work-item where the views allow it */
    Argument table; /* of 256 bytes to translate through, or null */
} Transfer;

void recipe_copy(Recipe *recipe, const Transfer *transfer);

/* The site's first input in logical order: itself, or a copy in scratch slot 0. */
Argument recipe_flatten_input(Recipe *recipe, const Site *site);
