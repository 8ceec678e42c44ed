#include "kernels/options.h"

const Choice TUNE_CHOICES[] = {
    {"quick", TUNE_QUICK}, {"off", TUNE_OFF}, {"full", TUNE_FULL}, {"plain", TUNE_PLAIN}, {NULL},
};

const Choice CONV_METHOD_CHOICES[] = {
    {"auto", CONV_AUTO},         {"gemm", CONV_GEMM},           {"direct", CONV_DIRECT},
    {"winograd", CONV_WINOGRAD}, {"layerwise", CONV_LAYERWISE}, {NULL},
};

const Choice STORAGE_CHOICES[] = {
    {"auto", STORAGE_AUTO},
    {"buffer", STORAGE_BUFFER},
    {"image", STORAGE_IMAGE},
    {NULL},
};

bool keep_going(const PlanOptions *options, const char *phase, int done, int total, Error *error)
{
    if (options->on_progress)
        options->on_progress(options->context, phase, done, total);
    return cancellation_check(&options->cancellation, error);
}
