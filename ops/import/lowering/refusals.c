#include "ops/import/lowering/refusals.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* More would not fit in an error. */
#define MAX_CAUSES 200
#define NAMED_LAYERS 3
#define MAX_REASONS_LENGTH 200

void refusals_done(Refusals *refusals)
{
    for (int i = 0; i < refusals->count; i++) {
        free(refusals->causes[i].op);
        free(refusals->causes[i].reasons);
        free(refusals->causes[i].layers);
    }
    free(refusals->causes);
}

void refusals_add(Refusals *refusals, const char *op, const char *layer, const char *reason)
{
    CLEANUP(free) char *name = must_format("%.80s", op);
    int index = 0;
    while (index < refusals->count && strcmp(refusals->causes[index].op, name) != 0)
        index++;
    if (index == MAX_CAUSES)
        return;
    if (index == refusals->count)
        APPEND(refusals->causes, refusals->count)->op = TAKE(name);
    Refusal *refusal = &refusals->causes[index];
    const char *known = refusal->reasons ?: "";
    if (reason && strlen(known) < MAX_REASONS_LENGTH && !strstr(known, reason)) {
        CLEANUP(free) char *earlier = refusal->reasons;
        refusal->reasons = must_format("%s%s%.200s", known, earlier ? ", or " : "", reason);
    }
    *APPEND(refusal->layers, refusal->layer_count) = layer;
}

void refusals_postpone(Refusals *refusals, Error *error)
{
    if (refusals->other.kind == ERROR_NONE)
        refusals->other = *error;
    *error = (Error){0};
}

void refusals_absorb(Refusals *refusals, const char *op, const char *layer, Error *error)
{
    if (error->kind == ERROR_UNSUPPORTED) {
        refusals_add(refusals, op, layer, error->detail);
        *error = (Error){0};
        return;
    }
    if (strcmp(op, "input") == 0)
        error_prefix(error, "input \"%.200s\"", layer);
    else
        error_prefix(error, "layer \"%.200s\" (%s)", layer, op);
    refusals_postpone(refusals, error);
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
        fits = append(text, size, "%s%s", i > 0 ? "; " : "", refusal->op) &&
               (!refusal->reasons ||
                append(text, size, " (%.*s)", 2 * name_length, refusal->reasons)) &&
               append(text, size, " in %d layer%s", refusal->layer_count,
                      refusal->layer_count > 1 ? "s" : "");
        for (int j = 0; j < MIN(refusal->layer_count, max_layers) && fits; j++)
            fits = append(text, size, "%s \"%.*s\"", j > 0 ? "," : ":", name_length,
                          refusal->layers[j]);
        if (fits && max_layers > 0 && refusal->layer_count > max_layers)
            fits = append(text, size, " and %d more", refusal->layer_count - max_layers);
    }
    return fits;
}

bool refusals_check(const Refusals *refusals, Error *error)
{
    const Error *other = &refusals->other;
    if (refusals->count == 0 && other->kind != ERROR_NONE)
        *error = *other;
    if (refusals->count == 0)
        return other->kind == ERROR_NONE;
    /* Every operator is named; its first layers are, as far as there is room. */
    char text[sizeof error->detail - 800];
    if (!write_list(refusals, NAMED_LAYERS, 200, text, sizeof text) &&
        !write_list(refusals, 1, 40, text, sizeof text))
        write_list(refusals, 0, 10, text, sizeof text);
    return fail(error, ERROR_UNSUPPORTED, "the model has unsupported operators: %s%s%.380s", text,
                other->kind == ERROR_NONE ? "" : ". Also, ", other->detail);
}
