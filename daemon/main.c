/* The command line. */
#include <getopt.h>
#include <stdio.h>
#include <string.h>

#include "base/json_parse.h"
#include "base/log.h"
#include "base/version.h"
#include "daemon/check/check.h"
#include "daemon/protocol.h"
#include "daemon/supervisor/children.h"
#include "daemon/supervisor/inventory.h"
#include "daemon/supervisor/supervisor.h"

#define EXIT_USAGE 2

static const char USAGE[] =
    "Usage: nnbenchd [OPTION]...\n"
    "Benchmarks neural-network operators and models, as a service with an HTTP API.\n"
    "\n"
    "  --listen HOST:PORT  where to listen (127.0.0.1:8470); port 0 picks a free one\n"
    "  --state-dir DIR     where the database and uploads live (~/.local/state/nnbenchd)\n"
    "  --config FILE       read \"key = value\" settings; options win over them\n"
    "  --token-file FILE   require one of the file's tokens, one a line\n"
    "  --list-devices      print the devices and exit\n"
    "  --check             say whether the GPU is usable, and if not, why; then exit\n"
    "  --version           print the version and exit\n"
    "  --help              print this and exit\n"
    "\n"
    "Exit status: 0 after SIGTERM or SIGINT, 1 if it cannot start, 2 for a bad option or config.\n"
    "With --check: 0 if the GPU is usable, else 1.\n";

typedef enum { SERVE, LIST_DEVICES, CHECK, SHOW_VERSION, SHOW_HELP } Action;

typedef struct {
    Action action;
    const char *config_path;
    json_t *overrides;
} Arguments;

static int run_child(const char *role)
{
    static const struct {
        const char *role;
        int (*run)(int socket);
    } ROLES[] = {{"devices", devices_main},
                 {"inspect", inspect_main},
                 {"library", library_main},
                 {"worker", worker_main}};
    for (size_t i = 0; i < COUNT_OF(ROLES); i++)
        if (strcmp(role, ROLES[i].role) == 0 && child_settle_in())
            return ROLES[i].run(CHILD_SOCKET);
    log_error("--child is for the daemon's own use");
    return EXIT_USAGE;
}

static bool override(Arguments *arguments, const char *key, const char *value)
{
    if (*value && json_object_set_new(arguments->overrides, key, json_string(value)) == 0)
        return true;
    log_error("the value for %s is empty, or is not UTF-8", key);
    return false;
}

static bool take_option(Arguments *arguments, int option)
{
    switch (option) {
    case 'l':
        return override(arguments, "listen", optarg);
    case 's':
        return override(arguments, "state_dir", optarg);
    case 't':
        return override(arguments, "token_file", optarg);
    case 'c':
        arguments->config_path = optarg;
        return true;
    case 'd':
        arguments->action = LIST_DEVICES;
        return true;
    case 'k':
        arguments->action = CHECK;
        return true;
    case 'v':
        arguments->action = SHOW_VERSION;
        return true;
    case 'h':
        arguments->action = SHOW_HELP;
        return true;
    default:
        return false;
    }
}

static bool read_arguments(int count, char **words, Arguments *arguments)
{
    static const struct option OPTIONS[] = {
        {"listen", required_argument, NULL, 'l'},
        {"state-dir", required_argument, NULL, 's'},
        {"token-file", required_argument, NULL, 't'},
        {"config", required_argument, NULL, 'c'},
        {"list-devices", no_argument, NULL, 'd'},
        {"check", no_argument, NULL, 'k'},
        {"version", no_argument, NULL, 'v'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    for (int option; (option = getopt_long(count, words, "h", OPTIONS, NULL)) != -1;)
        if (!take_option(arguments, option))
            return false;
    if (optind < count)
        log_error("unexpected argument \"%s\"", words[optind]);
    return optind == count;
}

static bool list_devices(const Config *config, Error *error)
{
    CLEANUP(children_free) Children *children = NULL;
    if (!children_open(&children, error))
        return false;
    CLEANUP(json_decref) json_t *inventory = inventory_take(config, children, -1);
    size_t index;
    json_t *device;
    json_array_foreach (json_object_get(inventory, "devices"), index, device)
        printf("%-4s %-9s %s (%s)\n", json_get_string(device, "id"),
               json_get_string(device, "type"), json_get_string(device, "name"),
               json_get_string(device, "driver"));
    return true;
}

int main(int count, char **words)
{
    json_start();
    if (count == 3 && strcmp(words[1], "--child") == 0)
        return run_child(words[2]);

    CLEANUP(json_decref) json_t *overrides = json_object();
    Arguments arguments = {.overrides = overrides};
    if (!read_arguments(count, words, &arguments)) {
        fputs("Try \"nnbenchd --help\".\n", stderr);
        return EXIT_USAGE;
    }
    if (arguments.action == SHOW_HELP || arguments.action == SHOW_VERSION) {
        fputs(arguments.action == SHOW_HELP ? USAGE : "nnbenchd " NNBENCHD_VERSION "\n", stdout);
        return EXIT_SUCCESS;
    }

    CLEANUP(config_free) Config *config = NULL;
    Error error;
    if (!config_load(arguments.config_path, overrides, &config, &error)) {
        log_error("%s", error.detail);
        return EXIT_USAGE;
    }
    if (arguments.action == LIST_DEVICES ? list_devices(config, &error)
        : arguments.action == CHECK      ? check_board(config, &error)
                                         : supervisor_run(config, &error))
        return EXIT_SUCCESS;
    log_error("%s", error.detail);
    return error.kind == ERROR_SYNTAX ? EXIT_USAGE : EXIT_FAILURE;
}
