#include "kernels/plan/placement.h"

#include <limits.h>

static int32_t channels_of(const Tensor *tensor)
{
    return tensor->shape.rank ? tensor->shape.dims[tensor->shape.rank - 1] : 1;
}

bool is_stored_logically(const Graph *graph, const Tensor *tensor)
{
    const int32_t *dims = tensor->shape.dims;
    return tensor_layout(graph, tensor) == LAYOUT_NHWC || dims[AXIS_C] == 1 ||
           (dims[AXIS_H] == 1 && dims[AXIS_W] == 1);
}

static bool reshape_moves_nothing(const Graph *graph, const Node *node)
{
    const Tensor *input = node_input(graph, node, 0);
    return input->kind == TENSOR_COMPUTED && is_stored_logically(graph, input) &&
           is_stored_logically(graph, node_output(graph, node));
}

static bool can_write_into_concat(const Graph *graph, const Node *concat, int slot)
{
    int index = concat->inputs[slot], producer = graph_producer(graph, index);
    const Tensor *part = &graph->tensors[index], *whole = node_output(graph, concat);
    bool same_codes = part->quant.scale == whole->quant.scale &&
                      part->quant.zero_point == whole->quant.zero_point;
    return producer >= 0 && graph->nodes[producer].op == &op_conv2d &&
           concat->params.axis == AXIS_C && graph_reader_count(graph, index) == 1 &&
           !graph_is_output(graph, index) && (same_codes || dtype_is_float(part->dtype));
}

/* `owners` gives, for each tensor, the one whose storage it lives in. */
static void join_in_place(const Graph *graph, Placement *placement, int *owners)
{
    for (int i = 0; i < graph->node_count; i++) {
        const Node *node = &graph->nodes[i];
        if (node->op == &op_reshape && reshape_moves_nothing(graph, node)) {
            owners[node->output] = owners[node->inputs[0]];
            placement->absorbed[i] = true;
        }
        if (node->op != &op_concat)
            continue;
        placement->absorbed[i] = true;
        int32_t first = 0, total = channels_of(node_output(graph, node));
        for (int slot = 0; slot < node->input_count; slot++) {
            if (can_write_into_concat(graph, node, slot)) {
                owners[node->inputs[slot]] = node->output;
                placement->places[node->inputs[slot]] = (Place){NO_BUFFER, first, total};
            } else {
                placement->absorbed[i] = false;
            }
            if (node->params.axis == AXIS_C)
                first += channels_of(node_input(graph, node, slot));
        }
    }
}

/* The smallest free buffer that is large enough, else the largest, which then grows. */
static int pick_buffer(const Placement *placement, const int *busy_until, int now, uint64_t bytes)
{
    int best = NO_BUFFER;
    for (int i = 0; i < placement->buffer_count; i++) {
        if (busy_until[i] >= now)
            continue;
        uint64_t size = placement->buffer_bytes[i];
        uint64_t best_size = best == NO_BUFFER ? 0 : placement->buffer_bytes[best];
        if (best_size < bytes ? size > best_size : size >= bytes && size < best_size)
            best = i;
    }
    return best;
}

static void share_buffers(const Graph *graph, Placement *placement, const int *owners,
                          const int *horizons)
{
    CLEANUP(free) int *last_use = must_calloc(graph->tensor_count, sizeof(int));
    for (int i = 0; i < graph->node_count; i++) {
        const Node *node = &graph->nodes[i];
        last_use[owners[node->output]] = MAX(last_use[owners[node->output]], i);
        for (int slot = 0; slot < node->input_count; slot++)
            if (node->inputs[slot] != NO_TENSOR) {
                int *last = &last_use[owners[node->inputs[slot]]];
                *last = MAX(*last, horizons ? horizons[i] : i);
            }
    }
    for (int i = 0; i < graph->output_count; i++)
        last_use[owners[graph->outputs[i]]] = INT_MAX;

    CLEANUP(free) int *busy_until = must_calloc(graph->node_count, sizeof(int));
    for (int i = 0; i < graph->node_count; i++) {
        int output = graph->nodes[i].output, owner = owners[output];
        if (placement->places[owner].buffer == NO_BUFFER) {
            uint64_t bytes = tensor_bytes(&graph->tensors[owner]);
            int buffer = pick_buffer(placement, busy_until, i, bytes);
            if (buffer == NO_BUFFER)
                buffer = placement->buffer_count++;
            placement->buffer_bytes[buffer] = MAX(placement->buffer_bytes[buffer], bytes);
            busy_until[buffer] = last_use[owner];
            placement->places[owner].buffer = buffer;
        }
        placement->places[output].buffer = placement->places[owner].buffer;
    }
}

static Placement place(const Graph *graph, bool in_place, const int *horizons)
{
    Placement placement = {
        .places = must_calloc(graph->tensor_count, sizeof(Place)),
        .absorbed = must_calloc(graph->node_count, sizeof(bool)),
        .buffer_bytes = must_calloc(graph->node_count, sizeof(uint64_t)),
    };
    CLEANUP(free) int *owners = must_calloc(graph->tensor_count, sizeof(int));
    for (int i = 0; i < graph->tensor_count; i++) {
        owners[i] = i;
        placement.places[i] = (Place){NO_BUFFER, 0, channels_of(&graph->tensors[i])};
    }
    if (in_place)
        join_in_place(graph, &placement, owners);
    share_buffers(graph, &placement, owners, horizons);
    return placement;
}

Placement placement_of(const Graph *graph, bool in_place)
{
    return place(graph, in_place, NULL);
}

Placement placement_holding(const Graph *graph, const int *horizons)
{
    return place(graph, true, horizons);
}

void placement_done(Placement *placement)
{
    free(placement->places);
    free(placement->absorbed);
    free(placement->buffer_bytes);
    *placement = (Placement){0};
}

uint64_t placement_bytes(const Placement *placement)
{
    uint64_t total = 0;
    for (int i = 0; i < placement->buffer_count; i++)
        total += placement->buffer_bytes[i];
    return total;
}

Site site_of(const Traits *device, const Graph *graph, const Placement *placement, int node)
{
    Site site = {device, graph, &graph->nodes[node]};
    site.input = node_input(graph, site.node, 0);
    site.output = node_output(graph, site.node);
    site.layout = tensor_layout(graph, site.input);
    const Place *place = &placement->places[site.node->output];
    site.first_channel = place->first_channel;
    site.total_channels = place->total_channels;
    for (int slot = 0; site.node->op == &op_concat && slot < site.node->input_count; slot++)
        if (placement->places[site.node->inputs[slot]].buffer == place->buffer)
            site.inputs_in_place |= 1u << slot;
    return site;
}
