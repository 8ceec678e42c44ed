/* nnbench show, cancel and delete. */
#include <inttypes.h>

#include "api/client/commands/list.h"
#include "api/client/jobs/follow.h"
#include "api/client/jobs/listing.h"
#include "api/client/output/differences.h"
#include "api/client/output/html.h"
#include "api/client/output/profile_view.h"
#include "api/client/output/report.h"
#include "api/client/output/text.h"

static Kind kind_of(const Invocation *invocation)
{
    return option_value(invocation, "suite") ? KIND_SUITE : KIND_JOB;
}

static bool show(Invocation *invocation, Error *error)
{
    CLEANUP(output_done) Output output = {0};
    CLEANUP(client_free) Client *client = NULL;
    CLEANUP(json_decref) json_t *document = NULL;
    CLEANUP(json_decref) json_t *jobs = NULL;
    Kind kind = kind_of(invocation);
    bool waits = option_value(invocation, "wait");
    int64_t id;
    if (!operand_id(invocation, 0, &id, error) || !output_prepare(&output, invocation, error) ||
        !client_open(invocation, NULL, &client, error) ||
        !client_get(client, &document, error, "/v1/%ss/%" PRId64, kind_name(kind), id) ||
        (waits && !follow(client, kind, false, &document, error)) ||
        (kind == KIND_SUITE && !list_suite_jobs(client, document, &jobs, error)))
        return false;
    if (output.format == FORMAT_HTML) {
        if (!html_report(&output, client, document, error))
            return false;
    } else if (kind == KIND_SUITE) {
        report_suite(&output, document, jobs);
    } else {
        report_job(&output, document);
    }
    if (waits)
        invocation->exit_code = exit_code_with_budgets(document, jobs);
    return output_flush(&output, error);
}

/* One that is refused does not hold up the rest. */
static bool send_to_each(Invocation *invocation, const char *method, const char *action,
                         const char *done, Error *error)
{
    CLEANUP(free) int64_t *ids = must_calloc(invocation->operand_count, sizeof *ids);
    for (int i = 0; i < invocation->operand_count; i++)
        if (!operand_id(invocation, i, &ids[i], error))
            return false;
    CLEANUP(client_free) Client *client = NULL;
    if (!client_open(invocation, NULL, &client, error))
        return false;
    const char *kind = kind_name(kind_of(invocation));
    for (int i = 0; i < invocation->operand_count; i++) {
        if (client_send(client, method, NULL, NULL, error, "/v1/%ss/%" PRId64 "%s", kind, ids[i],
                        action)) {
            if (!client_is_quiet(client))
                say("%s %s %" PRId64, done, kind, ids[i]);
        } else if (error->kind == ERROR_DAEMON) {
            return false;
        } else {
            say("nnbench: %s", error->detail);
            invocation->exit_code = EXIT_BAD_INPUT;
        }
    }
    return true;
}

static bool cancel(Invocation *invocation, Error *error)
{
    return send_to_each(invocation, "POST", "/cancel", "Cancelled", error);
}

static bool delete_ended(Invocation *invocation, Error *error)
{
    return send_to_each(invocation, "DELETE", "", "Deleted", error);
}

static const OptionGroup SHOW_OPTIONS = {
    "Options",
    (const Option[]){
        {"suite", NULL, "The id is a suite's"},
        {"wait", NULL, "Wait for it to end, and exit with 1 if not done, or 4 if over budget"},
        {0},
    },
};

const Command SHOW_COMMAND = {
    .name = "show",
    .operands = "ID",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Show a job or a suite",
    .details = "Ctrl-C ends --wait, and cancels nothing.\n",
    .examples = "nnbench show 17\n"
                "nnbench show 17 --group-by block --match conv\n"
                "nnbench show 17 --output report.html\n"
                "nnbench show --suite 4 --wait --format markdown\n",
    .groups = {&SHOW_OPTIONS, &PROFILE_OPTIONS, &REPORT_OR_HTML_OPTIONS},
    .run = show,
};

static const OptionGroup IDS_OPTIONS = {
    "Options", (const Option[]){{"suite", NULL, "The ids are suites'"}, {0}}};

const Command CANCEL_COMMAND = {
    .name = "cancel",
    .operands = "ID...",
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .summary = "Cancel jobs or suites",
    .examples = "nnbench cancel 17 18\n"
                "nnbench cancel --suite 4\n",
    .groups = {&IDS_OPTIONS},
    .run = cancel,
};

const Command DELETE_COMMAND = {
    .name = "delete",
    .operands = "ID...",
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .summary = "Delete jobs or suites that have ended",
    .details = "Their results and kept tensors go for good. It works on a full disk.\n",
    .examples = "nnbench delete 17 18\n"
                "nnbench delete --suite 4\n",
    .groups = {&IDS_OPTIONS},
    .run = delete_ended,
};
