#include "kernels/program/buffers.h"

#include <limits.h>

/* The smallest free buffer that is large enough, else the largest, which then grows. */
static int pick_buffer(const Buffers *buffers, const int *busy_until, int now, uint64_t bytes,
                       Image2d image)
{
    int best = NO_BUFFER;
    for (int i = 0; i < buffers->count; i++) {
        if (busy_until[i] >= now || buffers->images[i].width != image.width ||
            buffers->images[i].dtype != image.dtype)
            continue;
        uint64_t size = buffers->bytes[i];
        uint64_t best_size = best == NO_BUFFER ? 0 : buffers->bytes[best];
        if (best_size < bytes ? size > best_size : size >= bytes && size < best_size)
            best = i;
    }
    return best;
}

typedef struct {
    const Program *program;
    int *last_use; /* by home */
    int until;
} Lives;

static void keep_alive(void *context, int tensor)
{
    const Lives *lives = context;
    int *last = &lives->last_use[lives->program->stored[tensor].home];
    *last = MAX(*last, lives->until);
}

Buffers buffers_of(const Program *program, const int *horizons)
{
    const Graph *graph = program->graph;
    CLEANUP(free) int *last_use = must_calloc(graph->tensor_count, sizeof(int));
    for (int i = 0; i < program->step_count; i++) {
        Lives lives = {program, last_use, horizons ? horizons[i] : i};
        step_each_input(program, &program->steps[i], keep_alive, &lives);
        keep_alive(&(Lives){program, last_use, i}, program->steps[i].output);
    }
    for (int i = 0; i < graph->output_count; i++)
        keep_alive(&(Lives){program, last_use, INT_MAX}, graph->outputs[i]);

    Buffers buffers = {must_calloc(graph->tensor_count, sizeof(int)),
                       must_calloc(graph->tensor_count, sizeof(uint64_t)),
                       must_calloc(graph->tensor_count, sizeof(Image2d))};
    CLEANUP(free) int *busy_until = must_calloc(graph->tensor_count, sizeof(int));
    for (int i = 0; i < graph->tensor_count; i++) {
        buffers.of_home[i] = graph->tensors[i].is_state ? buffers.count : NO_BUFFER;
        if (graph->tensors[i].is_state) {
            busy_until[buffers.count] = INT_MAX;
            buffers.bytes[buffers.count++] = tensor_bytes(&graph->tensors[i]);
        }
    }
    for (int i = 0; i < program->step_count; i++) {
        int home = program->stored[program->steps[i].output].home;
        if (buffers.of_home[home] != NO_BUFFER || graph->tensors[home].kind != TENSOR_COMPUTED)
            continue;
        Image2d image = program->images[home];
        uint64_t bytes =
            is_image(image) ? image2d_bytes(image) : tensor_bytes(&graph->tensors[home]);
        int buffer = pick_buffer(&buffers, busy_until, i, bytes, image);
        if (buffer == NO_BUFFER)
            buffer = buffers.count++;
        if (bytes > buffers.bytes[buffer]) {
            buffers.bytes[buffer] = bytes;
            buffers.images[buffer] = image;
        }
        busy_until[buffer] = last_use[home];
        buffers.of_home[home] = buffer;
    }
    return buffers;
}

void buffers_done(Buffers *buffers)
{
    free(buffers->of_home);
    free(buffers->bytes);
    free(buffers->images);
    *buffers = (Buffers){0};
}

uint64_t buffers_bytes(const Buffers *buffers)
{
    uint64_t total = 0;
    for (int i = 0; i < buffers->count; i++)
        total += buffers->bytes[i];
    return total;
}
