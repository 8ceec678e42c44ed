/* nnbench farm node and health: what Slurm knows about a board. */
#include <ctype.h>
#include <limits.h>
#include <string.h>

#include "api/client/connection/client.h"
#include "api/client/connection/settings.h"
#include "api/client/farm/farm.h"
#include "api/client/farm/slurm/slurm.h"
#include "api/client/output/text.h"
#include "base/text.h"

#define FINGERPRINT_DIGITS 6
#define DEFAULT_MAX_CELSIUS 85
#define COOLING_CELSIUS 10  /* or a node at the limit would drain and resume at every check */
#define ANSWER_TIMEOUT_S 20 /* Slurm kills a health check after 60 */
#define OUR_REASON "nnbench: "

static const OptionGroup NODE_OPTIONS = {
    "The line",
    (const Option[]){
        {"node", "NAME", "The node's name; by default the board's, up to its first dot"},
        {"kind", "NAME", "Which boards are alike; by default those of one GPU and driver"},
        {"feature", "NAME", "One more feature; repeatable"},
        {0},
    },
};

/* Lower-case letters and digits, and a dash for each run of anything else. */
static char *feature_name(const char *text)
{
    Buffer name = {0};
    for (bool after_gap = false; *text; text++) {
        bool is_plain =
            isascii((unsigned char)*text) && (isalnum((unsigned char)*text) || *text == '_');
        if (is_plain)
            buffer_format(&name, "%s%c", after_gap && name.size ? "-" : "",
                          tolower((unsigned char)*text));
        after_gap = !is_plain;
    }
    return buffer_take(&name);
}

static void add_feature(json_t *features, const char *text)
{
    CLEANUP(free) char *name = feature_name(text);
    if (*name)
        json_object_set_new(features, name, json_true());
}

static void add_device_features(json_t *features, const json_t *device)
{
    const char *type = string_at(device, "type"), *model = string_at(device, "gpu_model");
    if (strcmp(type, "runtime") == 0)
        add_feature(features, string_at(device, "id"));
    else if (strcmp(type, "reference") != 0)
        add_feature(features, "opencl");
    if (strcmp(type, "gpu") != 0)
        return;
    add_feature(features, "gpu");
    if (*model) {
        add_feature(features, "mali");
        add_feature(features, model);
        add_feature(features, string_at(device, "architecture"));
    } else {
        add_feature(features, string_at(device, "name"));
    }
    if (json_is_true(json_at(device, "fp16")))
        add_feature(features, "fp16");
}

static char *kind_of(const json_t *device)
{
    const char *model = string_at(device, "gpu_model"), *type = string_at(device, "type");
    if (strcmp(type, "reference") == 0)
        return must_strdup(type);
    return must_format("%s-%.*s", *model ? model : type, FINGERPRINT_DIGITS,
                       string_at(device, "fingerprint"));
}

static bool print_node(Invocation *invocation, Error *error)
{
    CLEANUP(client_free) Client *board = NULL;
    CLEANUP(json_decref) json_t *answer = NULL;
    if (!client_open(invocation, NULL, &board, error) ||
        !client_get(board, &answer, error, "/v1/devices"))
        return false;
    const json_t *devices = json_at(answer, "devices");
    if (!json_array_size(devices))
        return fail(error, ERROR_INVALID, "%s is a hub, and has no devices", client_url(board));
    const char *own_name = string_at(answer, "board"), *given = option_value(invocation, "node");
    CLEANUP(free)
    char *name =
        given ? must_strdup(given) : must_format("%.*s", (int)strcspn(own_name, "."), own_name);
    for (const char *at = name; *at || at == name; at++)
        if (!isalnum((unsigned char)*at) && (!*at || !strchr("-_.", *at)))
            return fail(error, ERROR_INVALID,
                        "\"%.100s\" cannot name a Slurm node: give --node a "
                        "name of letters, digits, dashes and dots",
                        name);

    CLEANUP(json_decref) json_t *features = json_object();
    CLEANUP(free) char *own_kind = kind_of(json_array_get(devices, 0));
    CLEANUP(free)
    char *kind = must_format(KIND_PREFIX "%s", option_value(invocation, "kind") ?: own_kind);
    add_feature(features, FEATURE_OF_ALL);
    add_feature(features, kind);
    for (size_t i = 0; i < json_array_size(devices); i++)
        add_device_features(features, json_array_get(devices, i));
    for (int i = 0; i < invocation->argument_count; i++)
        if (strcmp(invocation->arguments[i].option->name, "feature") == 0)
            add_feature(features, invocation->arguments[i].value);

    printf("NodeName=%s Features", name);
    const char *feature, *separator = "=";
    json_t *value;
    json_object_foreach (features, feature, value) {
        printf("%s%s", separator, feature);
        separator = ",";
    }
    return puts("") >= 0 || fail_errno(error, "cannot write the output");
}

const Command FARM_NODE = {
    .name = "node",
    .summary = "Print the board's line for slurm.conf",
    .examples = "nnbench farm node\n"
                "nnbench farm node --url board7 --kind rock5b --feature fan\n",
    .groups = {&NODE_OPTIONS},
    .run = print_node,
};

static const OptionGroup HEALTH_OPTIONS = {
    "The check",
    (const Option[]){
        {"node", "NAME", "The node's name; else $SLURMD_NODENAME, else the host's"},
        {"max-temperature", "CELSIUS", "Drain above this (85), and resume 10 degrees below it"},
        {"dry-run", NULL, "Only say what would be done"},
        {0},
    },
};

/* What is wrong with the board, or NULL. Jobs go to the first device, which is the GPU if any. */
static char *find_trouble(Client *board, const json_t *node, double max_celsius)
{
    CLEANUP(json_decref) json_t *answer = NULL;
    Error error;
    if (!client_call_json(board, &(Call){.path = "/v1/devices", .timeout_s = ANSWER_TIMEOUT_S},
                          &answer, &error))
        return must_format("no answer from nnbenchd: %.200s", error.detail);
    const json_t *device = json_at(answer, "devices/0");
    if (text_has_word(string_at(node, "features"), "gpu") &&
        strcmp(string_at(device, "type"), "gpu") != 0)
        return must_strdup("nnbenchd has found no GPU");
    if (!json_is_true(json_at(device, "available"))) {
        const char *cause =
            json_string_value(json_at(device, "worker/error") ?: json_at(device, "drain/reason"))
                ?: "";
        return must_format("%s is %s%s%.200s", string_at(device, "id"), string_at(device, "health"),
                           *cause ? ": " : "", cause);
    }
    double celsius = number_at(device, "temperature_c");
    return celsius > max_celsius ? must_format("too hot: %.0f C", celsius) : NULL;
}

static bool find_node(const Invocation *invocation, json_t **ret, Error *error)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    host[strcspn(host, ".")] = '\0';
    const char *name = option_value(invocation, "node") ?: environment_value("SLURMD_NODENAME") ?: host;
    CLEANUP(free) char *option = must_format("--nodes=%s", name);
    CLEANUP(json_decref) json_t *nodes = NULL;
    if (!slurm_nodes(option, &nodes, error))
        return false;
    *ret = json_incref(json_array_get(nodes, 0));
    return *ret || fail(error, ERROR_NOT_FOUND, "Slurm has no node \"%.100s\"", name);
}

/* A NULL `trouble` resumes it. */
static bool set_state(const Invocation *invocation, const char *name, const char *trouble,
                      Error *error)
{
    CLEANUP(free) char *node = must_format("NodeName=%s", name);
    CLEANUP(buffer_done) Buffer reason = {0};
    buffer_add_text(&reason, "Reason=" OUR_REASON);
    add_printable(&reason, trouble ?: "", "");
    return option_value(invocation, "dry-run") ||
           slurm_call((const char *[]){"scontrol", "update", node,
                                       trouble ? "State=DRAIN" : "State=RESUME",
                                       trouble ? reason.bytes : NULL, NULL},
                      NULL, NULL, error);
}

static bool check_health(Invocation *invocation, Error *error)
{
    CLEANUP(client_free) Client *board = NULL;
    CLEANUP(json_decref) json_t *node = NULL;
    int64_t max_celsius = DEFAULT_MAX_CELSIUS;
    if (!option_integer(invocation, "max-temperature", 0, 200, &max_celsius, error) ||
        !client_open(invocation, NULL, &board, error) || !find_node(invocation, &node, error))
        return false;
    const char *name = string_at(node, "name"), *reason = string_at(node, "reason");
    const char *state = string_at(node, "state");
    bool is_drained = strstr(state, "drain");
    bool is_ours = is_drained && strncmp(reason, OUR_REASON, strlen(OUR_REASON)) == 0;
    /* Our reason would replace theirs, and we would later resume what they took out. */
    if (!is_ours && (is_drained || strstr(state, "down") || strstr(state, "fail"))) {
        say("%s is %s for another reason, and is left alone: %s", name, state, reason);
        return true;
    }
    bool was_hot = is_ours && strstr(reason, OUR_REASON "too hot") == reason;
    CLEANUP(free)
    char *trouble =
        find_trouble(board, node, (double)max_celsius - (was_hot ? COOLING_CELSIUS : 0));
    bool has_news =
        trouble ? !is_ours || strcmp(reason + strlen(OUR_REASON), trouble) != 0 : is_ours;
    if (has_news && !set_state(invocation, name, trouble, error))
        return false;
    if (!client_is_quiet(board))
        say("%s: %s%s", name, trouble ? "drain: " : is_ours ? "resume" : "healthy", trouble ?: "");
    return true;
}

const Command FARM_HEALTH = {
    .name = "health",
    .summary = "Drain this Slurm node if its GPU is unavailable or too hot, or else resume it",
    .details = "It is for Slurm's HealthCheckProgram, and needs the right to change nodes. It\n"
               "resumes only a node that it drained itself.\n",
    .examples = "nnbench farm health --max-temperature 80\n"
                "nnbench farm health --node board7 --url board7 --dry-run\n",
    .groups = {&HEALTH_OPTIONS},
    .run = check_health,
};
