/* How a network expects the pixels of a photo to be scaled. */
#pragma once

#include <stdbool.h>

/* value = (pixel - mean) * scale. Both arrays are in R, G, B order, also when `bgr` is set. */
typedef struct {
    float mean[3], scale[3];
    bool bgr;
} Preprocess;

#define PREPROCESS_NONE ((Preprocess){.scale = {1, 1, 1}})
