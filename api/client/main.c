/* nnbench, the daemon's command line. It uses nothing but the public HTTP API. */
#include <locale.h>
#include <string.h>

#include "api/client/connection/client.h"
#include "api/client/connection/interrupt.h"
#include "api/client/help.h"
#include "api/client/output/text.h"
#include "base/json_parse.h"
#include "base/version.h"

static ExitCode report_error(const Invocation *invocation, const Error *error)
{
    if (*error->pointer)
        say("nnbench: %s (at %s)", error->detail, error->pointer);
    else
        say("nnbench: %s", error->detail);
    if (invocation->exit_code != EXIT_OK)
        return invocation->exit_code;
    return error->kind == ERROR_DAEMON ? EXIT_NO_DAEMON : EXIT_BAD_INPUT;
}

static ExitCode dispatch(Invocation *invocation, int count, char **words)
{
    Error error = {0};
    if (count && strcmp(words[0], "--complete") == 0) {
        completions_print(count - 1, words + 1);
    } else if (!invocation_parse(invocation, count, words, &error)) {
        report_error(invocation, &error);
        say("Try \"%s --help\".", invocation->path);
        return EXIT_BAD_INPUT;
    } else if (option_value(invocation, "version")) {
        puts("nnbench " NNBENCHD_VERSION);
    } else if (option_value(invocation, "help")) {
        help_print(invocation, stdout);
    } else if (!invocation->command->run) {
        help_print(invocation, stderr);
        return EXIT_BAD_INPUT;
    } else if (!invocation->command->run(invocation, &error)) {
        return report_error(invocation, &error);
    }
    return invocation->exit_code;
}

int main(int argc, char **argv)
{
    /* For the widths of characters in tables. Numbers keep their decimal point in any locale. */
    setlocale(LC_CTYPE, "C.UTF-8");
    json_start();
    Invocation invocation = {0};
    ExitCode code = dispatch(&invocation, argc - 1, argv + 1);
    invocation_done(&invocation);
    interrupt_pass_on();
    return code;
}
