/* nnbench tuning export, import and delete. */
#include "api/client/commands/list.h"
#include "api/client/connection/client.h"
#include "api/client/jobs/request.h"
#include "api/client/output/output.h"
#include "api/client/output/text.h"

#define DEVICE_OPTION                                                                              \
    {                                                                                              \
        "device", "ID", "Only the records of this device", "device"                                \
    }

static const OptionGroup DELETE_OPTIONS = {"Options", (const Option[]){DEVICE_OPTION, {0}}};

static const OptionGroup EXPORT_OPTIONS = {
    "Options",
    (const Option[]){
        DEVICE_OPTION,
        {"output", "FILE", "Write there, not to standard output; also -o"},
        {0},
    },
};

static bool export_tuning(Invocation *invocation, Error *error)
{
    CLEANUP(output_done) Output output = {0};
    CLEANUP(client_free) Client *client = NULL;
    CLEANUP(json_decref) json_t *records = NULL;
    CLEANUP(buffer_done) Buffer path = {0};
    buffer_add_text(&path, "/v1/tuning");
    path_add_options(&path, invocation, &EXPORT_OPTIONS);
    if (!output_prepare(&output, invocation, error) ||
        !client_open(invocation, NULL, &client, error) ||
        !client_get(client, &records, error, "%s", path.bytes))
        return false;
    output.format = FORMAT_JSON;
    return output_view(&output, records, NULL, NULL, error);
}

static bool import_tuning(Invocation *invocation, Error *error)
{
    CLEANUP(output_done) Output output = {0};
    CLEANUP(client_free) Client *client = NULL;
    CLEANUP(json_decref) json_t *records = NULL;
    CLEANUP(json_decref) json_t *answer = NULL;
    if (!output_prepare(&output, invocation, error) ||
        !document_read(invocation->operands[0], &records, error) ||
        !client_open(invocation, NULL, &client, error) ||
        !client_send(client, "PUT", records, &answer, error, "/v1/tuning"))
        return false;
    CLEANUP(table_done) Table facts = {0};
    table_fact(&facts, "Imported", "%.0f records", number_at(answer, "imported"));
    const char *device;
    json_t *count;
    json_object_foreach (json_at(answer, "devices"), device, count)
        table_fact(&facts, device, "%.0f of them fit", json_number_value(count));
    return output_view(&output, answer, &facts, NULL, error);
}

static bool delete_tuning(Invocation *invocation, Error *error)
{
    CLEANUP(client_free) Client *client = NULL;
    CLEANUP(buffer_done) Buffer path = {0};
    buffer_add_text(&path, "/v1/tuning");
    path_add_options(&path, invocation, &DELETE_OPTIONS);
    if (!client_open(invocation, NULL, &client, error) ||
        !client_send(client, "DELETE", NULL, NULL, error, "%s", path.bytes))
        return false;
    if (!client_is_quiet(client))
        say("Deleted the tuning records");
    return true;
}

static const Command EXPORT_TUNING = {
    .name = "export",
    .summary = "Write the tuner's records as JSON",
    .examples = "nnbench tuning export --device cl0 --output tuning.json\n",
    .groups = {&EXPORT_OPTIONS},
    .run = export_tuning,
};

static const Command IMPORT_TUNING = {
    .name = "import",
    .operands = "FILE",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Add exported records, from a file or from - for standard input",
    .details = "A record is used on devices of the same model and driver.\n",
    .examples = "nnbench tuning import tuning.json --url board8\n",
    .groups = {&VIEW_OPTIONS},
    .completions = "FILE",
    .run = import_tuning,
};

static const Command DELETE_TUNING = {
    .name = "delete",
    .summary = "Delete the tuner's records, so that jobs tune again",
    .examples = "nnbench tuning delete --device cl0\n",
    .groups = {&DELETE_OPTIONS},
    .run = delete_tuning,
};

const Command TUNING_COMMAND = {
    .name = "tuning",
    .summary = "Copy tuning from one board to its twins, or delete it",
    .examples = "nnbench tuning export --url board7 | nnbench tuning import - --url board8\n",
    .subcommands = (const Command *const[]){&EXPORT_TUNING, &IMPORT_TUNING, &DELETE_TUNING, NULL},
};
