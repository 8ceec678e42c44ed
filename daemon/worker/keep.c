/* Writes the tensors of a job with "keep". */
#include "base/file.h"
#include "daemon/worker/side.h"
#include "ops/import/gguf/decoder.h"

static const char *const ALIASES[] = {"input", "input2", "weights", "bias", "output"};

static const void *tensor_data(const Side *side, int tensor)
{
    const Graph *graph = side_graph(side);
    for (int i = 0; i < graph->output_count; i++)
        if (graph->outputs[i] == tensor)
            return outputs_at(&side->outputs, graph, i);
    return graph->tensors[tensor].data;
}

/* A network's constants would fill the disk, so only those that an alias names are kept. */
static bool is_kept(const Graph *graph, int tensor)
{
    for (size_t i = 0; i < COUNT_OF(ALIASES); i++)
        if (job_find_tensor(graph, ALIASES[i]) == tensor)
            return true;
    return graph->tensors[tensor].kind == TENSOR_INPUT || graph_is_output(graph, tensor) ||
           graph->node_count == 1;
}

static bool write_tensor(const Side *side, const Tensor *tensor, const void *data, int index,
                         const char *folder, json_t **ret_entry, Error *error)
{
    const Graph *graph = side_graph(side);
    CLEANUP(free) char *file = must_format("%d.bin", index);
    CLEANUP(free) char *path = must_format("%s/%s", folder, file);
    CLEANUP(free) void *reordered = NULL;
    if (!side_reorder(side, tensor, data, &reordered, error) ||
        !file_replace(path, reordered ? reordered : data, tensor_bytes(tensor), error))
        return false;

    bool has_layout = tensor->shape.rank == 4 && tensor->role == ROLE_ACTIVATION;
    Layout layout = job_tensor_layout(side->job, graph, tensor);
    Shape shape = side_shape(side, tensor);
    *ret_entry = json_pack("{s:s, s:s, s:o, s:s?}", "file", file, "dtype",
                           dtype_name(tensor->dtype), "shape", shape_json(&shape), "layout",
                           has_layout ? choice_name(LAYOUT_CHOICES, layout) : NULL);
    return true;
}

static bool keep_logits(const Side *side, const char *folder, json_t **ret_kept, Error *error)
{
    Tensor logits = {.dtype = DTYPE_F32,
                     .shape = {2, {side->job->llm.generate, decoder_vocabulary(side_graph(side))}}};
    json_t *entry;
    if (!write_tensor(side, &logits, side->generation.logits, 0, folder, &entry, error))
        return false;
    *ret_kept = json_pack("{s:O, s:o}", "logits", entry, "output", entry);
    return true;
}

bool side_keep_tensors(const Side *side, const char *folder, json_t **ret_kept, Error *error)
{
    const Graph *graph = side_graph(side);
    CLEANUP(json_decref) json_t *kept = json_object();
    if (!folder_create(folder, error))
        return false;
    if (job_is_llm(side->job))
        return keep_logits(side, folder, ret_kept, error);
    for (int tensor = 0; tensor < graph->tensor_count; tensor++) {
        if (!tensor_data(side, tensor) || !is_kept(graph, tensor))
            continue;
        CLEANUP(json_decref) json_t *entry = NULL;
        if (!write_tensor(side, &graph->tensors[tensor], tensor_data(side, tensor), tensor, folder,
                          &entry, error))
            return false;
        /* An alias wins over another tensor that happens to have its name. */
        if (!json_object_get(kept, graph->tensors[tensor].name))
            json_object_set(kept, graph->tensors[tensor].name, entry);
        for (size_t i = 0; i < COUNT_OF(ALIASES); i++)
            if (job_find_tensor(graph, ALIASES[i]) == tensor)
                json_object_set(kept, ALIASES[i], entry);
    }
    *ret_kept = TAKE(kept);
    return true;
}
