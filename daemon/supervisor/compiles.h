/* Follows which programs a worker is compiling, to blame the right one if it crashes or hangs. The
 * blame is a tuning record, which kernels/runtime/programs.c obeys. */
#pragma once

#include "daemon/supervisor/state.h"

/* Takes note of a "compile" message. */
void compiles_note(Slot *slot, const json_t *message);

/* When the compiler counts as hung, or INFINITY. */
double compiles_deadline_ms(const Slot *slot);

/* Records that the compiler `did` something fatal. False if nothing was being compiled. */
bool compiles_blame(Slot *slot, const char *did);
