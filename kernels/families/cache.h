/* What the kernels on a key-value cache share. */
#pragma once

#include "kernels/families/support/window.h"

/* Defines load_position; and load_rows and load_rotations, for rotation.cl. */
void prelude_position(Prelude *prelude, const Site *site);
void prelude_rotation(Prelude *prelude, const Site *site);
