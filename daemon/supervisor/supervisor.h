/* The daemon's main process: one event loop over HTTP, the children and the store. */
#pragma once

#include "daemon/config.h"

/* Serves until SIGTERM or SIGINT. Fails only if it cannot start. */
bool supervisor_run(Config *config, Error *error);
