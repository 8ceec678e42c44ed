#include "ops/import/onnx/scope.h"

#include <string.h>

#include "ops/import/lowering/order.h"

#define MAX_NAMES (4 * MAX_MODEL_LAYERS)

/* A node while it is put in order. */
typedef struct {
    int *reads; /* slots: its inputs, and all that the graphs in its attributes read */
    int read_count;
} Vertex;

/* Slot 0 is for whatever has no name. */
static int slot_index(Scope *scope, const char *name)
{
    if (onnx_is_named(name) && !json_object_get(scope->slot_indices, name) &&
        scope->slot_count <= MAX_NAMES) {
        json_object_set_new_nocheck(scope->slot_indices, name, json_integer(scope->slot_count));
        APPEND(scope->slots, scope->slot_count)->state = SLOT_UNSET;
    }
    return (int)json_integer_value(json_object_get(scope->slot_indices, name));
}

static Slot *make_slot(Scope *scope, const char *name)
{
    int index = slot_index(scope, name);
    return &scope->slots[index];
}

Slot *scope_slot(const Scope *scope, const char *name)
{
    Slot *own = &scope->slots[json_integer_value(json_object_get(scope->slot_indices, name))];
    bool is_defined = own->maker || own->initializer || own->refusal;
    return is_defined || !scope->outer ? own : scope_slot(scope->outer, name);
}

static void note_reads(Scope *scope, const Onnx__NodeProto *node, Vertex *vertex)
{
    for (size_t i = 0; i < node->n_input; i++)
        *APPEND(vertex->reads, vertex->read_count) = slot_index(scope, node->input[i]);
    for (size_t i = 0; i < node->n_attribute; i++) {
        const Onnx__GraphProto *inner = node->attribute[i]->g;
        for (size_t j = 0; inner && j < inner->n_node; j++)
            note_reads(scope, inner->node[j], vertex);
        for (size_t j = 0; inner && j < inner->n_output; j++)
            *APPEND(vertex->reads, vertex->read_count) = slot_index(scope, inner->output[j]->name);
    }
}

/* Gives a name that two nodes write, or NULL. */
static const char *index_names(Scope *scope, Vertex *vertices)
{
    const Onnx__GraphProto *graph = scope->graph;
    const char *repeated = NULL;
    APPEND(scope->slots, scope->slot_count)->state = SLOT_UNSET;
    for (size_t i = 0; i < graph->n_initializer; i++)
        make_slot(scope, graph->initializer[i]->name)->initializer = graph->initializer[i];
    for (size_t i = 0; i < graph->n_sparse_initializer; i++) {
        const Onnx__TensorProto *values = graph->sparse_initializer[i]->values;
        Slot *slot = make_slot(scope, values ? values->name : NULL);
        slot->refusal = slot->refusal ?: must_strdup("an initializer is sparse");
    }
    for (size_t i = 0; i < graph->n_input; i++)
        make_slot(scope, graph->input[i]->name);
    for (size_t i = 0; i < graph->n_output; i++) {
        Slot *slot = make_slot(scope, graph->output[i]->name);
        slot->reader_count++;
        slot->is_needed = true;
    }
    for (size_t i = 0; i < graph->n_node; i++) {
        note_reads(scope, graph->node[i], &vertices[i]);
        for (size_t j = 0; j < graph->node[i]->n_output; j++) {
            Slot *slot = make_slot(scope, graph->node[i]->output[j]);
            if (slot->maker && slot > scope->slots)
                repeated = graph->node[i]->output[j];
            slot->maker = (int)i + 1;
        }
    }
    free(scope->slots[0].refusal);
    scope->slots[0] = (Slot){0};
    return repeated;
}

typedef struct {
    const Scope *scope;
    const Vertex *vertices;
} Reads;

static bool read_maker(const void *context, int node, size_t read, int *ret_maker)
{
    const Reads *all = context;
    const Vertex *vertex = &all->vertices[node];
    if (read >= (size_t)vertex->read_count)
        return false;
    *ret_maker = all->scope->slots[vertex->reads[read]].maker - 1;
    return true;
}

static void put_in_order(Scope *scope, const Vertex *vertices)
{
    int total = (int)scope->graph->n_node;
    CLEANUP(free) bool *needed = must_calloc(total + 1, sizeof *needed);
    for (const Slot *slot = scope->slots; slot < scope->slots + scope->slot_count; slot++)
        if (slot->is_needed && slot->maker)
            needed[slot->maker - 1] = true;
    scope->order =
        order_layers(total, needed, read_maker, &(Reads){scope, vertices}, &scope->node_count);
}

static void count_readers(Scope *scope, const Vertex *vertices)
{
    for (const int *node = scope->order; node < scope->order + scope->node_count; node++) {
        const char *op = scope->graph->node[*node]->op_type;
        for (int i = 0; i < vertices[*node].read_count; i++) {
            Slot *slot = &scope->slots[vertices[*node].reads[i]];
            slot->reader_count += slot > scope->slots && !(op && strcmp(op, "Shape") == 0);
            slot->is_needed = slot > scope->slots;
        }
    }
}

bool scope_open(Importer *importer, Scope *scope)
{
    size_t total = scope->graph->n_node;
    CLEANUP(free) Vertex *vertices = must_calloc(total + 1, sizeof *vertices);
    scope->slot_indices = json_object();
    const char *repeated = index_names(scope, vertices);
    bool fits = total <= MAX_MODEL_LAYERS && scope->slot_count <= MAX_NAMES;
    if (fits) {
        put_in_order(scope, vertices);
        count_readers(scope, vertices);
    }
    for (size_t i = 0; i < total; i++)
        free(vertices[i].reads);
    if (repeated)
        return fail(importer->error, ERROR_INVALID, "\"%s\" is written twice",
                    onnx_name(importer, repeated));
    return fits ||
           fail(importer->error, ERROR_TOO_LARGE, "the model has more than %d layers or %d tensors",
                MAX_MODEL_LAYERS, MAX_NAMES);
}

void scope_done(Scope *scope)
{
    for (int i = 0; i < scope->slot_count; i++)
        free(scope->slots[i].refusal);
    free(scope->slots);
    free(scope->order);
    json_decref(scope->slot_indices);
}
