#include "ops/import/lowering/refusals.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* More would not fit in an error. */
#define MAX_CAUSES 200

void refusals_done(Refusals *refusals)
{
    for (int i = 0; i < refusals->count; i++) {
        free(refusals->causes[i].cause);
        free(refusals->causes[i].layers);
    }
    free(refusals->causes);
}

void refusals_add(Refusals *refusals, const char *op, const char *layer, const char *reason)
{
    CLEANUP(free)
    char *cause = reason ? must_format("%.80s (%.200s)", op, reason) : must_format("%.80s", op);
    int index = 0;
    while (index < refusals->count && strcmp(refusals->causes[index].cause, cause) != 0)
        index++;
    if (index == MAX_CAUSES)
        return;
    if (index == refusals->count)
        APPEND(refusals->causes, refusals->count)->cause = TAKE(cause);
    Refusal *refusal = &refusals->causes[index];
    *APPEND(refusal->layers, refusal->layer_count) = layer;
}

bool refusals_absorb(Refusals *refusals, const char *op, const char *layer, Error *error)
{
    if (error->kind != ERROR_UNSUPPORTED)
        return fail_within(error, "layer \"%.200s\" (%s)", layer, op);
    refusals_add(refusals, op, layer, error->detail);
    *error = (Error){0};
    return true;
}

/* Appends to `text`, and says whether it fitted. */
PRINTF_LIKE(3) static bool append(char *text, size_t size, const char *format, ...)
{
    size_t length = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    int added = vsnprintf(text + length, size - length, format, arguments);
    va_end(arguments);
    return (size_t)added < size - length;
}

static bool write_list(const Refusals *refusals, int max_layers, int name_length, char *text,
                       size_t size)
{
    bool fits = true;
    text[0] = '\0';
    for (int i = 0; i < refusals->count && fits; i++) {
        const Refusal *refusal = &refusals->causes[i];
        fits = append(text, size, "%s%s in layer%s", i > 0 ? "; " : "", refusal->cause,
                      refusal->layer_count > 1 ? "s" : "");
        for (int j = 0; j < MIN(refusal->layer_count, max_layers) && fits; j++)
            fits = append(text, size, "%s \"%.*s\"", j > 0 ? "," : "", name_length,
                          refusal->layers[j]);
        if (fits && refusal->layer_count > max_layers)
            fits = append(text, size, " and %d more", refusal->layer_count - max_layers);
    }
    return fits;
}

bool refusals_check(const Refusals *refusals, Error *error)
{
    if (refusals->count == 0)
        return true;
    /* Every operator is named; its layers are, as far as there is room. */
    char text[sizeof error->detail - 400];
    int max_layers = 512;
    while (max_layers > 0 && !write_list(refusals, max_layers, 200, text, sizeof text))
        max_layers /= 2;
    if (max_layers == 0)
        write_list(refusals, 1, 24, text, sizeof text);
    return fail(error, ERROR_UNSUPPORTED, "the model has unsupported operators: %s", text);
}
