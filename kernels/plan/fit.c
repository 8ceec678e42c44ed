/* Decides, from shapes alone, whether a graph fits in memory. */
#include <inttypes.h>

#include "base/system.h"
#include "kernels/plan/backend.h"
#include "kernels/runtime/storage.h"

typedef struct {
    uint64_t given;      /* inputs and constants */
    uint64_t kept_twice; /* the part of `given` that is in both a host array and a buffer */
    uint64_t mapped;     /* the part of `given` that is mapped from a file */
    uint64_t computed;
    uint64_t checking; /* the host's copies while the largest step is verified */
} Needs;

typedef struct {
    const Graph *graph;
    uint64_t bytes;
} Tally;

static void add_if_computed(void *context, int tensor)
{
    Tally *tally = context;
    const Tensor *input = &tally->graph->tensors[tensor];
    tally->bytes += input->kind == TENSOR_COMPUTED ? tensor_bytes(input) : 0;
}

/* The host memory needed to verify one step: its computed inputs, the device's output, the
 * reference's, and for floats the error bounds. A fused step needs more, for an intermediate node's
 * values and bounds and for the shifted copies that carry its error forward. */
static uint64_t checking_bytes(const Program *program, const Step *step)
{
    const Tensor *output = &program->graph->tensors[step->output];
    uint64_t bounds = dtype_is_float(output->dtype) ? 4 * shape_elements(&output->shape) : 0;
    Tally tally = {program->graph, step->node_count > 1 ? 4 * tensor_bytes(output) + 3 * bounds
                                                        : 2 * tensor_bytes(output) + bounds};
    step_each_input(program, step, add_if_computed, &tally);
    return tally.bytes;
}

static Needs needs_of(const Graph *graph, bool on_device)
{
    Program program = on_device ? program_lower(graph) : program_node_by_node(graph);
    Buffers buffers = buffers_of(&program, NULL);
    Needs needs = {.computed = buffers_bytes(&buffers)};
    for (int i = 0; i < program.step_count; i++)
        needs.checking = MAX(needs.checking, checking_bytes(&program, &program.steps[i]));
    buffers_done(&buffers);
    program_done(&program);
    for (int i = 0; i < graph->tensor_count; i++) {
        const Tensor *tensor = &graph->tensors[i];
        if (tensor->kind == TENSOR_COMPUTED)
            continue;
        uint64_t bytes = tensor_bytes(tensor);
        needs.given += bytes;
        needs.mapped += tensor->data_mapped ? bytes : 0;
        bool is_matrix = tensor->kind == TENSOR_CONSTANT && tensor->shape.rank == 2;
        if (!tensor->data_mapped && (!is_matrix || bytes < SINGLE_COPY_BYTES))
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
        needed += device->traits.unified_memory ? device_bytes_needed(device, graph)
                                                : needs.given - needs.mapped;
    return needed <= usable_memory_bytes() ||
           fail(error, ERROR_TOO_LARGE,
                "the job is too large for this host: with its verification it needs %" PRIu64
                " bytes, and %" PRIu64 " can be used",
                needed, usable_memory_bytes());
}
