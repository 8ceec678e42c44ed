#include "kernels/options.h"

#include <string.h>

#define MAX_PATTERN_BYTES 95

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

static bool names_family(const char *pattern, const char *name)
{
    size_t length = strcspn(pattern, "/");
    return strcspn(name, "/") == length && strncmp(pattern, name, length) == 0;
}

static bool is_list_of_knobs(const char *text)
{
    do {
        size_t digits = *text >= 'a' && *text <= 'z' ? strspn(text + 1, "0123456789") : 0;
        if (digits == 0)
            return false;
        text += 1 + digits;
    } while (*text);
    return true;
}

bool variant_pattern_check(const char *pattern, Error *error)
{
    static const char *const FAMILIES[] = {
#define FAMILY(name) #name,
#include "kernels/families/list.h"
#undef FAMILY
    };
    const char *slash = strchr(pattern, '/');
    if (strlen(pattern) > MAX_PATTERN_BYTES || (slash && !is_list_of_knobs(slash + 1)))
        return fail(error, ERROR_INVALID,
                    "expected a family of kernels, and perhaps its knobs, as in "
                    "conv_direct/m4n8; got \"%.100s\"",
                    pattern);
    for (size_t i = 0; i < COUNT_OF(FAMILIES); i++)
        if (names_family(pattern, FAMILIES[i]))
            return true;
    CLEANUP(free) char *family = must_format("%.*s", (int)strcspn(pattern, "/"), pattern);
    return fail(error, ERROR_INVALID, "there is no family of kernels \"%s\"; did you mean %s?",
                family, nearest_name(family, FAMILIES, COUNT_OF(FAMILIES)));
}

bool variant_pattern_fits(const char *pattern, const char *name)
{
    if (!names_family(pattern, name))
        return false;
    const char *wanted = strchr(pattern, '/'), *knobs = strchrnul(name, '/');
    for (char *next = wanted ? (char *)wanted + 1 : NULL; next && *next;) {
        const char *knob = strchr(knobs, *next);
        if (strtol(next + 1, &next, 10) != (knob ? strtol(knob + 1, NULL, 10) : 0))
            return false;
    }
    return true;
}
