/* Runs jobs as device `cpu` does, but in one process, so that a test can afford thousands.
 *
 * Each line of the input is {"request", "files"}. Its answer is a line with "refusal", or with
 * "operators", "warnings" and "outputs", which the outputs' bytes then follow. */
#include <stdio.h>

#include "base/json.h"
#include "formats/job/job.h"
#include "kernels/plan.h"
#include "ops/passes/passes.h"

static void write_line(json_t *answer)
{
    json_dumpf(answer, stdout, JSON_COMPACT);
    putchar('\n');
    json_decref(answer);
}

static bool write_result(const Job *job, Plan *plan, Error *error)
{
    const Graph *graph = plan_graph(plan);
    json_t *operators = json_array(), *outputs = json_array();
    for (int i = 0; i < graph->node_count; i++)
        json_array_append_new(operators, json_string(graph->nodes[i].op->name));
    for (int i = 0; i < graph->output_count; i++) {
        const Tensor *tensor = &graph->tensors[graph->outputs[i]];
        json_array_append_new(outputs, json_pack("[s,s,o]", tensor->name, dtype_name(tensor->dtype),
                                                 shape_json(&tensor->shape)));
    }
    write_line(json_pack("{s:o,s:O,s:o}", "operators", operators, "warnings", job->warnings,
                         "outputs", outputs));
    for (int i = 0; i < graph->output_count; i++) {
        uint64_t size = tensor_bytes(&graph->tensors[graph->outputs[i]]);
        CLEANUP(free) void *data = checked_alloc(size, error);
        if (!data || !plan_read(plan, graph->outputs[i], data, error))
            return false;
        fwrite(data, 1, size, stdout);
    }
    return true;
}

static bool answer(const json_t *message, Error *error)
{
    CLEANUP(job_free) Job *job = NULL;
    CLEANUP(graph_free) Graph *graph = NULL;
    CLEANUP(plan_free) Plan *plan = NULL;
    if (!job_parse(json_object_get(message, "request"), &job, error) ||
        !job_build(job, json_object_get(message, "files"), BUILD_DATA, NULL, &graph, error)) {
        write_line(json_pack("{s:o}", "refusal", json_text(error->detail)));
        return true;
    }
    return graph_optimize(graph, error) &&
           plan_create(NULL, TAKE(graph), &(PlanOptions){0}, &plan, &(SetupTimes){0}, error) &&
           plan_run(plan, 1, false, &(RunTime){0}, error) && write_result(job, plan, error);
}

int main(void)
{
    CLEANUP(free) char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, stdin) > 0; fflush(stdout)) {
        CLEANUP(json_decref) json_t *message = json_loads(line, 0, NULL);
        Error error = {0};
        if (!answer(message, &error)) {
            fprintf(stderr, "%s\n", error.detail);
            return EXIT_FAILURE;
        }
    }
    return EXIT_SUCCESS;
}
