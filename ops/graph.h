/* The one form that every job takes: tensors, and nodes in the order in which they run.
 * A graph knows logical shapes only; a plan decides how each tensor is stored. */
#pragma once

#include "ops/params.h"
#include "ops/tensor.h"

#define MAX_NODES 4096
#define MAX_NODE_INPUTS 32
#define NO_TENSOR (-1)

typedef struct Operator Operator;

/* The inputs of convolutions and fully_connected. gemm has A, B and C in the same places. */
enum { INPUT_DATA, INPUT_WEIGHTS, INPUT_BIAS };

/* A node has one output: a split is several slices. */
typedef struct {
    char *name;
    const Operator *op;
    Params params;
    int inputs[MAX_NODE_INPUTS]; /* NO_TENSOR where an optional one is left out */
    int input_count;
    int output;
} Node;

typedef struct {
    int64_t macs, params, bytes;
} Work;

/* Nodes that can be run without the graph's others. Stages share constants, and pass values to each
 * other only through state. */
typedef struct {
    int first_node, end_node;
    int32_t runs; /* in one run of the job */
} Stage;

#define MAX_STAGES 2

typedef struct {
    Layout layout; /* of its rank-4 activations, on the device and towards the user */
    Tensor *tensors;
    int tensor_count;
    Node *nodes;
    int node_count;
    int *inputs;
    int input_count;
    int *outputs;
    int output_count;
    Stage stages[MAX_STAGES]; /* none in a graph that only runs whole */
    int stage_count;
    int *by_name; /* a hash table of tensors' indexes, with `name_slots` places */
    int name_slots;
    void *mapping; /* of a file whose bytes its constants borrow; the graph unmaps it */
    size_t mapping_size;
} Graph;

Graph *graph_new(Layout layout);
void graph_free(Graph *graph);
DEFINE_CLEANUP(Graph, graph_free)

/* Adds an input or a constant, with a copy of its name, and takes over its data and scales even on
 * failure. An input joins `inputs`. Pointers into `tensors` go stale. */
bool graph_add_tensor(Graph *graph, const Tensor *tensor, int *ret_index, Error *error);

/* Checks a node and adds it, with a new output tensor of the same name, shaped and typed by the
 * operator. `node->output` is ignored. Where the operator does not fix the output's quantization
 * the caller sets it afterwards. */
bool graph_add_node(Graph *graph, const Node *node, int *ret_output, Error *error);

/* Moves the node that was added last to an earlier position. */
void graph_move_last_node(Graph *graph, int position);

void graph_rename(Graph *graph, int tensor, const char *name);
void graph_add_output(Graph *graph, int tensor);

/* Keeps the look-ups below true after nodes, outputs or tensors were edited in place. */
void graph_reindex(Graph *graph);

bool graph_is_output(const Graph *graph, int tensor);
int graph_find_tensor(const Graph *graph, const char *name); /* or NO_TENSOR */
int graph_producer(const Graph *graph, int tensor);          /* a node's index, or -1 */
int graph_reader_count(const Graph *graph, int tensor);      /* among the nodes' inputs */
int graph_last_reader(const Graph *graph, int tensor);       /* a node's index, or -1 */

/* The node that alone uses a tensor; NULL if there are several or none, or if it is an output. */
Node *graph_sole_reader(const Graph *graph, int tensor);

/* NULL where the node has no such input. */
const Tensor *node_input(const Graph *graph, const Node *node, int slot);
const Tensor *node_output(const Graph *graph, const Node *node);

/* Runs shape inference on a copy of a node, as its inputs now are. The output has a quantization
 * only if the operator fixes one. */
bool node_infer_again(const Graph *graph, const Node *node, Tensor *ret_output, Error *error);

/* The graph's layout for a rank-4 activation; LAYOUT_NHWC, meaning as it is, for the rest. */
Layout tensor_layout(const Graph *graph, const Tensor *tensor);

/* Check the quantization of one node or of all, once it has been chosen. */
bool node_check_quantization(const Graph *graph, const Node *node, Error *error);
bool graph_check_quantization(const Graph *graph, Error *error);

/* 0 and 1 in a graph that has no stages. */
int graph_stage_of(const Graph *graph, int node);
int32_t graph_runs_of(const Graph *graph, int node);

/* `bytes` counts each input and the output once. A graph counts each run of its stages. */
Work node_work(const Graph *graph, const Node *node);
Work graph_work(const Graph *graph);
