#include "ops/import/import.h"

#include "base/system.h"
#include "ops/import/onnx/onnx.h"
#include "ops/import/tflite/tflite.h"

/* Bounds the time that layers on constants take, for each byte that constants may have. */
#define FOLD_MACS_PER_BYTE 64

static bool read_model(Importer *importer, const void *bytes, size_t size)
{
    if (size == 0)
        return fail(importer->error, ERROR_SYNTAX, "the model file is empty");
    if (tflite_recognize(bytes, size))
        return tflite_read(importer, bytes, size);
    return onnx_read(importer, bytes, size);
}

static bool finish(Graph *graph, Error *error)
{
    if (graph->input_count == 0 || graph->output_count == 0)
        return fail(error, ERROR_UNSUPPORTED, "the model has no %s with any elements",
                    graph->input_count == 0 ? "input" : "output");
    /* An 8-bit input that no layer reads has not been given a scale. */
    for (int i = 0; i < graph->input_count; i++) {
        Tensor *input = &graph->tensors[graph->inputs[i]];
        if (dtype_is_quantized(input->dtype) && input->quant.scale == 0)
            input->quant.scale = 1;
    }
    if (graph_check_quantization(graph, error))
        return true;
    error->pointer[0] = '\0'; /* it names a field of an operator job */
    return false;
}

/* A fixed batch may be hidden in a constant shape, which then no longer fits its layer. */
static void blame_batch(const Importer *importer, Error *error)
{
    if (importer->own_batch == 0 || error->kind != ERROR_INVALID || error->pointer[0])
        return;
    error_prefix(error, "the model is built for a batch of %d, and fails with %d",
                 importer->own_batch, importer->new_batch);
    error_nest(error, "/batch");
}

bool import_model(const void *bytes, size_t size, const ImportOptions *options, Graph **ret,
                  Error *error)
{
    Importer importer = {.graph = graph_new(LAYOUT_NHWC), .options = *options, .error = error};
    importer.options.max_constant_bytes = options->max_constant_bytes ?: usable_memory_bytes() / 2;
    importer.fold_macs_left =
        FOLD_MACS_PER_BYTE * (int64_t)MIN(importer.options.max_constant_bytes, UINT64_C(1) << 30);
    bool imported = read_model(&importer, bytes, size) && finish(importer.graph, error);
    if (imported)
        *ret = TAKE(importer.graph);
    else
        blame_batch(&importer, error);
    importer_done(&importer);
    return imported;
}
