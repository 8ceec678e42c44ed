#include "api/client/commands/list.h"

#include "api/client/connection/client.h"

const OptionGroup COMMON_OPTIONS = {
    "Options of every command",
    (const Option[]){
        {"url", "URL", "The daemon; else $NNBENCH_URL, else " DEFAULT_URL},
        {"token", "TOKEN", "Its token; else $NNBENCH_TOKEN, which ps does not show"},
        {"token-file", "FILE", "A file that holds the token; else $NNBENCH_TOKEN_FILE"},
        {"ca-cert", "FILE", "The certificate to trust for https; else $NNBENCH_CA_CERT"},
        {"quiet", NULL, "Show no progress bar and no notes"},
        {"help", NULL, "Show this help"},
        {"version", NULL, "Show the version"},
        {0},
    },
};

#define LIST_COMMAND(name) &(name),
static const Command *const COMMANDS[] = {FOR_EACH_COMMAND(LIST_COMMAND) NULL};

const Command NNBENCH_COMMAND = {
    .name = "nnbench",
    .summary = "Run neural-network benchmarks on an nnbenchd, and read their results",
    .details = "\"nnbench COMMAND --help\" has a command's options and examples.\n"
               "\n"
               "Exit codes:\n"
               "  0    Success\n"
               "  1    A job failed, or someone else cancelled it; a board did not qualify\n"
               "  2    A wrong command line, file or request\n"
               "  3    The daemon cannot be reached, refuses the token, or is in trouble\n"
               "  4    A regression past the threshold, or a job over its budget\n"
               "  5    A changed output\n"
               "  6    compare --strict could not compare everything\n"
               "  130  Ctrl-C\n",
    .examples = "nnbench qualify\n"
                "nnbench run mobilenet --dtype f16\n"
                "nnbench run model.tflite --profile\n"
                "nnbench suite mobilenet --sweep batch=1,2,4 --output results.csv\n"
                "nnbench compare 17 23 --threshold 5\n",
    .subcommands = COMMANDS,
};
