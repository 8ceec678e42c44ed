/* nnbench ck: a stand-in for one of ck-nntest's programs. */
#include <string.h>

#include "api/client/ck/dataset.h"
#include "api/client/ck/result_files.h"
#include "api/client/commands/list.h"
#include "api/client/connection/settings.h"
#include "api/client/jobs/follow.h"
#include "api/client/jobs/options.h"
#include "api/client/output/report.h"
#include "api/client/output/text.h"

static json_t *ck_variables(void)
{
    json_t *variables = json_object();
    for (char **entry = environ; *entry; entry++) {
        const char *equals = strchr(*entry, '=');
        if (strncmp(*entry, "CK_", 3) == 0 && equals && equals[1])
            json_object_setn_new(variables, *entry, equals - *entry, json_text(equals + 1));
    }
    return variables;
}

static json_t *request_from_environment(const char *program)
{
    CLEANUP(json_decref) json_t *variables = ck_variables();
    const char *shape = environment_value("CK_DATASET_FILENAME");
    CLEANUP(free)
    char *stem =
        shape ? must_format("%s/%s", environment_value("CK_DATASET_PATH") ?: ".", shape) : NULL;
    json_t *request = ck_job(program, variables, stem);
    json_object_set_new(request, "keep", json_boolean(ck_dumps_output(program)));
    return request;
}

static bool save_results(Client *client, const json_t *job, Error *error)
{
    CLEANUP(buffer_done) Buffer tensor = {0};
    CLEANUP(free) char *path = must_format("/v1/jobs/%.0f/tensors/output", number_at(job, "id"));
    return (!ck_dumps_output(string_at(job, "request/ck/program")) ||
            client_call(client, &(Call){.path = path, .interruptible = true}, &tensor, error)) &&
           ck_write_files(job, &tensor, error);
}

static bool run_program(Invocation *invocation, Error *error)
{
    CLEANUP(output_done) Output output = {0};
    CLEANUP(client_free) Client *client = NULL;
    CLEANUP(json_decref) json_t *request = request_from_environment(invocation->operands[0]);
    CLEANUP(json_decref) json_t *job = NULL;
    if (!ck_remove_files(error) || !output_prepare(&output, invocation, error) ||
        !job_apply_options(request, invocation, error) ||
        !client_open(invocation, NULL, &client, error) || !run_job(client, request, &job, error) ||
        (exit_code_for(job) == EXIT_OK && !save_results(client, job, error)))
        return false;
    report_job(&output, job);
    invocation->exit_code = exit_code_for(job);
    return output_flush(&output, error);
}

const Command CK_COMMAND = {
    .name = "ck",
    .operands = "PROGRAM",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Run a ck-nntest program on the CK_* variables of the environment",
    .details = "Like the original, it writes tmp-ck-timer.json and, for an operator,\n"
               "tmp-ck-output.json and $CK_OUT_RAW_DATA or tmp-ck-output.bin. A run that fails\n"
               "leaves none of them.\n",
    .examples = "CK_IN_SHAPE_C=1000 nnbench ck softmax-armcl-opencl\n"
                "CK_NETWORK=mobilenet nnbench ck benchmark-armcl-opencl --tune full\n",
    .groups = {&MEASURE_OPTIONS, &REPORT_OPTIONS},
    .completions = "avgpool-armcl-opencl benchmark-armcl-opencl conv-armcl-opencl "
                   "depthwiseconv-armcl-opencl directconv-armcl-opencl fullyconnected-armcl-opencl "
                   "gemm-armcl-opencl lstm reshape-armcl-opencl resizebilinear-armcl-opencl "
                   "softmax-armcl-opencl winogradconv-armcl-opencl",
    .run = run_program,
};
