/* The supervisor, as the API sees it. */
#pragma once

#include "daemon/supervisor/state.h"

Scheduler scheduler_of(Supervisor *supervisor);
