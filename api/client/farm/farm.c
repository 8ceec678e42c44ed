#include "api/client/farm/farm.h"

#include "api/client/commands/list.h"

const Command FARM_COMMAND = {
    .name = "farm",
    .summary = "Run on a lab's boards through Slurm, and gather their results in a hub",
    .examples = "nnbench farm run mobilenet --on g52 --hub lab-hub\n"
                "nnbench farm run nightly.json --to each --hub lab-hub\n"
                "nnbench farm fleet --hub lab-hub\n",
    .subcommands = (const Command *const[]){&FARM_RUN, &FARM_FLEET, &FARM_PUSH, &FARM_PULL,
                                            &FARM_NODE, &FARM_HEALTH, &FARM_TASK, NULL},
};
