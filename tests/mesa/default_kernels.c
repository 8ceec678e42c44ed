/* Usage: default_kernels DESCRIPTION DTYPE JOB...
 * Prints the distinct programs that a device would start from, tuned or not, for the jobs and for
 * every built-in network: one JSON object on each line. The device need not be there. */
#include <stdio.h>

#include "base/log.h"
#include "formats/job/job.h"
#include "kernels/runtime/sources.h"
#include "kernels/tuner/choice.h"
#include "ops/passes/passes.h"

#define SPARE_BYTES (1u << 30)

static void print_program(const StepChoice *choice, const KernelSource *source, const char *network)
{
    CLEANUP(free) char *text = kernel_source(source->file, source->prelude);
    CLEANUP(free) char *options = kernel_options(choice->site.device, source);
    CLEANUP(json_decref)
    json_t *line =
        json_pack("{s:s,s:s,s:s,s:s,s:s,s:s}", "network", network, "layer", choice->site.node->name,
                  "variant", variant_name(chosen_variant(choice)).text, "kernel", source->kernel,
                  "options", options, "source", text);
    json_dumpf(line, stdout, JSON_COMPACT);
    putchar('\n');
}

static bool print_plan(const Traits *device, const Program *program, PlanOptions options,
                       const char *network, KernelSources *seen, Error *error)
{
    StepChoice *choices;
    if (!choices_for(device, program, &options, SPARE_BYTES, &choices, error))
        return false;
    for (const StepChoice *choice = choices; choice < choices + program->step_count; choice++) {
        int first = seen->count;
        if (choice->variants.count > 0)
            variant_sources(chosen_variant(choice), &choice->site, seen);
        for (int i = first; i < seen->count; i++)
            print_program(choice, &seen->items[i], network);
    }
    choices_free(choices, program->step_count);
    return true;
}

static bool print_job(const Traits *device, const json_t *body, KernelSources *seen, Error *error)
{
    CLEANUP(job_free) Job *job = NULL;
    CLEANUP(graph_free) Graph *graph = NULL;
    if (!job_parse(body, &job, error) || !job_build(job, NULL, BUILD_SHAPES, NULL, &graph, error) ||
        !graph_optimize(graph, error))
        return false;
    Program program = program_lower(graph);
    const char *network = job->model ?: "graph";
    bool printed = print_plan(device, &program, (PlanOptions){TUNE_OFF, .variant = job->variant},
                              network, seen, error) &&
                   print_plan(device, &program, (PlanOptions){TUNE_QUICK, .variant = job->variant},
                              network, seen, error);
    program_done(&program);
    return printed;
}

int main(int argc, char **argv)
{
    if (argc < 4) {
        log_error("usage: default_kernels DESCRIPTION DTYPE JOB...");
        return 2;
    }
    CLEANUP(json_decref) json_t *description = json_loads(argv[1], 0, NULL);
    CLEANUP(json_decref) json_t *networks = networks_json();
    Traits device = traits_from(description);
    KernelSources seen = {0};
    Error error;
    bool printed = true;
    for (size_t i = 0; i < json_array_size(networks) && printed; i++) {
        const char *name = json_get_string(json_array_get(networks, i), "name");
        CLEANUP(json_decref) json_t *body = json_pack("{s:s,s:s}", "model", name, "dtype", argv[2]);
        printed = print_job(&device, body, &seen, &error);
    }
    for (int i = 3; i < argc && printed; i++) {
        CLEANUP(json_decref) json_t *given = json_loads(argv[i], 0, NULL);
        printed = print_job(&device, given, &seen, &error);
    }
    sources_done(&seen);
    if (!printed)
        log_error("%s", error.detail);
    return !printed;
}
