/* The names of one of a file's graphs: the model's own, or a branch of an If. */
#pragma once

#include "ops/import/lowering/refusals.h"
#include "ops/import/onnx/reader.h"

typedef enum { SLOT_UNSET, SLOT_SET, SLOT_REFUSED } SlotState;

/* What is known of one name. */
typedef struct {
    SlotState state;
    Value value;
    const Onnx__TensorProto *initializer; /* loaded when it is first read */
    int maker;                            /* the node that writes it, plus 1 */
    int reader_count;                     /* of its elements; a graph output counts too */
    bool is_needed;                       /* if only for its shape */
    char *refusal; /* of an input or an initializer; its readers are refused for it */
} Slot;

typedef struct Scope {
    const Onnx__GraphProto *graph;
    const struct Scope *outer;
    json_t *slot_indices; /* by name */
    Slot *slots;
    int slot_count;
    int *order; /* of the nodes that the outputs need, each after those that it reads from */
    int node_count;
} Scope;

/* Completes a scope that has its `graph` and `outer`. */
bool scope_open(Importer *importer, Scope *scope);
void scope_done(Scope *scope);

static inline void scope_done_at_exit(Scope *scope)
{
    scope_done(scope);
}

/* Of a name that the graph uses. One that the graph does not define is the outer scope's. */
Slot *scope_slot(const Scope *scope, const char *name);

/* Gives the model's inputs their values. What fails is added to the refusals. */
void onnx_read_inputs(Importer *importer, const Scope *scope, Refusals *refusals);
