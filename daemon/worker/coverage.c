#include "daemon/worker/coverage.h"

#include "ops/data/generator.h"

/* For the steps that repeat an earlier one, in the reference's multiply-adds. */
#define REPEATS_BUDGET 1e9

static bool is_first_of_its_kind(const Plan *plan, int step, json_t *seen)
{
    const Program *program = plan_program(plan);
    const Graph *graph = program->graph;
    const Step *own = &program->steps[step];
    CLEANUP(json_decref) json_t *facts = json_pack("[s]", plan_step(plan, step)->variant);
    for (int i = 0; i < own->node_count; i++) {
        const Node *node = &graph->nodes[own->nodes[i]];
        json_array_append_new(facts, json_pack("[s, i, o, o, o]", node->op->name,
                                               graph_stage_of(graph, own->root),
                                               fields_write(node->op->fields, &node->params),
                                               shape_json(&node_input(graph, node, 0)->shape),
                                               shape_json(&node_output(graph, node)->shape)));
    }
    CLEANUP(free) char *key = json_dumps(facts, JSON_COMPACT);
    bool is_first = !json_object_get(seen, key);
    json_object_set_new(seen, key, json_true());
    return is_first;
}

RowWindow *rows_to_check(const Plan *plan)
{
    const Program *program = plan_program(plan);
    RowWindow *rows = must_calloc(program->step_count + 1, sizeof *rows);
    CLEANUP(free) bool *repeats = must_calloc(program->step_count + 1, sizeof *repeats);
    CLEANUP(json_decref) json_t *seen = json_object();
    double cost = 0;
    for (int i = 0; i < program->step_count; i++) {
        Subgraph nodes = {program->graph, program->steps[i].nodes, program->steps[i].node_count};
        rows[i] = affordable_rows(&nodes);
        repeats[i] = program->graph->stage_count && !is_first_of_its_kind(plan, i, seen);
        if (repeats[i])
            cost += subgraph_cost(&nodes) * rows[i].count / (rows[i].first + rows[i].count);
    }
    Stream chosen = stream_named(0, "steps"), places = stream_named(0, "rows");
    for (int i = 0; i < program->step_count; i++) {
        if (repeats[i] && stream_bits(chosen, i) * 0x1p-32 * cost > REPEATS_BUDGET)
            rows[i].count = 0;
        else if (repeats[i])
            rows[i].first = (int32_t)stream_below(places, i, rows[i].first + 1);
    }
    return rows;
}
