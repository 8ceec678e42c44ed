#include "api/client/output/lava.h"

#include <fcntl.h>
#include <string.h>

#include "api/client/connection/settings.h"
#include "api/client/output/text.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text_file.h"

#define KERNEL_LOG "/dev/kmsg"

/* Opened for each line, since the kernel limits the rate of each open file. Level 0 reaches the
 * console whatever its log level. */
static bool send_through_kernel(const char *signal, Error *error)
{
    CLEANUP(free) char *record = must_format("<0>%s\n", signal);
    CLEANUP(close) int log = open(KERNEL_LOG, O_WRONLY | O_APPEND | O_CLOEXEC);
    return log >= 0 ? write_all(log, record, strlen(record), error)
                    : fail_errno(error, "cannot open it");
}

bool lava_send_signals(char *signals, FILE *console, Error *error)
{
    double delay_ms = 1000 * strtod(environment_value("CHARACTER_DELAY") ?: "0", NULL);
    bool through_kernel = environment_value("KMSG");
    for (const char *signal; (signal = text_next_line(&signals));) {
        sleep_ms(delay_ms);
        if (through_kernel && !(through_kernel = send_through_kernel(signal, error)))
            say("nnbench: KMSG is set, but the results go to standard output: " KERNEL_LOG ": %s",
                error->detail);
        if (!through_kernel && (fprintf(console, "%s\n", signal) < 0 || fflush(console) != 0))
            return fail_errno(error, "cannot write the output");
    }
    return true;
}
