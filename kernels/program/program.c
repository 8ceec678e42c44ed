/* Operator fusion: groups a graph's nodes into steps.
 *
 * Tails (epilogues) come first. Walking the graph backwards, a node joins the group that is its
 * only reader, if it is element-wise or the group has no root yet. A group that ends up with no
 * root then becomes the head (prologue) of its reader, where that pays, and so does an RMS norm. */
#include "kernels/program/program.h"

#include "kernels/program/views.h"

/* The most nodes in one head or tail. Each may add an operand, and a kernel's arguments are
 * limited. */
#define MAX_FUSED_NODES 12

enum { NO_GROUP = -1, SEVERAL_GROUPS = -2, NO_ROOT = -1 };

/* A group is identified by the index of its last node. */
typedef struct {
    const Graph *graph;
    int *group_of; /* by node */
    int *roots;    /* by group */
    bool *paired;  /* by group: its root has a twin */
} Groups;

static bool is_map(const Node *node)
{
    return node->op->kind == KIND_ELEMENT_WISE;
}

static bool has_kernel_of_its_own(const Node *node)
{
    return !is_map(node) && !node->op->view && !node->op->part;
}

static int64_t output_elements(const Graph *graph, int node)
{
    return shape_elements(&node_output(graph, &graph->nodes[node])->shape);
}

/* Whether a node with a kernel can be the group's root, or else that root's twin. */
static bool takes_kernel(Groups *groups, int group, const Node *node)
{
    if (groups->roots[group] == NO_ROOT)
        return true;
    const Node *root = &groups->graph->nodes[groups->roots[group]];
    bool pairs = !groups->paired[group] && node->op == root->op && node->op->is_twin &&
                 node->inputs[0] == root->inputs[0] && node->op->is_twin(node, root);
    groups->paired[group] |= pairs;
    return pairs;
}

static void find_tails(Groups *groups)
{
    const Graph *graph = groups->graph;
    /* By tensor: the group whose element-wise nodes are its only readers so far, or else NO_GROUP
     * or SEVERAL_GROUPS. */
    CLEANUP(free) int *readers = must_calloc(graph->tensor_count, sizeof(int));
    CLEANUP(free) int *sizes = must_calloc(graph->node_count, sizeof(int));
    for (int i = 0; i < graph->tensor_count; i++)
        readers[i] =
            graph_is_output(graph, i) || graph->tensors[i].is_update ? SEVERAL_GROUPS : NO_GROUP;

    for (int i = graph->node_count - 1; i >= 0; i--) {
        const Node *node = &graph->nodes[i];
        int group = readers[node->output];
        bool joins = group >= 0 && output_elements(graph, i) == output_elements(graph, group);
        bool is_inner = is_map(node) || (joins && node->op->only_reshapes);
        if (joins)
            joins = is_inner ? sizes[group]++ < MAX_FUSED_NODES - 1
                             : has_kernel_of_its_own(node) && takes_kernel(groups, group, node);
        is_inner = is_map(node) || (joins && is_inner);
        groups->group_of[i] = group = joins ? group : i;
        groups->roots[i] = NO_ROOT;
        if (!is_inner && groups->roots[group] == NO_ROOT)
            groups->roots[group] = i;
        for (const int *input = node->inputs; input < node->inputs + node->input_count; input++)
            if (*input != NO_TENSOR)
                readers[*input] =
                    is_inner && (readers[*input] == NO_GROUP || readers[*input] == group)
                        ? group
                        : SEVERAL_GROUPS;
    }
}

/* Lists the steps, each at the place of its group's last node. */
static void list_steps(Program *program, const Groups *groups)
{
    const Graph *graph = program->graph;
    program->step_count = 0;
    for (int i = 0; i < graph->node_count; i++) {
        if (groups->group_of[i] != i)
            continue;
        int root = groups->roots[i] == NO_ROOT ? i : groups->roots[i];
        program->step_of[i] = program->step_count;
        program->steps[program->step_count++] =
            (Step){.root = root, .output = graph->nodes[i].output};
    }
    for (int i = 0; i < graph->node_count; i++) {
        program->step_of[i] = program->step_of[groups->group_of[i]];
        program->steps[program->step_of[i]].node_count++;
        if (groups->group_of[i] != i)
            program->stored[graph->nodes[i].output].home = NO_TENSOR;
    }
    int *next = program->members;
    for (Step *step = program->steps; step < program->steps + program->step_count; step++) {
        step->nodes = next;
        next += step->node_count;
        step->node_count = 0;
    }
    for (int i = 0; i < graph->node_count; i++) {
        Step *step = &program->steps[program->step_of[i]];
        program->members[step->nodes - program->members + step->node_count++] = i;
    }
}

void step_each_input(const Program *program, const Step *step,
                     void (*visit)(void *context, int tensor), void *context)
{
    for (int i = 0; i < step->node_count; i++) {
        const Node *node = &program->graph->nodes[step->nodes[i]];
        for (const int *input = node->inputs; input < node->inputs + node->input_count; input++)
            if (*input != NO_TENSOR && program->stored[*input].home != NO_TENSOR)
                visit(context, *input);
    }
}

typedef struct {
    const Program *program;
    int64_t elements;
    int cost;
} Loads;

/* Adds an input's load cost: 0 if it is broadcast, 1 if it is as large as the output, and 2 if its
 * view is also slow to read. */
static void count_load(void *context, int tensor)
{
    Loads *loads = context;
    const Graph *graph = loads->program->graph;
    if (shape_elements(&graph->tensors[tensor].shape) == loads->elements)
        loads->cost += is_convenient(graph, tensor, &loads->program->stored[tensor].view) ? 1 : 2;
}

/* Whether an element-wise step should be fused into the loads of `root`. Every root but a reduction
 * reads each element many times, and would recompute the head each time. Saving a launch pays for
 * that only if the head is a few float instructions on one loaded value. */
static bool can_be_head(const Program *program, const Step *step, const Node *root)
{
    const Graph *graph = program->graph;
    if (!has_kernel_of_its_own(root) || root->op->headless || root->inputs[0] != step->output ||
        !dtype_is_float(node_output(graph, root)->dtype))
        return false;
    bool reads_once = root->op->kind == KIND_REDUCTION;
    for (int i = 0; i < step->node_count; i++) {
        const Node *node = &graph->nodes[step->nodes[i]];
        if (!dtype_is_float(node_output(graph, node)->dtype) ||
            !(reads_once || !is_map(node) || node->op->row.cheap))
            return false;
    }
    Loads loads = {program, output_elements(graph, step->root)};
    step_each_input(program, step, count_load, &loads);
    return reads_once || loads.cost <= 1;
}

bool has_head(const Program *program, const Node *root)
{
    int producer = graph_producer(program->graph, root->inputs[0]);
    return producer >= 0 && program->in_head[producer];
}

/* Whether a step is just an RMS norm, which only one root reads, with its twin if it has one. */
static bool is_norm_of_a_root(const Program *program, const Step *step)
{
    const Graph *graph = program->graph;
    const Tensor *output = &graph->tensors[step->output];
    const Node *norm = &graph->nodes[step->root];
    if (norm->op != &op_rms_norm || step->node_count > 1 || output->dtype != DTYPE_F32 ||
        !node_input(graph, norm, INPUT_WEIGHTS) || node_input(graph, norm, INPUT_BIAS) ||
        has_head(program, norm) || output->is_output || output->is_update ||
        output->reader_count == 0)
        return false;
    const Step *reading = &program->steps[program->step_of[output->last_reader]];
    int readers = 0;
    for (int i = 0; i < reading->node_count; i++) {
        const Node *node = &graph->nodes[reading->nodes[i]];
        readers += node->op->takes_norm && node->inputs[0] == step->output;
    }
    return readers == output->reader_count;
}

static void find_heads(Program *program, Groups *groups)
{
    const Graph *graph = program->graph;
    for (const Step *step = program->steps; step < program->steps + program->step_count; step++) {
        const Node *reader = graph_sole_reader(graph, step->output);
        bool fuses = is_map(&graph->nodes[step->root])
                         ? reader && can_be_head(program, step, reader)
                         : is_norm_of_a_root(program, step);
        if (!fuses)
            continue;
        int group = groups->group_of[graph_last_reader(graph, step->output)];
        for (int i = 0; i < step->node_count; i++) {
            groups->group_of[step->nodes[i]] = group;
            program->in_head[step->nodes[i]] = true;
        }
    }
}

static Program program_new(const Graph *graph, Groups *ret_groups)
{
    int count = graph->node_count;
    *ret_groups = (Groups){graph, must_calloc(count, sizeof(int)), must_calloc(count, sizeof(int)),
                           must_calloc(count, sizeof(bool))};
    Program program = {graph,
                       must_calloc(graph->tensor_count, sizeof(Stored)),
                       must_calloc(graph->tensor_count, sizeof(Image2d)),
                       must_calloc(count, sizeof(Step)),
                       .step_of = must_calloc(count, sizeof(int)),
                       .in_head = must_calloc(count, sizeof(bool)),
                       .members = must_calloc(count, sizeof(int))};
    for (int i = 0; i < graph->tensor_count; i++)
        program.stored[i] =
            (Stored){graph->tensors[i].is_update ? graph->tensors[i].state : i, own_view(graph, i)};
    return program;
}

static void groups_done(Groups *groups)
{
    free(groups->group_of);
    free(groups->roots);
    free(groups->paired);
}

Program program_lower(const Graph *graph)
{
    Groups groups;
    Program program = program_new(graph, &groups);
    find_tails(&groups);
    list_steps(&program, &groups);
    place_tensors(&program);
    find_heads(&program, &groups);
    list_steps(&program, &groups);
    mark_views(&program);
    groups_done(&groups);
    return program;
}

Program program_node_by_node(const Graph *graph)
{
    Groups groups;
    Program program = program_new(graph, &groups);
    for (int i = 0; i < graph->tensor_count; i++)
        program.stored[i].view = view_dense(shape_elements(&graph->tensors[i].shape));
    for (int i = 0; i < graph->node_count; i++)
        groups.group_of[i] = groups.roots[i] = i;
    list_steps(&program, &groups);
    groups_done(&groups);
    return program;
}

/* A stage's steps are consecutive, because steps are ordered by their last nodes and none spans two
 * stages. */
StepRange stage_steps(const Program *program, int stage)
{
    Stage nodes = program->graph->stages[stage];
    return (StepRange){nodes.first_node ? program->step_of[nodes.first_node - 1] + 1 : 0,
                       program->step_of[nodes.end_node - 1] + 1};
}

void program_done(Program *program)
{
    free(program->stored);
    free(program->images);
    free(program->steps);
    free(program->step_of);
    free(program->in_head);
    free(program->members);
    *program = (Program){0};
}
