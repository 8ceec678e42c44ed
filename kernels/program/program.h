/* A graph lowered for a device: where each tensor is stored, and which nodes run together.
 * Lowering needs no driver and no data. */
#pragma once

#include "kernels/program/image.h"

/* A tensor lies in the buffer of its `home`, which is itself unless it is a view of another tensor
 * or a part of one. */
typedef struct {
    int home; /* NO_TENSOR for a value that never leaves its step */
    View view;
} Stored;

/* One root node, with the element-wise nodes that its kernel applies as it loads its first input
 * (the head) and before it stores (the tail). In a step of element-wise nodes alone, all are tail,
 * and the last one that computes stands as the root. */
typedef struct {
    const int *nodes; /* in the graph's order; the last one's output is the step's */
    int node_count;
    int root;
    int output;   /* a tensor */
    bool is_view; /* its output is in place already, so it launches nothing */
} Step;

typedef struct {
    const Graph *graph;
    Stored *stored;  /* by tensor */
    Image2d *images; /* by home: where that is no buffer. Lowering makes none. */
    Step *steps;     /* in the order in which they run */
    int step_count;
    int *step_of;  /* by node */
    bool *in_head; /* by node */
    int *members;  /* the steps' lists of nodes */
} Program;

/* Both borrow the graph. The second makes a step of each node, and stores each tensor apart and in
 * logical order, as the reference wants. */
Program program_lower(const Graph *graph);
Program program_node_by_node(const Graph *graph);
void program_done(Program *program);

typedef struct {
    int first, end;
} StepRange;

StepRange stage_steps(const Program *program, int stage);

/* How a tensor lies in a buffer of its own. */
View own_view(const Graph *graph, int tensor);

/* Whether one input of a node that has parts lies where that node's output needs it. */
bool part_is_in_place(const Program *program, const Node *node, int slot);

/* Calls `visit` for each stored tensor that a step reads. */
void step_each_input(const Program *program, const Step *step,
                     void (*visit)(void *context, int tensor), void *context);
