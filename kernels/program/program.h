/* A graph lowered for a device: where each tensor is stored, and which nodes run together.
 * Lowering needs no driver and no data. */
#pragma once

#include "kernels/program/image.h"

/* Where a tensor is stored: in the buffer of the tensor `home`, laid out as `view`. A tensor is its
 * own home unless it is a view of another tensor or a part of one. */
typedef struct {
    int home; /* NO_TENSOR for a value that never leaves its step */
    View view;
} Stored;

/* A step is a group of fused nodes: one root node, the element-wise nodes that its kernel applies
 * as it loads its first input (the head, or prologue), and those that it applies before it stores
 * (the tail, or epilogue). If a step has only element-wise nodes, all are tail, and the last one
 * that computes anything counts as the root.
 *
 * Where the root's operator allows it, the head can be one RMS norm instead, and the tail can also
 * read a twin: a second such node on the same input, as in a gated activation. */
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
    Image2d *images; /* by home: its image, or zeros for a buffer; lowering leaves all zero */
    Step *steps;     /* in the order in which they run */
    int step_count;
    int *step_of;  /* by node */
    bool *in_head; /* by node */
    int *members;  /* the steps' lists of nodes */
} Program;

/* Both borrow the graph. program_lower fuses nodes and makes views. program_node_by_node, for the
 * reference, makes a step of each node and stores each tensor separately, in logical order. */
Program program_lower(const Graph *graph);
Program program_node_by_node(const Graph *graph);
void program_done(Program *program);

typedef struct {
    int first, end;
} StepRange;

StepRange stage_steps(const Program *program, int stage);

/* The layout that a tensor has when it gets a buffer of its own. */
View own_view(const Graph *graph, int tensor);

bool has_head(const Program *program, const Node *root);

/* Whether an input of a node such as concat is already stored in its part of the node's output, and
 * so needs no copy. */
bool part_is_in_place(const Program *program, const Node *node, int slot);

/* Calls `visit` for each stored tensor that a step reads. */
void step_each_input(const Program *program, const Step *step,
                     void (*visit)(void *context, int tensor), void *context);
