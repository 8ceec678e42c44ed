/* The commands under "nnbench farm". */
#pragma once

#include "api/client/command.h"

extern const Command FARM_RUN, FARM_FLEET, FARM_PUSH, FARM_PULL, FARM_NODE, FARM_HEALTH, FARM_TASK;
