#include "api/client/connection/interrupt.h"

#include <signal.h>
#include <stdio.h>

static volatile sig_atomic_t noted_signal;

static void note_signal(int number)
{
    noted_signal = number;
}

void interrupt_catch(void)
{
    struct sigaction action = {.sa_handler = note_signal, .sa_flags = SA_RESETHAND | SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

bool interrupted(void)
{
    return noted_signal != 0;
}

void interrupt_pass_on(void)
{
    if (!noted_signal)
        return;
    fflush(stdout);
    raise(noted_signal);
}
