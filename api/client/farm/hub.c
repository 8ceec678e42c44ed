#include "api/client/farm/hub.h"

#include <math.h>
#include <string.h>

#include "api/admission/admit.h"
#include "api/client/connection/settings.h"
#include "api/client/output/text.h"
#include "base/json_parse.h"
#include "base/json_print.h"

#define MIB 0x1p20

/* For a hub that states no limit on memory. */
#define EARLIER_HUB_MB 512

/* The rest is for the jobs that share its request. */
#define MAX_JOB_SHARE 0.5

const OptionGroup HUB_OPTIONS = {
    "The hub",
    (const Option[]){
        {"hub", "URL", "The hub; else $NNBENCH_HUB"},
        {"hub-token-file", "FILE", "Its token, if not the boards'; else $NNBENCH_HUB_TOKEN_FILE"},
        {0},
    },
};

bool hub_open(const Invocation *invocation, Client **ret, Error *error)
{
    static const Option TOKEN_FILE = {"token-file"};
    const char *url = option_value(invocation, "hub") ?: environment_value("NNBENCH_HUB");
    if (!url)
        return fail(error, ERROR_INVALID, "no hub is named: give --hub, or set NNBENCH_HUB");
    const char *token_file =
        option_value(invocation, "hub-token-file") ?: environment_value("NNBENCH_HUB_TOKEN_FILE");
    if (!token_file)
        return client_open(invocation, url, ret, error);

    CLEANUP(free) Argument *arguments = NULL;
    int count = 0;
    for (int i = 0; i < invocation->argument_count; i++)
        if (strcmp(invocation->arguments[i].option->name, "token") != 0)
            *APPEND(arguments, count) = invocation->arguments[i];
    *APPEND(arguments, count) = (Argument){&TOKEN_FILE, token_file};
    return client_open(&(Invocation){.arguments = arguments, .argument_count = count}, url, ret,
                       error);
}

bool hub_check(Client *hub, HubLimits *ret_limits, Error *error)
{
    CLEANUP(json_decref) json_t *daemon = NULL;
    if (!client_get(hub, &daemon, error, "/v1/daemon"))
        return false;
    const json_t *limits = json_at(daemon, "limits");
    if (ret_limits)
        *ret_limits =
            (HubLimits){json_get_number(limits, "max_body_mb", INFINITY) * MIB,
                        json_get_number(limits, "client_memory_mb", EARLIER_HUB_MB) * MIB};
    return json_is_true(json_at(daemon, "hub")) ||
           fail(error, ERROR_INVALID,
                "%s is not a hub; a hub has \"hub = true\" in its config file", client_url(hub));
}

bool job_add_samples(Client *board, json_t *job, Error *error)
{
    json_t *samples;
    if (!json_at(job, "result"))
        return true;
    if (!client_get(board, &samples, error, "/v1/jobs/%.0f/samples", number_at(job, "id")))
        return error->kind == ERROR_NOT_FOUND || error->kind == ERROR_CONFLICT;
    json_object_set_new(job, "samples", samples);
    return true;
}

static double share_of(const json_t *job, const HubLimits *limits)
{
    CLEANUP(free) char *text = json_print(job);
    size_t size = strlen(text);
    return fmax((double)size / limits->body_bytes,
                (double)json_parse_cost(text, size) / limits->memory_bytes);
}

double job_fit(json_t *job, const HubLimits *limits)
{
    double share = share_of(job, limits);
    if (share <= MAX_JOB_SHARE)
        return share;
    json_object_del(job, "samples");
    if (share_of(job, limits) > MAX_JOB_SHARE)
        json_object_set_new(job, "request", request_without_values(json_at(job, "request")));
    if (share_of(job, limits) > MAX_JOB_SHARE)
        json_object_del(json_at(job, "result"), "layers");
    say("nnbench: job %.0f of %s goes without its details, which pass the hub's max_body_mb or "
        "client_memory_mb",
        number_at(job, "id"), string_at(job, "board"));
    return share_of(job, limits);
}

char *hub_plan_name(const char *run)
{
    return must_format("%s.json", run);
}

char *hub_content_name(const char *sha256)
{
    return must_format("farm-%s", sha256);
}

bool hub_download(Client *hub, const char *name, FILE *file, Error *error)
{
    CLEANUP(buffer_done) Buffer path = {0};
    buffer_add_text(&path, "/v1/files/");
    path_add_escaped(&path, name);
    return client_call(hub, &(Call){.path = path.bytes, .sink = file, .interruptible = true}, NULL,
                       error) &&
           (fseeko(file, 0, SEEK_SET) == 0 || fail_errno(error, "cannot save %s", name));
}

char *scratch_template(void)
{
    return must_format("%s/nnbench-XXXXXX", environment_value("TMPDIR") ?: "/var/tmp");
}
