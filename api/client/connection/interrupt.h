/* Ctrl-C and SIGTERM, put off so that there is time to cancel what was submitted. */
#pragma once

#include <stdbool.h>

/* From now on the first signal is only noted. A second ends the process at once. */
void interrupt_catch(void);

bool interrupted(void);

/* Dies of the noted signal, if there is one: only then does a shell's loop stop too. */
void interrupt_pass_on(void);
