/* All that a Resize says, and the way to run any of it: one axis at a time. */
#pragma once

#include "ops/import/onnx/reader.h"

typedef enum { METHOD_NEAREST, METHOD_LINEAR, METHOD_CUBIC } Method;

typedef enum {
    GRID_HALF_PIXEL,
    GRID_HALF_PIXEL_SYMMETRIC,
    GRID_PYTORCH_HALF_PIXEL,
    GRID_TF_HALF_PIXEL,
    GRID_ALIGN_CORNERS,
    GRID_ASYMMETRIC,
    GRID_CROP,
} Grid;

typedef struct {
    Method method;
    Grid grid;
    Rounding rounding;
    bool antialias, exclude_outside;
    float cubic_a, extrapolation;

    /* By axis. */
    int64_t sizes[MAX_RANK];
    float zooms[MAX_RANK];                  /* 0 where positions follow from the sizes */
    float starts[MAX_RANK], ends[MAX_RANK]; /* of a crop, from 0 to 1 */
} Resampling;

bool resamples_axis(const Resampling *how, const Shape *input, int axis);
bool resample_axis(Importer *importer, const Resampling *how, const Value *x, int axis, Value *ret);
