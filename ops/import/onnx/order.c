/* Files may list their nodes in any order, and may have some that nothing needs. */
#include "ops/import/onnx/reader.h"

typedef enum { DEAD, NEEDED, ENTERED } NodeState;

typedef struct {
    int node;
    size_t next_input;
} Visit;

static void find_needed(const Onnx__GraphProto *graph, NodeFinder *maker, const void *context,
                        NodeState *states)
{
    CLEANUP(free) int *waiting = must_calloc(graph->n_node + 1, sizeof *waiting);
    int count = 0;
    for (size_t i = 0; i < graph->n_output; i++) {
        int node = maker(context, graph->output[i]->name);
        if (node >= 0 && states[node] == DEAD)
            states[waiting[count++] = node] = NEEDED;
    }
    while (count > 0) {
        const Onnx__NodeProto *reader = graph->node[waiting[--count]];
        for (size_t i = 0; i < reader->n_input; i++) {
            int node = maker(context, reader->input[i]);
            if (node >= 0 && states[node] == DEAD)
                states[waiting[count++] = node] = NEEDED;
        }
    }
}

/* A file that is in order stays so. In a cycle, some node comes before one that it reads from. */
int *onnx_order_nodes(const Onnx__GraphProto *graph, NodeFinder *maker, const void *context,
                      int *ret_count)
{
    CLEANUP(free) NodeState *states = must_calloc(graph->n_node + 1, sizeof *states);
    CLEANUP(free) Visit *stack = must_calloc(graph->n_node + 1, sizeof *stack);
    int *order = must_calloc(graph->n_node + 1, sizeof *order);
    find_needed(graph, maker, context, states);
    *ret_count = 0;
    for (int first = 0, depth = 0; first < (int)graph->n_node; first++) {
        for (int next = first; next >= 0 || depth > 0;) {
            if (next >= 0 && states[next] == NEEDED) {
                states[next] = ENTERED;
                stack[depth++] = (Visit){next};
            }
            next = -1;
            Visit *visit = depth > 0 ? &stack[depth - 1] : NULL;
            if (visit && visit->next_input < graph->node[visit->node]->n_input)
                next = maker(context, graph->node[visit->node]->input[visit->next_input++]);
            else if (visit)
                order[(*ret_count)++] = stack[--depth].node;
        }
    }
    return order;
}
