/* Allocation and scope-bound clean-up.
 *
 * Bookkeeping uses the must_ functions, which end the process when memory runs out: the queue
 * survives that. Anything whose size a user chooses goes through checked_alloc and fails politely.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define CLAMP(value, low, high) MIN(MAX(value, low), high)
#define DIV_UP(value, step) (((value) + (step)-1) / (step))
#define ROUND_UP(value, step) (DIV_UP(value, step) * (step))

/* A status of its own, so that a parent can name the cause. */
#define EXIT_OUT_OF_MEMORY 71

#define RETURNS_NONNULL __attribute__((returns_nonnull))
RETURNS_NONNULL void *must_have(void *memory);
RETURNS_NONNULL void *must_calloc(size_t count, size_t size);
RETURNS_NONNULL void *must_realloc(void *memory, size_t count, size_t size);
RETURNS_NONNULL char *must_strdup(const char *text);
RETURNS_NONNULL PRINTF_LIKE(1) char *must_format(const char *format, ...);

/* Zeroed memory, or NULL with an error that gives the size. Safe where size_t has 32 bits. */
void *checked_alloc(uint64_t bytes, Error *error);

/* Grows `array` by one zeroed element and yields a pointer to it. Older pointers go stale. */
#define APPEND(array, count)                                                                       \
    ((array) = array_grow(array, (size_t)(count), sizeof *(array)), &(array)[(count)++])
RETURNS_NONNULL void *array_grow(void *array, size_t count, size_t size);

/* `DEFINE_CLEANUP(Graph, graph_free)` allows `CLEANUP(graph_free) Graph *graph = NULL;`. */
#define CLEANUP(destructor) __attribute__((cleanup(destructor##_at_exit)))
#define DEFINE_CLEANUP(Type, destructor)                                                           \
    static inline void destructor##_at_exit(__typeof__(Type) **object)                             \
    {                                                                                              \
        if (*object)                                                                               \
            destructor(*object);                                                                   \
    }

static inline void free_at_exit(void *pointer)
{
    free(*(void **)pointer);
}
static inline void close_at_exit(const int *descriptor)
{
    if (*descriptor >= 0)
        close(*descriptor);
}

/* Moves a pointer out of a CLEANUP variable. */
#define TAKE(pointer)                                                                              \
    __extension__({                                                                                \
        __typeof__(pointer) taken_ = (pointer);                                                    \
        (pointer) = NULL;                                                                          \
        taken_;                                                                                    \
    })
