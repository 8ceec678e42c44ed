/* Decides, from shapes alone, whether a graph fits in memory. */
#include <inttypes.h>

#include "base/system.h"
#include "kernels/plan/backend.h"
#include "kernels/plan/storage.h"

typedef struct {
    uint64_t given;      /* inputs and constants */
    uint64_t kept_twice; /* those of them that unified memory holds a second copy of */
    uint64_t computed;
    uint64_t checking; /* the host's copies while the largest step is verified */
} Needs;

static Needs needs_of(const Graph *graph, bool in_place)
{
    Placement placement = placement_of(graph, in_place);
    Needs needs = {.computed = placement_bytes(&placement)};
    placement_done(&placement);
    for (int i = 0; i < graph->node_count; i++) {
        const Node *node = &graph->nodes[i];
        uint64_t checking = 2 * tensor_bytes(node_output(graph, node));
        for (int slot = 0; slot < node->input_count; slot++) {
            const Tensor *input = node_input(graph, node, slot);
            if (input && input->kind == TENSOR_COMPUTED)
                checking += tensor_bytes(input);
        }
        needs.checking = MAX(needs.checking, checking);
    }
    for (int i = 0; i < graph->tensor_count; i++) {
        const Tensor *tensor = &graph->tensors[i];
        if (tensor->kind == TENSOR_COMPUTED)
            continue;
        uint64_t bytes = tensor_bytes(tensor);
        needs.given += bytes;
        bool is_matrix = tensor->kind == TENSOR_CONSTANT && tensor->shape.rank == 2;
        if (!is_matrix || bytes < SINGLE_COPY_BYTES)
            needs.kept_twice += bytes;
    }
    return needs;
}

uint64_t device_bytes_needed(const Device *device, const Graph *graph)
{
    Needs needs = needs_of(graph, true);
    return needs.given + needs.computed + (device->traits.unified_memory ? needs.kept_twice : 0);
}

static bool check_device(const Device *device, const Graph *graph, Error *error)
{
    const char *id = json_get_string(device->description, "id");
    for (int i = 0; i < graph->tensor_count; i++) {
        const Tensor *tensor = &graph->tensors[i];
        if (tensor_bytes(tensor) > device->traits.max_allocation)
            return fail(error, ERROR_TOO_LARGE,
                        "tensor %s %s is too large for device %s: it needs %" PRIu64
                        " bytes, and the device allocates at most %" PRIu64,
                        tensor->name, shape_text(&tensor->shape).text, id, tensor_bytes(tensor),
                        device->traits.max_allocation);
    }
    uint64_t needed = device_bytes_needed(device, graph);
    return needed <= device->memory_budget ||
           fail(error, ERROR_TOO_LARGE,
                "the job is too large for device %s: it needs %" PRIu64
                " bytes, and the memory budget is %" PRIu64,
                id, needed, device->memory_budget);
}

bool plan_check_fit(const Device *device, const Graph *graph, Error *error)
{
    if (device && !check_device(device, graph, error))
        return false;
    Needs needs = needs_of(graph, device != NULL);
    uint64_t needed = needs.checking;
    if (!device)
        needed += needs.given + needs.computed;
    else
        needed += device->traits.unified_memory ? device_bytes_needed(device, graph) : needs.given;
    return needed <= usable_memory_bytes() ||
           fail(error, ERROR_TOO_LARGE,
                "the job is too large for this host: with its verification it needs %" PRIu64
                " bytes, and %" PRIu64 " can be used",
                needed, usable_memory_bytes());
}
