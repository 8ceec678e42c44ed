/* Sends results to LAVA the way that its own test shell does. */
#pragma once

#include <stdio.h>

#include "base/error.h"

/* Sends each line of `signals`, which it cuts up, after a pause of $CHARACTER_DELAY seconds. With
 * $KMSG set they go to the kernel's log, where no other message can split one; else to `console`.
 */
bool lava_send_signals(char *signals, FILE *console, Error *error);
