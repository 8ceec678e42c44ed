/* What the kernels on a key-value cache share. */
#pragma once

#include "kernels/families/support/window.h"

/* Here `keys` is how many a query usually sees. */
Attention cached_sizes(const Site *site);

/* Defines load_position; and load_rows and load_rotations, for rotation.cl. */
void prelude_position(Prelude *prelude, const Site *site);
void prelude_rotation(Prelude *prelude, const Site *site);

/* Defines load_cache, by [keys or values, head, position, element]. */
void prelude_cache(Prelude *prelude, const Site *site, int width);
