/* A node that only moves elements (a reshape, slice or concat) can be made free in two ways: its
 * output can be a view of its input, or its input can be written straight to where its output needs
 * it. The second is decided first, from the graph's outputs backwards, since it is the only way for
 * a concat. */
#include "kernels/program/views.h"

/* Kernels load four elements at a time where they can. */
#define USUAL_VECTOR 4

typedef struct {
    Program *program;
    const Graph *graph;
    bool *settled; /* by tensor: where it lies is final */
    /* By tensor: it can be a view that is convenient for all its eventual readers. */
    bool *viewable;
} Placing;

View own_view(const Graph *graph, int tensor)
{
    const Tensor *stored = &graph->tensors[tensor];
    return view_in_layout(&stored->shape, tensor_layout(graph, stored));
}

bool is_convenient(const Graph *graph, int tensor, const View *view)
{
    const Shape *shape = &graph->tensors[tensor].shape;
    View own = own_view(graph, tensor);
    int32_t usual[MAX_RANK], strides[MAX_RANK], others = view->offset, length = 1;
    if (!view_strides(&own, shape, usual) || !view_strides(view, shape, strides))
        return false;
    for (int axis = 0; axis < shape->rank; axis++) {
        if (usual[axis] != 1)
            others |= strides[axis];
        else if (strides[axis] == 1)
            length = shape->dims[axis];
        else
            return false;
    }
    return others % USUAL_VECTOR == 0 || length % USUAL_VECTOR != 0;
}

static const Node *producer_of(const Graph *graph, int tensor)
{
    return graph_producer(graph, tensor) < 0 ? NULL : &graph->nodes[graph_producer(graph, tensor)];
}

static bool stored_alike(const Stored *a, const Stored *b)
{
    return a->home == b->home && view_equal(&a->view, &b->view);
}

/* Where one of a node's inputs belongs, if the node's output is stored at `whole`. */
static bool find_part(const Graph *graph, const Node *node, int slot, Stored whole, Stored *ret)
{
    *ret = whole;
    return node->op->part(graph, node, slot, &ret->view);
}

static bool has_part_at(const Program *program, const Node *node, int slot, Stored whole)
{
    Stored part;
    const Graph *graph = program->graph;
    return same_encoding(node_input(graph, node, slot), node_output(graph, node)) &&
           find_part(graph, node, slot, whole, &part) &&
           stored_alike(&part, &program->stored[node->inputs[slot]]);
}

bool part_is_in_place(const Program *program, const Node *node, int slot)
{
    return has_part_at(program, node, slot, program->stored[node->output]);
}

/* Moves a tensor to `wanted`, if allowed. Kernels can write to any view, but an awkward one is
 * accepted only if the node that asks for it is the tensor's sole reader. */
static bool try_to_place(const Placing *placing, int tensor, Stored wanted)
{
    const Graph *graph = placing->graph;
    const Node *producer = producer_of(graph, tensor);
    if (placing->settled[tensor] ||
        !(graph_sole_reader(graph, tensor) || is_convenient(graph, tensor, &wanted.view)))
        return false;
    Stored part;
    for (int slot = 0; producer->op->part && slot < producer->input_count; slot++)
        if (!find_part(graph, producer, slot, wanted, &part))
            return false;
    placing->program->stored[tensor] = wanted;
    placing->settled[tensor] = placing->settled[wanted.home] = true;
    return true;
}

/* Places the tensor `larger` so that it starts where `first` does and has the same strides. False
 * if that is impossible or awkward. */
static bool extend(const Graph *graph, int first, Stored stored, int larger, Stored *ret)
{
    int32_t strides[MAX_RANK];
    const Shape *shape = &graph->tensors[larger].shape;
    if (!view_strides(&stored.view, &graph->tensors[first].shape, strides) ||
        shape->rank != graph->tensors[first].shape.rank)
        return false;
    *ret = (Stored){stored.home, view_of_strides(shape, strides, stored.view.offset)};
    return is_convenient(graph, larger, &ret->view);
}

/* Makes a concat's output a view of a later concat's, if that one has already placed the same
 * inputs side by side, as in a DenseNet. */
static bool adopt_parts(const Placing *placing, const Node *node)
{
    Program *program = placing->program;
    int first = node->inputs[0];
    Stored whole;
    if (placing->settled[node->output] || program->stored[first].home == first ||
        !extend(placing->graph, first, program->stored[first], node->output, &whole))
        return false;
    for (int slot = 0; slot < node->input_count; slot++)
        if (!has_part_at(program, node, slot, whole))
            return false;
    program->stored[node->output] = whole;
    return placing->settled[node->output] = true;
}

/* If a concat's inputs from `first` on are all the pieces of one tensor, in order (as after a
 * split), stores that whole tensor directly in the concat's output. */
static void place_source_of_pieces(const Placing *placing, const Node *node, int first, Stored part)
{
    const Graph *graph = placing->graph;
    const Node *cut = producer_of(graph, node->inputs[first]);
    Stored source;
    if (!cut || !cut->op->view ||
        !extend(graph, node->inputs[first], part, cut->inputs[0], &source))
        return;
    int64_t missing = shape_elements(&node_input(graph, cut, 0)->shape);
    for (int slot = first; slot < node->input_count && missing > 0; slot++) {
        const Node *piece = producer_of(graph, node->inputs[slot]);
        Stored seen = source;
        if (!piece || !piece->op->view || piece->inputs[0] != cut->inputs[0] ||
            !piece->op->view(graph, piece, &seen.view) ||
            !same_encoding(node_output(graph, piece), node_output(graph, node)) ||
            !find_part(graph, node, slot, placing->program->stored[node->output], &part) ||
            !stored_alike(&seen, &part))
            return;
        missing -= view_elements(&part.view);
    }
    if (missing == 0)
        try_to_place(placing, cut->inputs[0], source);
}

static void place_parts(const Placing *placing, const Node *node)
{
    const Graph *graph = placing->graph;
    for (int slot = 0; slot < node->input_count; slot++) {
        Stored part;
        if (!same_encoding(node_input(graph, node, slot), node_output(graph, node)) ||
            !find_part(graph, node, slot, placing->program->stored[node->output], &part))
            continue;
        place_source_of_pieces(placing, node, slot, part);
        try_to_place(placing, node->inputs[slot], part);
    }
}

static bool is_only_viewed(const Graph *graph, int tensor)
{
    for (int i = graph_producer(graph, tensor) + 1; i <= graph_last_reader(graph, tensor); i++)
        for (int slot = 0; slot < graph->nodes[i].input_count; slot++)
            if (graph->nodes[i].inputs[slot] == tensor && !graph->nodes[i].op->view)
                return false;
    return true;
}

/* Has a node's input written directly in the layout that its output needs. This is skipped if the
 * output can simply be a view of the input: it is not yet placed, and neither it nor a later view
 * of it would be awkward. */
static void place_input(const Placing *placing, const Node *node)
{
    const Graph *graph = placing->graph;
    View forward = own_view(graph, node->inputs[0]);
    bool suits_readers =
        placing->viewable[node->output] ||
        ((node->op->only_reshapes || !is_only_viewed(graph, node->output)) &&
         node->op->view(graph, node, &forward) && is_convenient(graph, node->output, &forward));
    if (!placing->settled[node->output] && suits_readers)
        return;
    Stored wanted = placing->program->stored[node->output];
    if (node->op->unview(graph, node, &wanted.view))
        try_to_place(placing, node->inputs[0], wanted);
}

/* Whether reading through this view beats copying. Even an awkward view does, for a kernel that
 * reads each element once, or for pixels with so few channels that kernels load them one by one
 * anyway. */
static bool is_worth_viewing(const Graph *graph, int tensor, const View *view)
{
    const Shape *shape = &graph->tensors[tensor].shape;
    const Node *reader = graph_sole_reader(graph, tensor);
    int32_t strides[MAX_RANK];
    View axes[MAX_RANK];
    if (reader && (reader->op->kind == KIND_ELEMENT_WISE || reader->op->kind == KIND_REDUCTION))
        return view_axes(view, shape, axes);
    return is_convenient(graph, tensor, view) ||
           (last_dimension(shape) < USUAL_VECTOR && view_strides(view, shape, strides));
}

/* Where a node's output would lie as a view of its input. */
static bool view_input(const Program *program, const Node *node, Stored *ret)
{
    *ret = program->stored[node->inputs[0]];
    return node->op->view && node->op->view(program->graph, node, &ret->view);
}

/* Fills in `viewable`. A series of views is judged only by what its final readers see, since no
 * kernel reads an awkward view in the middle. */
static void find_viewable(const Placing *placing)
{
    const Graph *graph = placing->graph;
    const Program *program = placing->program;
    CLEANUP(free) View *views = must_calloc(graph->tensor_count, sizeof *views);
    for (int i = 0; i < graph->tensor_count; i++)
        views[i] = own_view(graph, i);
    for (const Node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        View view = views[node->inputs[0]];
        if (node->op->view && program->stored[node->inputs[0]].home != NO_TENSOR &&
            !placing->settled[node->output] && node->op->view(graph, node, &view)) {
            views[node->output] = view;
            placing->viewable[node->output] = true;
        }
    }
    for (const Node *node = graph->nodes + graph->node_count; node-- > graph->nodes;)
        for (const int *input = node->inputs; input < node->inputs + node->input_count; input++)
            if (*input != NO_TENSOR && placing->viewable[*input])
                placing->viewable[*input] = node->op->view
                                                ? placing->viewable[node->output]
                                                : is_convenient(graph, *input, &views[*input]);
}

void place_tensors(Program *program)
{
    const Graph *graph = program->graph;
    CLEANUP(free) bool *settled = must_calloc(graph->tensor_count, sizeof *settled);
    CLEANUP(free) bool *viewable = must_calloc(graph->tensor_count, sizeof *viewable);
    Placing placing = {program, graph, settled, viewable};
    for (int i = 0; i < graph->tensor_count; i++)
        settled[i] = graph->tensors[i].kind != TENSOR_COMPUTED || graph_is_output(graph, i) ||
                     graph->tensors[i].is_state || graph->tensors[i].is_update;
    find_viewable(&placing);

    for (Step *step = program->steps + program->step_count; step-- > program->steps;) {
        const Node *root = &graph->nodes[step->root];
        if (root->op->part && !adopt_parts(&placing, root))
            place_parts(&placing, root);
        else if (root->op->unview)
            place_input(&placing, root);
    }
    for (Step *step = program->steps; step < program->steps + program->step_count; step++) {
        const Node *root = &graph->nodes[step->root];
        Stored seen;
        if (!settled[root->output] && view_input(program, root, &seen) &&
            (is_worth_viewing(graph, root->output, &seen.view) ||
             (viewable[root->output] && is_only_viewed(graph, root->output))))
            program->stored[root->output] = seen;
    }
}

void mark_views(Program *program)
{
    for (Step *step = program->steps; step < program->steps + program->step_count; step++) {
        const Node *root = &program->graph->nodes[step->root];
        Stored seen;
        step->is_view = root->op->part || (view_input(program, root, &seen) &&
                                           stored_alike(&seen, &program->stored[root->output]));
        for (int slot = 0; root->op->part && slot < root->input_count; slot++)
            step->is_view &= part_is_in_place(program, root, slot);
    }
}
