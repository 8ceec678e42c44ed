#include <string.h>

#include "formats/job/job.h"
#include "formats/job/mapped_file.h"
#include "ops/import/import.h"
#include "ops/passes/passes.h"
#include "tests/fuzz/fuzz.h"

#define MAX_CONSTANT_BYTES (1 << 20)
#define MAX_WORK 200000

void check_error(const Error *error)
{
    CLEANUP(json_decref) json_t *text = json_string(error->detail);
    if (error->kind == ERROR_NONE || error->kind == ERROR_INTERNAL || !error->detail[0] || !text)
        abort();
}

bool is_small(const Graph *graph)
{
    uint64_t total = 0;
    for (int i = 0; i < graph->tensor_count; i++)
        total += tensor_bytes(&graph->tensors[i]);
    /* Pooling and normalization count no multiply-accumulates, but visit a window. */
    for (int i = 0; i < graph->node_count && total <= MAX_WORK; i++) {
        const Node *node = &graph->nodes[i];
        Size2 kernel = node->params.window.kernel;
        int64_t window = node->op == &op_lrn ? node->params.lrn.window
                         : node->op->kind == KIND_WINDOW
                             ? MIN((int64_t)kernel.h * kernel.w, MAX_WORK)
                             : 0;
        total += window * shape_elements(&node_output(graph, &graph->nodes[i])->shape) / 16;
    }
    return total <= MAX_WORK && graph_work(graph).macs <= MAX_WORK;
}

void run_graph(Graph *graph)
{
    Error error = {0};
    CLEANUP(free) void **outputs = must_calloc((size_t)graph->output_count, sizeof *outputs);
    if (!graph_optimize(graph, &error) || !reference_run_graph(graph, 1, NULL, outputs, &error)) {
        check_error(&error);
        return;
    }
    for (int i = 0; i < graph->output_count; i++)
        free(outputs[i]);
}

/* The model stands in for its own data files. */
static bool open_itself(void *context, const char *name, const void **ret_bytes, size_t *ret_size,
                        Error *error)
{
    (void)error;
    if (strchr(name, '/'))
        abort();
    *ret_bytes = ((const MappedFile *)context)->bytes;
    *ret_size = ((const MappedFile *)context)->size;
    return true;
}

void exercise_model(const uint8_t *data, size_t size)
{
    /* The length picks the batch, so that no byte of the file is taken from the model. */
    ImportOptions options = {.batch = size % 8 == 0 ? 2 : 0,
                             .open_data_file = open_itself,
                             .context = &(MappedFile){data, size},
                             .max_constant_bytes = MAX_CONSTANT_BYTES};
    Error error = {0};
    CLEANUP(graph_free) Graph *graph = NULL;
    if (!import_model(data, size, &options, &graph, &error)) {
        check_error(&error);
        return;
    }
    json_decref(graph_json(graph));
    if (!is_small(graph))
        return;
    for (int i = 0; i < graph->input_count; i++) {
        Tensor *input = &graph->tensors[graph->inputs[i]];
        if (!tensor_allocate(input, &error))
            return;
        for (int64_t j = 0; j < shape_elements(&input->shape); j++)
            element_set(input->dtype, input->data, j, (int8_t)data[j % (int64_t)size]);
    }
    run_graph(graph);
}
